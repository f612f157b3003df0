"""The search for a leaf's best split."""

from typing import Any

import numpy as np
from numba import njit

from oracles.actions import Array

_TIE = 1 + 1e-9  # rounding must not choose between equal splits, or units would change the tree


@njit(cache=True, nogil=True, inline="always")
def scramble(seed: Any, index: Any) -> np.uint64:
    """64 random-looking bits that depend on the two arguments alone (SplitMix64's mixing)."""
    z = np.uint64(seed) + np.uint64(index) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    return (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)


@njit(cache=True, nogil=True, inline="always")
def _first_reaching(cumulative: Array, level: float) -> int:
    low, high = 0, len(cumulative) - 1
    while low < high:
        middle = (low + high) // 2
        below = cumulative[middle, 1] < level
        low, high = (middle + 1 if below else low), (high if below else middle)
    return low


@njit(cache=True, nogil=True, error_model="numpy")
def best_split(
    histogram: Array,
    least: float,
    absolute: bool,
    random: bool,
    seed: int,
    scores: Array,
    found: Array,
) -> float:
    """Write the best (column, threshold, missing_right) to `found` and return its gain, or 0.

    A leaf with slope sums Gₖ and curvature H scores Σₖ Gₖ²/H, or Σₖ |Gₖ| if `absolute`. Each
    side must hold a curvature of at least `least`. With `random`, each column offers only one
    threshold, at a uniformly drawn quantile of the leaf. `scores` is scratch space.
    """
    outputs, columns = histogram.shape[0], histogram.shape[1]
    total = histogram[0, 0, -1, 1]
    if total < 2 * least:
        return 0.0
    unsplit = 0.0
    for k in range(outputs):
        slope = histogram[k, 0, -1, 0]
        unsplit += abs(slope) if absolute else slope * slope / total
    best = unsplit
    for column in range(columns):
        sums = histogram[0, column]
        has_missing = sums[0, 1] > 1e-13 * total
        for missing_right in range(1 + has_missing):
            moved = sums[0, 1] * missing_right
            first = max(_first_reaching(sums, moved + least), missing_right)
            last = _first_reaching(sums, moved + total - least * (1 - 1e-9))
            if first >= last:
                continue
            if random:
                quantile = float(scramble(seed, column) >> np.uint64(11)) / 2.0**53
                level = least + quantile * (total - 2 * least)
                first = min(max(_first_reaching(sums, moved + level), first), last - 1)
                last = first + 1
            scores[: last - first] = 0.0
            for k in range(outputs):
                pairs = histogram[k, column, first:last]
                whole, gone = (
                    histogram[k, column, -1, 0],
                    histogram[k, column, 0, 0] * missing_right,
                )
                for i in range(last - first):
                    g, h = pairs[i, 0] - gone, pairs[i, 1] - moved
                    rest = whole - g
                    if absolute:
                        scores[i] += abs(g) + abs(rest)
                    else:
                        scores[i] += (g * g * (total - h) + rest * rest * h) / (h * (total - h))
            for i in range(last - first):
                if scores[i] > best * _TIE:
                    best = scores[i]
                    # A leaf that saw no missing value sends later ones to its larger side.
                    larger_right = 2 * sums[first + i, 1] * _TIE < total
                    found[0], found[1] = column, first + i
                    found[2] = missing_right if has_missing else larger_right
    return best - unsplit
