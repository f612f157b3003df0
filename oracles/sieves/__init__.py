"""Function classes that are linear in some features, with a prior or a limit on their sizes."""
