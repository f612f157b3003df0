"""Convex problems under constraints."""
