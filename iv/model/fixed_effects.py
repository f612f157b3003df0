"""A free constant for each level of some factors, found with no matrix of indicators."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from attrs import frozen

from iv.model.clusters import Clusters
from oracles import Array, SolverError
from saddleplay.slices import some_rows, spans

_TOLERANCE = 1e-12  # well below what counts as collinear
_ABSORBED = 1e-8  # of a column's length: what is left below this is the solver's error
_LEAST_TILT = 1e-6  # of the mean coefficient
_BATCH = 16  # columns solved at once, which bounds the solver's memory
_FEWEST_SAMPLED = 500  # levels. With fewer, each is large enough to sample from
_threaded_in: list[int] = []  # the process that started the solver's threads


@frozen(eq=False)
class FixedEffects:
    """`levels` (n, factors) numbers each row's level of each factor, and may have no column.

    The effects have mean zero under the `weights`, which leaves a function its own constant.
    """

    levels: Array
    weights: Array

    @staticmethod
    def none(weights: Array) -> FixedEffects:
        """With no factor."""
        return FixedEffects(np.zeros((len(weights), 0), int), weights)

    def __bool__(self) -> bool:
        return bool(self.levels.shape[1])

    def take(self, rows: Array, weights: Array) -> FixedEffects:
        """On some row numbers, which have these weights."""
        return FixedEffects(self.levels[rows], weights)

    def tilted(self, coefficient: Array | float) -> tuple[FixedEffects, Array | float]:
        """For effects that enter a residual times a coefficient of one sign: the same levels with
        the weights times its size, and the coefficient, kept from zero so that it can divide."""
        if not isinstance(coefficient, np.ndarray):
            return self, coefficient
        mean = self.weights @ coefficient or 1.0
        sizes = np.maximum(coefficient / mean, _LEAST_TILT)
        return FixedEffects(
            self.levels, self.weights * sizes / (self.weights @ sizes)
        ), sizes * mean

    @cached_property
    def factors(self) -> list[Clusters]:
        """Each factor's levels, numbered with no gaps."""
        return [Clusters.of(own) for own in self.levels.T]

    @cached_property
    def _distinct(self) -> list[Clusters]:
        """Without any factor that only merges the levels of another, as states do counties."""
        counted: list[Clusters] = []
        for factor in sorted(self.factors, key=lambda each: -each.count):
            if not any(_merges(factor, finer) for finer in counted):
                counted.append(factor)
        return counted

    @property
    def count(self) -> int:
        """How many constants there are, less one for each factor."""
        return sum(factor.count - 1 for factor in self._distinct)

    def groups(self, clusters: Clusters) -> Clusters:
        """The clusters, or else the finest factor, whose rows depend on each other once their mean
        is removed."""
        if clusters.codes is not None or not self:
            return clusters
        return max(self.factors, key=lambda factor: factor.count)

    def some_rows(self, most: int) -> Array:
        """The numbers of a fixed random sample of about `most` of the rows in use. It keeps small
        levels whole, since a row without the rest of its level would say nothing."""
        used, groups = self.weights > 0, self.groups(Clusters(None, len(self.weights)))
        count = groups.count * most // used.sum()
        if groups.codes is None or count < _FEWEST_SAMPLED:
            return some_rows(self.weights, most)
        chosen = some_rows(np.ones(groups.count), count)
        return np.flatnonzero(used & np.isin(groups.codes, chosen))

    def inflation(self, clusters: Clusters) -> float:
        """By how much removing the effects lowers a sum of squares over independent rows. A row
        that is alone in its level is in no such sum."""
        if clusters.codes is not None or not self:
            return 1.0
        alone = np.any([np.bincount(own)[own] == 1 for own in self.levels.T], axis=0)
        return max((len(alone) - alone.sum()) / max(len(alone) - self.count, 1), 1.0)

    def deflation(self, clusters: Clusters) -> Array | float:
        """The share of each row's noise that removing the effects leaves in its cluster's sum. A
        level within one cluster takes none of it, since the instruments lose their mean there."""
        left: Array | float = 1.0
        for factor in self._distinct:
            if clusters.codes is not None and _merges(clusters, factor):
                continue
            level, own = (
                each.spread(each.totals(self.weights[:, None])[:, 0])
                for each in (factor, factor.cells(clusters))
            )
            others = (level - self.weights).clip(min=1e-300)
            left = left * (1 - self.weights / others * (1 - own / level.clip(min=1e-300)))
        return np.maximum(left, 1e-9)

    @cached_property
    def _solver(self) -> Any:
        from within import Solver

        codes = np.array([factor.codes for factor in self.factors], np.uint32).T
        return Solver(codes, self.weights * len(self.weights))

    def _solve(self, centered: Array) -> Any:
        from within import LsmrOptions

        _threaded_in[:] = _threaded_in or [os.getpid()]
        if _threaded_in != [os.getpid()]:
            raise RuntimeError(
                "Fixed effects cannot be absorbed in a fork of a process that has absorbed some,"
                " since the solver would wait for threads that the fork lacks. Use joblib, or"
                " multiprocessing's 'spawn' context."
            )
        solved = self._solver.solve_batch(centered, LsmrOptions(tol=_TOLERANCE, maxiter=10_000))
        if not all(solved.converged):
            raise SolverError("The fixed effects did not converge. Merge the rarest levels.")
        return solved

    def remove(self, matrix: Array) -> Array:
        """What the effects leave of each column of a matrix, or of a vector. It keeps its mean."""
        if not self or not matrix.size:
            return matrix
        left = np.array(matrix.reshape(len(matrix), -1), float, order="F")
        for start in range(0, left.shape[1], _BATCH):
            own = left[:, start : start + _BATCH]
            mean = self.weights @ own
            own -= mean
            within = self._solve(own).demeaned
            varies = self.weights @ within**2 > _ABSORBED**2 * (self.weights @ own**2)
            own[:] = within * varies + mean
        return left.reshape(matrix.shape)

    def estimates(self, values: Array) -> list[Array]:
        """For each factor, the effect of each level on these values, by the level's number."""
        if not self:
            return []
        solved, tables = self._solve((values - self.weights @ values)[:, None]).x[:, 0], []
        places = spans(factor.count for factor in self.factors)
        for own, factor, place in zip(self.levels.T, self.factors, places, strict=True):
            effects = factor.spread(solved[place])
            tables.append(np.zeros(own.max() + 1))
            tables[-1][own] = effects - self.weights @ effects
        return tables


def _merges(coarse: Clusters, fine: Clusters) -> bool:
    merged = np.zeros(fine.count, int)
    merged[fine.codes] = coarse.codes
    return bool(np.all(fine.spread(merged) == coarse.codes))


def effects_at(tables: Sequence[Array], levels: Array) -> Array | float:
    """Each row's sum of effects. A level with a negative number has none."""
    pairs = zip(tables, levels.T, strict=True)
    return sum(np.where(own < 0, 0.0, table[own.clip(min=0)]) for table, own in pairs)
