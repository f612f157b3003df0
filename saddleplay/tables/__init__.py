"""The one path from users' arrays and data frames to matrices of floats."""
