"""Learners against an adversary who reweights the rows."""
