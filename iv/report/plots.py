"""Figures, drawn with matplotlib."""

from typing import Any

import numpy as np

from games import Result
from saddleplay.figures import GREY, INK, axes


def plot_band(band: Any, ax: Any = None) -> Any:
    """The curve, its two bands, and the density of the data along the bottom."""
    ax, x, percent = axes(ax), band.x, f"{100 * band.level:g}%"
    ax.fill_between(x, *band.uniform, color=INK, alpha=0.13, lw=0, label=f"{percent} uniform band")
    ax.fill_between(x, *band.pointwise, color=INK, alpha=0.25, lw=0, label=f"{percent} pointwise")
    ax.plot(x, band.estimate, color=INK, label="Estimate")
    low, high = ax.get_ylim()
    ax.set_ylim(low - 0.18 * (high - low), high)
    heights, edges = band.density
    heights = 0.14 * heights / (heights.max() or 1.0)
    below = ax.get_xaxis_transform()
    ax.fill_between(
        edges,
        np.append(heights, heights[-1]),
        step="post",
        transform=below,
        color=GREY,
        alpha=0.45,
        lw=0,
        label="Data",
    )
    ax.set_xlabel(band.column, parse_math=False)
    ax.set_ylabel(band.label, parse_math=False)
    ax.legend(frameon=False, ncols=4, loc="lower center", bbox_to_anchor=(0.5, 1), fontsize="small")
    return ax


def plot_effect(effect: Any, level: float, ax: Any = None) -> Any:
    """Each estimate with its interval. An unbounded interval spans the figure."""
    ax, places = axes(ax), np.arange(len(effect.names))
    estimates, ends = np.atleast_1d(effect.estimate), np.reshape(effect.conf_int(level), (-1, 2))
    ax.axvline(0, color=GREY, lw=0.8)
    ax.plot(estimates, places, "o", color=INK)
    for place, (low, high) in zip(places, ends, strict=True):
        if np.isfinite(high - low):
            ax.plot([low, high], [place, place], color=INK)
        else:
            ax.axhline(place, color=INK, ls=":")
    ax.set_yticks(places, effect.names, parse_math=False)
    ax.set_ylim(len(places) - 0.5, -0.5)
    ax.set_xlabel(f"{effect.title}, with {100 * level:g}% intervals", parse_math=False)
    return ax


def plot_convergence(result: Result, ax: Any = None) -> Any:
    """A game's gap against its rounds, on a log scale, with the tolerance. Returns the axes.

    >>> from games.classics import fictitious_play
    >>> plot_convergence(fictitious_play([[4, 1], [1, 2]]).play(1000)).get_ylabel()
    'Certified gap'
    """
    from matplotlib.ticker import MaxNLocator

    ax, (rounds, gaps) = axes(ax), result.history
    if not len(gaps):
        raise ValueError("This game's loss gives no gap to plot.")
    ax.semilogy(rounds, np.maximum(gaps, 1e-17), "o-", color=INK, markersize=3)
    if result.tol:
        ax.axhline(result.tol, color=GREY, ls="--", label="Tolerance")
        ax.legend(frameon=False)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="Round", ylabel=f"{'Certified' if result.certified else 'Estimated'} gap")
    return ax
