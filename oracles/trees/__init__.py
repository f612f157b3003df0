"""The compiled histogram trees behind `Forest`. Importing a module here loads numba."""
