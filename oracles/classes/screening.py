"""Cheap score tests that say where a fit's residuals still depend on the columns.

A sieve that held every fine spline and every product of three would be too wide to factor, so
those are offered only where a test points.
"""

from __future__ import annotations

from itertools import combinations

import numpy as np
from attrs import frozen

from oracles.actions import Array
from oracles.classes.blocks import COST, Block, Component, Sample
from oracles.classes.curves import Spline
from oracles.classes.cycles import MOST_CYCLES, cycle_blocks
from oracles.classes.splines import products
from saddleplay.linalg import midranks, standardizer

_FALSE_ALARMS = 0.02  # for each kind of test. An alarm costs only time, as the evidence decides
_BINS = 4, 16, 32, 64, 128
_MOST_LEVELS = 600  # a block's time grows with the cube of its width
_LEAST_ROWS = 3  # for each bin or level
_CYCLED_VALUES = 30  # with fewer, a value for each level holds any cycle
_PAIRED_WAVES = 48  # functions of single columns whose products are tested
_TRIPLED_COLUMNS, _MOST_TRIPLES = 24, 20


@frozen(eq=False)
class Screen:
    """A sample's columns as `ranks` in (0, 1), and as `codes` that number their distinct values.
    Only functions that read a `wanted` column are tested."""

    sample: Sample
    wanted: Array
    ranks: Array
    codes: Array

    @staticmethod
    def of(sample: Sample, wanted: Array) -> Screen:
        """Rank the columns once, for any number of residuals."""
        found = [midranks(column, sample.weights) for column in sample.X.T]
        ranks = np.array([own[codes] for _, own, codes in found])
        return Screen(sample, wanted, ranks, np.array([codes for _, _, codes in found]))

    def findings(self, residuals: Array, splined: Array) -> tuple[Array, list[Block]]:
        """The mask of the columns that the residuals (n, targets) depend on, and blocks for what
        splines cannot hold. The fit had splines in the columns of the mask `splined`."""
        scores = residuals * self.sample.weights[:, None]
        suspects, blocks = self._paired(scores), []
        for column in np.flatnonzero(self.wanted & (self.codes.max(axis=1) > 1)).tolist():
            if bins := self._resolution(column, scores):
                suspects[column] = True
                blocks += [_fine_block(self.sample, column, bins)] if splined[column] else []
        graded = np.flatnonzero(self.wanted & (self.codes.max(axis=1) >= _CYCLED_VALUES)).tolist()
        bar = float(self._bar(2, len(graded) * scores.shape[1] * MOST_CYCLES))
        for column in graded:
            blocks += cycle_blocks(self.sample.X, column, scores, bar)
        return suspects, blocks + self._triples(scores)

    def _bar(self, freedom: Array | int, tests: float) -> Array:
        from scipy.special import chdtri

        return np.asarray(chdtri(freedom, _FALSE_ALARMS / max(tests, 1)))

    def _resolution(self, column: int, scores: Array) -> int:
        """The number of bins whose means stand out most, or zero if none do."""
        levels = int(self.codes[column].max()) + 1
        most = min(self.sample.rows / _LEAST_ROWS, _MOST_LEVELS)
        ways = {k: (self.ranks[column] * k).astype(int) for k in _BINS if k < min(levels, most)}
        if levels <= most:
            ways[levels] = self.codes[column]
        gains, tests = {0: -np.inf}, self.wanted.sum() * scores.shape[1] * len(ways)
        for count, bins in ways.items():
            each = (_squared_t(np.bincount(bins, s), np.bincount(bins, s * s)) for s in scores.T)
            if (found := max(own.sum() for own in each)) > self._bar(count, tests):
                gains[count] = found - 2 * count  # Akaike's criterion
        return max(gains, key=gains.__getitem__)

    def _paired(self, scores: Array) -> Array:
        """The columns in a pair whose products of slow cosines predict a residual."""
        width = len(self.ranks)
        waves = int(np.clip(_PAIRED_WAVES // width, 1, 4))
        cosines = np.cos(np.pi * self.ranks[:, None] * np.arange(1, waves + 1)[:, None])
        cosines = cosines.reshape(width * waves, -1)
        cosines -= (cosines @ self.sample.weights)[:, None]
        squares, found = cosines**2, np.zeros((width, width))
        for score in scores.T:
            each = _squared_t((cosines * score) @ cosines.T, (squares * score**2) @ squares.T)
            found = np.maximum(found, each.reshape(width, waves, width, waves).sum(axis=(1, 3)))
        tested = (self.wanted | self.wanted[:, None]) & ~np.eye(width, dtype=bool)
        bar = self._bar(waves**2, tested.sum() / 2 * scores.shape[1])
        return np.asarray(((found > bar) & tested).any(axis=0))

    def _triples(self, scores: Array) -> list[Block]:
        """Products of three columns, of which no pair need show anything."""
        mean, unit = standardizer(self.ranks.T, self.sample.weights)
        values = (self.ranks - mean[:, None]) * unit[:, None]
        # Such a product makes the residuals larger wherever one of its columns is far out.
        spread = (values**2 - 1) @ (scores**2 / self.sample.weights[:, None]).sum(axis=1)
        columns = np.sort(np.argsort(-spread, kind="stable")[:_TRIPLED_COLUMNS])
        triples = np.array(list(combinations(range(len(columns)), 3)), int).reshape(-1, 3)
        triples = triples[self.wanted[columns[triples]].any(axis=1)]
        values, found = values[columns], np.zeros(len(triples))
        squares = values**2
        for first in np.unique(triples[:, 0]):
            own, later = triples[:, 0] == first, slice(first + 1, None)
            for pull in scores.T * values[first]:
                each = _squared_t(
                    (values[later] * pull) @ values[later].T,
                    (squares[later] * pull**2) @ squares[later].T,
                )
                found[own] = np.maximum(found[own], each[*(triples[own, 1:].T - first - 1)])
        best = np.argsort(-found, kind="stable")[:_MOST_TRIPLES]
        best = best[found[best] > self._bar(1, len(triples) * scores.shape[1])]
        factors = [tuple(each) for each in columns[triples[best]].tolist()]
        return [products(self.sample, factors, COST + np.log(len(triples)))] if factors else []


def _squared_t(sums: Array, squares: Array) -> Array:
    """Of a sum, against its own terms' squares, so that one far row cannot pass a test."""
    return sums**2 / np.maximum(squares, 1e-300)


def _fine_block(sample: Sample, column: int, bins: int) -> Block:
    """Independent coefficients on two B-splines for each bin, or on one for each distinct value."""
    values, ranks, _ = midranks(sample.X[:, column], sample.weights)
    size = int(min(max(2 * bins, 48), sample.rows / _LEAST_ROWS))
    kind, breaks, degree = "levels", values, 1
    if len(values) > max(size, bins):
        inner = values[np.searchsorted(ranks, np.arange(1, size) / size).clip(max=len(values) - 1)]
        kind, breaks, degree = "fine spline", np.unique([values[0], *inner, values[-1]]), 3
    width = len(breaks) + degree - 1
    basis = Spline(column, np.pad(breaks, degree, "edge"), degree, np.eye(width))
    return Block(basis, width, [Component(kind, (column,), width, COST)])
