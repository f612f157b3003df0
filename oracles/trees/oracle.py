"""`Forest` on a sample."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from attrs import evolve, field, frozen

from oracles.actions import Action, Array, Fitted, Mixture
from oracles.base import Oracle
from oracles.objectives import Linear, Objective, Refitted
from oracles.trees.bins import Bins
from oracles.trees.criteria import Criterion, LinearGain, SquaredError
from oracles.trees.grower import grow
from oracles.trees.histograms import THREADED_CELLS, fill
from oracles.trees.model import Trees
from oracles.trees.pool import CORES, numba_threads
from oracles.trees.routing import add_values, leaf_dtype
from saddleplay.threads import each_share, in_parallel, thread_count

if TYPE_CHECKING:
    from oracles.classes.forest import Forest


class Growth(NamedTuple):
    """Trees whose leaves have no values yet. `oracles.trees.grower.grow` gives the shapes."""

    leaves: Array
    splits: Array
    gains: Array
    sums: Array


@frozen(eq=False)
class ForestOracle(Oracle):
    """Greedy trees on columns that were binned once."""

    forest: Forest
    bound: float | None
    bins: Bins = field(repr=False)
    _codes: Array = field(repr=False)
    _weights: Array = field(repr=False)
    _rows: Array = field(repr=False)
    _bin_count: int = field(repr=False)
    _min_share: float = field(repr=False)
    _threads: int = field(repr=False)

    @staticmethod
    def prepare(
        forest: Forest, X: Array, weights: Array | None, bound: float | None
    ) -> ForestOracle:
        """Bin the sample."""
        X = np.asarray(X, dtype=float)
        if X.ndim != 2 or not X.size:
            raise ValueError(f"Forest needs a sample of shape (rows, columns), but got {X.shape}.")
        weights = np.ones(len(X)) if weights is None else np.asarray(weights, float)
        bins, codes = Bins.fit(X, weights, forest.max_bins)
        share = forest.min_leaf / np.count_nonzero(weights)
        threads = min(CORES, thread_count(forest.n_jobs))
        weights = weights if np.ptp(weights) else weights[:1].copy()
        rows = np.arange(len(X), dtype=np.uint32)
        return ForestOracle(forest, bound, bins, codes, weights, rows, bins.count, share, threads)

    def take(self, rows: Array) -> ForestOracle:
        """On the rows with these numbers. It keeps the bins, so that the trees of both can be
        summed."""
        weights = self._weights[rows] if len(self._weights) > 1 else self._weights
        codes, share = self._codes.take(rows, axis=1), self._min_share * self.size / len(rows)
        return evolve(
            self, codes=codes, weights=weights, rows=self._rows[: len(rows)], min_share=share
        )

    @property
    def size(self) -> int:
        return len(self._rows)

    @property
    def exact(self) -> bool:
        """Only the search over stumps is exhaustive, and it needs a linear objective."""
        forest = self.forest
        stumps = forest.n_trees == 1 and forest.leaf_limit == 2 and not forest.min_leaf
        return stumps and type(forest.criterion) is LinearGain and bool(self._weights.all())

    def center(self) -> Fitted:
        return Fitted(np.zeros(self.size), Mixture())

    def diameter(self) -> float:
        return 2 * (self.bound or np.inf) * self.size**0.5

    def minimize(
        self,
        objective: Objective,
        previous: Action | None = None,
        rng: np.random.Generator | None = None,
    ) -> Fitted:
        objective = self.separable(objective)
        criterion: Criterion = self.forest.criterion or (
            LinearGain() if isinstance(objective, Linear) else SquaredError()
        )
        curvature = criterion.curvature(objective, self._weights, self.bound)
        growth = self.grow(objective.linear[None], curvature, criterion.absolute, rng)
        slopes, curvatures = growth.sums[:, :, 0, 0], growth.sums[:, :, 0, 1]
        values = criterion.leaf_values(slopes, curvatures, self.bound)
        if isinstance(objective, Refitted):
            for tree, leaves in enumerate(growth.leaves):
                values[tree] = objective.refit(leaves, values.shape[1], values[tree])
        return self.action(growth, values)

    def grow(
        self, slopes: Array, curvature: Array, absolute: bool, rng: np.random.Generator | None
    ) -> Growth:
        """Choose the splits for `slopes` (outputs, n) and `curvature` (n,)."""
        forest = self.forest
        max_leaves = min(forest.leaf_limit, max(self.size, 2))
        leaves: Array = np.empty((forest.n_trees, self.size), leaf_dtype(max_leaves))
        seed = int((rng or np.random.default_rng()).random() * 2**53) if forest.n_trees > 1 else -1
        slopes, curvature = (np.ascontiguousarray(each, float) for each in (slopes, curvature))
        codes, threads = self._codes, self._threads if self._codes.size >= THREADED_CELLS else 1
        root = np.empty((len(slopes), len(codes), self._bin_count, 2))
        splits = np.full((forest.n_trees, max_leaves - 1, 4), -1, np.int32)
        sums = np.zeros((forest.n_trees, max_leaves, len(slopes), 2))
        growth = Growth(leaves, splits, np.zeros(splits.shape[:2]), sums)
        sample = codes, root, self._rows, slopes, curvature
        limits = forest.max_depth or max_leaves, self._min_share, absolute
        if min(threads, forest.n_trees) == 1:
            with numba_threads(threads) as granted:
                fill(root, codes, slopes, curvature, self._rows, granted)
                grow(*sample, *growth, *limits, seed, granted)
            return growth

        # Threads share out the root's columns, and then the trees, which need no waiting.
        def fill_root(own: slice) -> None:
            part = np.empty_like(root[:, own], order="C")
            fill(part, codes[own], slopes, curvature, self._rows, 1)
            root[:, own] = part

        def grow_some(own: slice) -> None:
            parts = [part[own] for part in growth]
            grow(*sample, *parts, *limits, seed + 2 * own.start * max_leaves, 1)

        list(in_parallel(fill_root, _shares(len(codes), threads), threads))
        list(in_parallel(grow_some, _shares(forest.n_trees, threads), threads))
        return growth

    def action(self, growth: Growth, leaf_values: Array) -> Fitted:
        """The mean of the trees, with `leaf_values` of shape (trees, leaves)."""
        if len(leaf_values) > 1:
            leaf_values = leaf_values / len(leaf_values)
        values = np.empty(self.size)
        each_share(
            lambda own: add_values(values, growth.leaves, leaf_values, own.start, own.stop),
            self.size,
        )
        return Fitted(values, Trees(self.bins, growth.splits, growth.gains, leaf_values))


def _shares(count: int, threads: int) -> list[slice]:
    ends = [count * thread // threads for thread in range(threads + 1)]
    return [slice(*pair) for pair in pairwise(ends) if pair[0] < pair[1]]
