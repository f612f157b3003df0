"""What the figures share."""

from typing import Any

INK, GREY = "#1f5fa8", "#8a8a8a"


def axes(ax: Any) -> Any:
    """These matplotlib axes, or new ones, with no box around them."""
    import matplotlib.pyplot as plt

    ax = plt.subplots(layout="constrained")[1] if ax is None else ax
    ax.spines[["top", "right"]].set_visible(False)
    return ax
