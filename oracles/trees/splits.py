"""The search for a leaf's best split."""

from typing import Any

import numpy as np

from oracles.actions import Array
from saddleplay.compiled import compiled

_TIE = 1 + 1e-9  # rounding must not choose between equal splits, or units would change the tree


@compiled(inline="always")
def scramble(seed: Any, index: Any) -> np.uint64:
    """64 random-looking bits that depend on the two arguments alone (SplitMix64's mixing)."""
    z = np.uint64(seed) + np.uint64(index) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    return (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)


@compiled(inline="always")
def _first_reaching(flat: Array, start: int, bins: int, level: float) -> int:
    """The first bin whose cumulative curvature is at least `level`, or else the last."""
    low, length = 0, bins
    while length > 1:
        half = length // 2
        low += half * (flat[np.uintp(start + 2 * (low + half) - 1)] < level)
        length -= half
    return low


@compiled(error_model="numpy")
def best_split(
    histogram: Array,
    least: float,
    absolute: bool,
    random: bool,
    insist: bool,
    seed: int,
    scores: Array,
    found: Array,
) -> float:
    """Write the best (column, threshold, missing_right) to `found` and return its gain, or 0.

    A leaf with slope sums Gₖ and curvature H scores Σₖ Gₖ²/H, or Σₖ |Gₖ| if `absolute`. Each
    side must hold a curvature of at least `least`. With `random`, each column offers only one
    threshold, at a uniformly drawn quantile of the leaf. `insist` accepts a split that gains
    nothing. `scores` is scratch space.
    """
    # Offsets into one flat array, unlike slices, cost nothing and let the loops vectorise.
    outputs, columns, bins, _ = histogram.shape
    flat, plane, end = histogram.ravel(), 2 * columns * bins, 2 * (bins - 1)
    total = flat[end + 1]
    if total < 2 * least:
        return 0.0
    unsplit = 0.0
    for k in range(outputs):
        slope = flat[k * plane + end]
        unsplit += abs(slope) if absolute else slope * slope / total
    best = -1.0 if insist else unsplit
    for column in range(columns):
        start = 2 * column * bins
        has_missing = flat[start + 1] > 1e-13 * total
        for missing_right in range(1 + has_missing):
            moved = flat[start + 1] * missing_right
            low, high = moved + least, moved + total - least * (1 - 1e-9)
            if random:
                quantile = float(scramble(seed, column) >> np.uint64(11)) / 2.0**53
                first = _first_reaching(flat, start, bins, low + quantile * (high - low))
                if flat[start + 2 * first + 1] >= high:  # that bin is too wide to go left
                    first = _first_reaching(flat, start, bins, high) - 1
                count = int(first >= missing_right and flat[start + 2 * first + 1] >= low)
            else:
                first = max(_first_reaching(flat, start, bins, low), missing_right)
                count = _first_reaching(flat, start, bins, high) - first
            for k in range(outputs):
                at = k * plane + start
                whole, gone, at = flat[at + end], flat[at] * missing_right, at + 2 * first
                for i in range(count):
                    g = flat[np.uintp(at + 2 * i)] - gone
                    h, rest = flat[np.uintp(at + 2 * i + 1)] - moved, whole - g
                    if absolute:
                        score = abs(g) + abs(rest)
                    else:
                        score = (g * g * (total - h) + rest * rest * h) / (h * (total - h))
                    scores[i] = scores[i] + score if k else score
            top = _largest(scores, count)
            if top > best * _TIE:
                best, i = top, 0
                while scores[i] * _TIE < top:
                    i += 1
                # A leaf that saw no missing value sends later ones to its larger side.
                larger_right = 2 * flat[start + 2 * (first + i) + 1] * _TIE < total
                found[0], found[1] = column, first + i
                found[2] = missing_right if has_missing else larger_right
    return max(best - unsplit, 1e-300) if insist and best >= 0 else max(best - unsplit, 0.0)


@compiled(inline="always")
def _largest(scores: Array, count: int) -> float:
    """The largest of the first scores, or −2. Four running maxima do not wait on each other."""
    a = b = c = d = -2.0
    for i in range(0, count - 3, 4):
        at = np.uintp(i)
        a, b = max(a, scores[at]), max(b, scores[at + np.uintp(1)])
        c, d = max(c, scores[at + np.uintp(2)]), max(d, scores[at + np.uintp(3)])
    for i in range(max(count, 0) // 4 * 4, count):
        a = max(a, scores[i])
    return max(a, b, c, d)
