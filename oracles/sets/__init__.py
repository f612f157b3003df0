"""Exact oracles over sets of vectors, and the sets that are built from others."""
