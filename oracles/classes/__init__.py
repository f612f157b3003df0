"""Function classes: sieves, forests and scikit-learn models."""
