"""Partialling out the controls, E[X | Z], and the instruments' strength."""
