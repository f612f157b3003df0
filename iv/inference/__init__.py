"""Effects with standard errors, confidence bands, and diagnostics."""
