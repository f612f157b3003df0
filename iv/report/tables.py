"""Tables of estimates with their intervals."""

from collections.abc import Sequence
from typing import Any

from oracles import Array


def check_level(level: float) -> float:
    """A confidence level, which must lie strictly between 0 and 1."""
    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, but is {level!r}.")
    return level


def coefficient_table(
    names: Sequence[str],
    estimates: Array,
    errors: Array,
    p_values: Array,
    intervals: Array,
    level: float,
) -> dict[str, Any]:
    """The columns of a summary of estimates."""
    percent = f"{100 * level:g}%"
    table = {"term": names, "estimate": estimates, "std. error": errors, "p-value": p_values}
    return table | {f"{percent} lower": intervals[:, 0], f"{percent} upper": intervals[:, 1]}
