"""The declaration, and the problem that it becomes on checked data."""
