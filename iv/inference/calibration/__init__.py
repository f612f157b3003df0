"""A last linear step, so that an error in the Riesz representer cannot understate the variance.

A regularised representer is too small where the instruments are not strong, and then both the
correction and the standard error are. So along the functions' linear terms, the cross-fitted
residuals are fitted once more, and the representers take on what they miss.
"""
