"""Regressions that choose their own terms, and their predictions out of sample."""
