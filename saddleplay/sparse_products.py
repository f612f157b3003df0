"""A sparse matrix times a vector that is mostly zeros, as a game's strategies are."""

from typing import Any

import numpy as np

from saddleplay.arrays import Array
from saddleplay.compiled import compiled


class ByColumns:
    """Multiplies column by column, and skips the columns that meet a zero."""

    def __init__(self, matrix: Any) -> None:
        columns, self.shape = matrix.tocsc(), matrix.shape
        # numba tests a signed index for being negative at every use.
        self._parts = (
            columns.indptr.astype(np.uint64),
            columns.indices.astype(np.uint32),
            columns.data,
        )

    def dot(self, vector: Array) -> Array:
        """matrix @ vector."""
        if vector.shape != self.shape[1:]:
            raise ValueError(f"A matrix of shape {self.shape} cannot multiply {vector.shape}.")
        return _product(*self._parts, vector, self.shape[0])


@compiled()
def _product(starts: Array, rows: Array, entries: Array, vector: Array, size: int) -> Array:
    total = np.zeros(size)
    for column, factor in enumerate(vector):
        if factor:
            for k in range(starts[column], starts[column + 1]):
                total[rows[k]] += entries[k] * factor
    return total
