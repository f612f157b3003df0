"""Tall matrices with a constant column, which are used without ever being put together."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from oracles import Array
from oracles.product import spans
from oracles.sieves.maps import chunks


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

    def times(self, coefficients: Array) -> Array:
        """self @ coefficients, of shape (n,). There must be a part."""
        total = self.parts[0].dot(coefficients[self.places[0]])
        for part, place in zip(self.parts[1:], self.places[1:], strict=True):
            total += part.dot(coefficients[place])
        total += coefficients[0] - self.offsets.dot(coefficients[1:])
        return total

    def sums(self, values: Array) -> Array:
        """values @ self, for values of shape (n,)."""
        total = values.sum()
        sums = np.concatenate([[total], *(values.dot(part) for part in self.parts)])
        sums[1:] -= total * self.offsets
        return sums


def triangle(designs: Sequence[Design], weights: Array) -> Array:
    """R with RᵀR the weighted inner products of the designs' columns, found a chunk at a time."""
    root = np.zeros((0, sum(design.width for design in designs)))
    for rows in chunks(len(weights)):
        scales = np.sqrt(weights[rows])[:, None]
        chunk = np.hstack([design.rows(rows, len(scales)) for design in designs])
        root = np.asarray(np.linalg.qr(np.vstack([root, chunk * scales]), "r"))
    return root
