"""Confidence levels."""


def check_level(level: float) -> float:
    """A confidence level, which must lie strictly between 0 and 1."""
    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, but is {level!r}.")
    return level
