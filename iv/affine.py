"""Tall matrices with a constant column, which are used without ever being put together."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from attrs import frozen

from oracles import Array
from saddleplay.slices import chunks, spans
from saddleplay.threads import each_share, in_parallel


@frozen(eq=False)
class Design:
    """[1, parts − mean], for matrices of n rows side by side.

    `offsets` is what remains to subtract from the `parts`. That is all of the mean, unless a part
    lay so far from zero that it had to be centred to keep its digits.
    """

    parts: Sequence[Array]
    places: Sequence[slice]
    mean: Array
    offsets: Array

    @staticmethod
    def of(parts: Sequence[Array], weights: Array) -> Design:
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
        return Design(kept, places, np.concatenate(means), np.concatenate(offsets))

    @property
    def width(self) -> int:
        """The number of columns, with the constant."""
        return 1 + len(self.mean)

    def rows(self, rows: slice, count: int) -> Array:
        """The `count` rows of a slice, as a matrix."""
        matrix = np.ones((count, self.width))
        for part, place in zip(self.parts, self.places, strict=True):
            matrix[:, place] = part[rows]
        matrix[:, 1:] -= self.offsets
        return matrix

    def times(self, coefficients: Array, rows: slice) -> Array:
        """self[rows] @ coefficients. There must be a part."""
        total = self.parts[0][rows].dot(coefficients[self.places[0]])
        for part, place in zip(self.parts[1:], self.places[1:], strict=True):
            total += part[rows].dot(coefficients[place])
        total += coefficients[0] - self.offsets.dot(coefficients[1:])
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


def at(factor: Array | float, rows: Any) -> Any:
    """A number, or a column's entries on some rows."""
    return factor[rows] if isinstance(factor, np.ndarray) else factor


def triangle(designs: Sequence[Design], weights: Array) -> Array:
    """R with RᵀR the weighted inner products of the designs' columns, found a chunk at a time."""

    def factor(rows: slice) -> Array:
        scales = np.sqrt(weights[rows])[:, None]
        chunk = np.hstack([design.rows(rows, len(scales)) for design in designs])
        return np.asarray(np.linalg.qr(chunk * scales, "r"))

    roots = in_parallel(factor, chunks(len(weights)))
    return reduce(lambda a, b: np.asarray(np.linalg.qr(np.vstack([a, b]), "r")), roots)
