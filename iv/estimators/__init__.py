"""The named estimators, each a declaration."""
