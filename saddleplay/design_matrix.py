"""Tall matrices with a constant column, which are used without ever being put together."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from attrs import frozen

from saddleplay.arrays import Array
from saddleplay.linalg import triangle
from saddleplay.slices import spans
from saddleplay.threads import each_share


@frozen(eq=False)
class DesignMatrix:
    """[1, parts − mean], for matrices of n rows side by side.

    `offsets` is what remains to subtract from the `parts`. That is all of the mean, unless a part
    lay so far from zero that it had to be centred to keep its digits.
    """

    parts: Sequence[Array]
    places: Sequence[slice]
    mean: Array
    offsets: Array

    @staticmethod
    def of(parts: Sequence[Array], weights: Array) -> DesignMatrix:
        """Centred under row weights that sum to one."""
        kept, means, offsets = [], [np.zeros(0)], [np.zeros(0)]
        for part in filter(np.size, parts):
            mean, reach = weights @ part, np.ptp(part[:: 1 + len(part) // 4096], axis=0)
            if far := np.any(np.abs(mean) > 100 * reach):
                # Subtracting a row first leaves a constant column exactly zero.
                first = part[weights.argmax()]
                part = part - first
                rest = weights @ part
                part, mean = np.subtract(part, rest, out=part), first + rest
            kept.append(part)
            means.append(mean)
            offsets.append(mean * (not far))
        places = spans([1, *(part.shape[1] for part in kept)])[1:]
        return DesignMatrix(kept, places, np.concatenate(means), np.concatenate(offsets))

    @property
    def width(self) -> int:
        """The number of columns, with the constant."""
        return 1 + len(self.mean)

    def __call__(self, rows: slice | Array) -> Array:
        """The rows of a slice with both ends, or those with some numbers, as a matrix."""
        matrix = np.ones((_count(rows), self.width), order="F")
        for part, place in zip(self.parts, self.places, strict=True):
            matrix[:, place] = part[rows]
        matrix[:, 1:] -= self.offsets
        return matrix

    def triangle(self, weights: Array) -> Array:
        """R with RᵀR the weighted inner products of the columns."""
        return triangle(self, weights, self.width)

    def times(self, coefficients: Array, rows: slice | Array) -> Array:
        """self(rows) @ coefficients, for a vector or a matrix."""
        constant = coefficients[0] - self.offsets.dot(coefficients[1:])
        total = np.full((_count(rows), *constant.shape), constant)
        for part, place in zip(self.parts, self.places, strict=True):
            total += part[rows].dot(coefficients[place])
        return total

    def sums(self, values: Array, factor: Array | float = 1.0) -> Array:
        """(factor·values) @ self, for values of shape (n,)."""
        varies = isinstance(factor, np.ndarray)

        def share(rows: slice) -> Array:
            own = values[rows] * at(factor, rows) if varies else values[rows]
            sums = np.empty(self.width)
            sums[0] = np.add.reduce(own)
            for part, place in zip(self.parts, self.places, strict=True):
                sums[place] = own.dot(part[rows])
            return sums

        sums = reduce(np.add, each_share(share, len(values)))
        sums[1:] -= sums[0] * self.offsets
        return sums if varies or factor == 1 else factor * sums


def _count(rows: slice | Array) -> int:
    return int(rows.stop - rows.start) if isinstance(rows, slice) else len(rows)


def at(factor: Array | float, rows: Any) -> Any:
    """A number, or a column's entries on some rows."""
    return factor[rows] if isinstance(factor, np.ndarray) else factor
