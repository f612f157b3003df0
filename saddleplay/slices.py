"""Ways to cut a long axis into parts, or to sample it."""

from collections.abc import Iterable
from itertools import accumulate, pairwise

import numpy as np

from saddleplay.arrays import Array

_CHUNK, _WIDE = 2048, 32  # so many rows of so many features stay in cache


def spans(sizes: Iterable[int]) -> list[slice]:
    """Where parts of these sizes lie when put end to end."""
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


def chunks(rows: int, width: int = _WIDE) -> list[slice]:
    """Consecutive slices that cover so many rows. They are longer for a narrow matrix."""
    size = _CHUNK * max(_WIDE // max(width, 1), 1)
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def some_rows(weights: Array, most: int) -> Array:
    """The numbers of the rows of positive weight, in order, or of a fixed random `most` of them."""
    rows = np.flatnonzero(weights)
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
