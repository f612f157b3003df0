"""Groups of rows whose noise may be dependent."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from attrs import evolve, frozen

from oracles import Array
from saddleplay.linalg import whiten
from saddleplay.slices import chunks
from saddleplay.tables.table import Table

_FEWEST = 10
_BATCH_ROWS = 20_000
_ALONE = 1.5  # effective clusters, as when one holds four fifths
_MOST_CORRELATION = 0.95  # at one, the clusters' means would count for nothing
Contributions = Iterable[tuple[Any, Array]]
"""Some rows, and a matrix of what each adds to a few sums, for one part of the rows at a time."""


@frozen(eq=False)
class Clusters:
    """Each row's cluster, numbered from zero, or None if each of the `count` rows is its own.

    Two-way clusters are `crossed` with a second set. Folds and fits follow the first set alone, and
    a variance is `combined` from those of the `ways`.
    """

    codes: Array | None
    count: int
    crossed: Clusters | None = None

    @staticmethod
    def read(columns: Sequence[Table]) -> Clusters:
        """From one or two columns of labels. The one with more labels comes first."""
        if len(columns) > 2:
            raise ValueError(f"clusters may have one column or two, but has {len(columns)}.")
        sets = []
        for labels in columns:
            distinct, codes = labels.groups()
            if len(distinct) < _FEWEST:
                raise ValueError(
                    f"{labels.title(0)} has only {len(distinct)} labels, and a clustered variance"
                    f" needs at least {_FEWEST}. Make so few groups a control instead."
                )
            sets.append(Clusters(codes, len(distinct)))
        first, *second = sorted(sets, key=lambda each: -each.count)
        return Clusters(first.codes, first.count, *second)

    @staticmethod
    def of(codes: Array) -> Clusters:
        """From whole numbers that are not negative, and may have gaps."""
        numbers = np.cumsum(np.bincount(codes) > 0)
        return Clusters(numbers[codes] - 1, int(numbers[-1]))

    def take(self, rows: Array) -> Clusters:
        """Those of some row numbers."""
        if self.codes is None:
            return Clusters(None, len(rows))
        return evolve(
            Clusters.of(self.codes[rows]), crossed=self.crossed and self.crossed.take(rows)
        )

    def cells(self, other: Clusters) -> Clusters:
        """The groups of rows that share both a cluster of this set and one of the other."""
        if self.codes is None or other.codes is None:
            return self if self.codes is None else other
        distinct, codes = np.unique(self.codes * other.count + other.codes, return_inverse=True)
        return Clusters(codes, len(distinct))

    @cached_property
    def ways(self) -> list[Clusters]:
        """This set. If there are two, each alone, and then their cells."""
        if self.crossed is None:
            return [self]
        return [Clusters(self.codes, self.count), self.crossed, self.cells(self.crossed)]

    @staticmethod
    def combined(covariances: Sequence[Array], least: float = 0.5) -> Array:
        """From a covariance for each of the `ways`. Two sets count their cells twice, so those are
        taken off once. That difference can be negative by chance, so in every direction it is at
        `least` a share of the two sets' sum. A half is what independent rows would give."""
        if len(covariances) == 1:
            return covariances[0]
        both = covariances[0] + covariances[1]
        root = whiten(both)
        spectrum, axes = np.linalg.eigh(root.T @ (both - covariances[2]) @ root)
        axes = both @ root @ axes
        return np.asarray(axes * spectrum.clip(min=least) @ axes.T)

    @property
    def fewest(self) -> int:
        """The number of clusters, or the lower of the two."""
        return min(way.count for way in self.ways[:2])

    def effective(self, shares: Contributions) -> Array:
        """Kish's effective number of clusters, (Σ sₖ)² / Σ sₖ², for each column of what the rows
        add to the clusters' sₖ. Of two sets it is the lower."""
        parts, counts = list(shares), []
        for way in self.ways[:2]:
            sums = [(own.sum(axis=0), np.sum(own**2, axis=0)) for own in way.sums(parts)]
            total, squares = np.sum(sums, axis=0)
            counts.append(np.where(squares > 0, total**2 / squares.clip(min=1e-300), way.count))
        return np.asarray(np.min(counts, axis=0))

    @cached_property
    def batches(self) -> list[Array]:
        """Matrices of row numbers, with a line for each of some clusters of one size."""
        if self.codes is None:
            return []
        order, sizes, batches = np.argsort(self.codes), np.bincount(self.codes), []
        starts = sizes.cumsum() - sizes
        for size in np.unique(sizes):
            firsts = starts[sizes == size]
            parts = np.array_split(firsts, min(1 + size * len(firsts) // _BATCH_ROWS, len(firsts)))
            batches += [order[part[:, None] + np.arange(size)] for part in parts]
        return batches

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

    def sandwich(self, added: Callable[[Clusters], Contributions], least: float = 0.5) -> Array:
        """The `combined` covariance of some sums, given what the rows add under each way."""
        return self.combined([way.covariance(added(way)) for way in self.ways], least)

    def own_sums(
        self, contribute: Callable[[Any], Array], parts: Sequence[Any]
    ) -> Callable[[Any], Array]:
        """Rows ↦ the sum of what all the rows that share a cluster with each one contribute."""
        if self.codes is None:
            return contribute
        if self.crossed is not None:
            first, second, cells = (way.own_sums(contribute, parts) for way in self.ways)
            return lambda rows: first(rows) + second(rows) - cells(rows)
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
        if self.crossed is not None:
            return {"Clusters": f"{self.count:,} by {self.crossed.count:,}"}
        return {} if self.codes is None else {"Clusters": self.count}

    @property
    def robustness(self) -> str:
        """What a sandwich variance allows for."""
        return "robust to heteroskedasticity" if self.codes is None else "clustered"


def freedom_of(effective: Array) -> Array:
    """The degrees of freedom of a jackknife variance that rests on so many effective clusters. It
    is zero where one holds nearly everything, since the fit then hides all of that one's noise."""
    return np.where(effective < _ALONE, 0.0, np.maximum(effective - 1, 1.0))
