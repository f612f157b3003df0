"""Groups of rows whose noise may be dependent."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from attrs import frozen

from oracles import Array
from saddleplay.slices import chunks
from saddleplay.tables.table import Table

_FEWEST = 10
_MOST_CORRELATION = 0.95  # at one, the clusters' means would count for nothing
Contributions = Iterable[tuple[Any, Array]]
"""Some rows, and a matrix of what each adds to a few sums, for one part of the rows at a time."""


@frozen(eq=False)
class Clusters:
    """Each row's cluster, numbered from zero, or None if each of the `count` rows is its own."""

    codes: Array | None
    count: int

    @staticmethod
    def read(labels: Table) -> Clusters:
        """From a column of labels."""
        distinct, codes = labels.groups()
        if len(distinct) < _FEWEST:
            raise ValueError(
                f"clusters has only {len(distinct)} labels, and a clustered variance needs at least"
                f" {_FEWEST}. Make so few groups a control instead."
            )
        return Clusters(codes, len(distinct))

    @staticmethod
    def of(codes: Array) -> Clusters:
        """From whole numbers that are not negative, and may have gaps."""
        numbers = np.cumsum(np.bincount(codes) > 0)
        return Clusters(numbers[codes] - 1, int(numbers[-1]))

    def take(self, rows: Array) -> Clusters:
        """Those of some row numbers."""
        return Clusters(None, len(rows)) if self.codes is None else Clusters.of(self.codes[rows])

    def spread(self, values: Array, rows: Any = slice(None)) -> Array:
        """From a value for each cluster to one for each of these rows."""
        return values[rows if self.codes is None else self.codes[rows]]

    def sums(self, contributions: Contributions) -> Iterator[Array]:
        """Each cluster's sum of what its rows contribute, in one or more parts."""
        if self.codes is None:
            yield from (added for _, added in contributions)
            return
        sums = np.zeros((self.count, 0))
        for rows, added in contributions:
            width = added.shape[1]
            sums = sums if sums.size else np.zeros((self.count, width))
            cells = self.codes[rows, None] * width + np.arange(width)
            np.add.at(sums.reshape(-1), cells.ravel(), added.ravel())
        yield sums

    def totals(self, matrix: Array) -> Array:
        """The same for one matrix of all the rows."""
        return next(self.sums([(slice(None), matrix)]))

    def covariance(self, contributions: Contributions) -> Array:
        """Σ sₖ·sₖᵀ, over the clusters' sums sₖ."""
        return np.asarray(sum(each.T @ each for each in self.sums(contributions)))

    def own_sums(
        self, contribute: Callable[[Any], Array], parts: Sequence[Any]
    ) -> Callable[[Any], Array]:
        """Rows ↦ the sum of what each one's whole cluster contributes."""
        if self.codes is None:
            return contribute
        (sums,) = self.sums((rows, contribute(rows)) for rows in parts)
        return lambda rows: self.spread(sums, rows)

    def correlation(self, residuals: Array, weights: Array) -> float:
        """The correlation between two residuals of one cluster, as a mean over the columns."""
        if self.codes is None:
            return 0.0
        terms = np.column_stack([weights, residuals * weights[:, None]])
        pairs = np.sum(self.totals(terms) ** 2, axis=0) - np.sum(terms**2, axis=0)
        scales = np.maximum(pairs[0] * (weights @ residuals**2), 1e-300)
        return (
            float(np.mean(np.clip(pairs[1:] / scales, 0, _MOST_CORRELATION)))
            if pairs[0] > 1e-15
            else 0.0
        )

    def decorrelate(self, matrix: Array, weights: Array, correlation: float) -> Array:
        """The random-effects transform. It takes a share of each cluster's mean off its rows, after
        which noise with this correlation within clusters has none."""
        if not correlation:
            return matrix
        mass, squares = self.totals(np.column_stack([weights, weights**2])).clip(min=1e-300).T
        kept = np.sqrt((1 - correlation) / (1 + correlation * (mass**2 / squares - 1)))
        parts = ((rows, matrix[rows] * weights[rows, None]) for rows in chunks(len(matrix)))
        return matrix - self.spread(next(self.sums(parts)) * ((1 - kept) / mass)[:, None])

    def folds(self, count: int, order: Array) -> Array:
        """Each row's fold, when the clusters are dealt out in this order."""
        dealt = np.empty(self.count, int)
        dealt[order] = np.arange(self.count) % count
        return self.spread(dealt)

    @property
    def facts(self) -> dict[str, Any]:
        """For a summary."""
        return {} if self.codes is None else {"Clusters": self.count}

    @property
    def robustness(self) -> str:
        """What a sandwich variance allows for."""
        return "robust to heteroskedasticity" if self.codes is None else "clustered"
