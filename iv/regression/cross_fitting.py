"""Predictions for each row from regressions that left out its fold, and with it its cluster."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from attrs import frozen

from boosting.cross_fitting import cross_fitted_trees
from iv.model.clusters import Clusters
from iv.model.curves import Line
from iv.regression.partialling import Partialling
from iv.regression.sieves import SieveRegression, Whitened
from oracles import Array, Forest, Function
from oracles.classes.maps import Expansion, Joined
from saddleplay.linalg import standardized, standardizer
from saddleplay.slices import spans

_FOLDS = 5
_TREES = Forest(max_depth=6, max_leaves=8, min_leaf=8)
_FAINT_RIDGE = 1e-6  # a column may be constant outside a fold
_CLEAR = 2.0  # the t-statistic at which a prediction counts as better than none


class Prediction(NamedTuple):
    """A model, and what leaving out each row's fold changes in its value there."""

    model: Function
    values: Array


@frozen(eq=False)
class OnScores(Function):
    """X ↦ inner(X and then each of its `scores`)."""

    inner: Function
    scores: Sequence[Function]

    def predict(self, X: Array) -> Array:
        return self.inner.predict(np.column_stack([X, *(each.predict(X) for each in self.scores)]))


@frozen(eq=False)
class CrossFitting:
    """Regressions on X of what a `partialling` leaves of some targets, which is `left`."""

    X: Array
    left: Array
    partialling: Partialling
    clusters: Clusters
    folds: Array

    @staticmethod
    def of(X: Array, targets: Array, partialling: Partialling, clusters: Clusters) -> CrossFitting:
        """The folds follow the rows' content, so that a fit needs no seed, and does not depend on
        the order of the rows or the columns, or on their units."""
        left, weights = partialling.remove(targets), partialling.weights
        groups = partialling.fixed_effects.groups(clusters)
        keys = sum(np.cos(5 * standardized(each, weights) + 1).sum(axis=1) for each in (X, left))
        key, size = groups.totals(np.column_stack([keys, np.ones(len(X))])).T
        folds = groups.folds(_FOLDS, np.lexsort((key, size)))
        return CrossFitting(X, left, partialling, clusters, folds)

    def by_line(self, target: Array) -> Prediction:
        """Of a target (n,) that is not partialled, by least squares on X, less the constant."""
        weights, (mean, unit) = (
            self.partialling.weights,
            standardizer(self.X, self.partialling.weights),
        )
        within = self.partialling.fixed_effects.remove(
            np.column_stack([(self.X - mean) * unit, target])
        )
        both = np.column_stack([np.ones(len(target)), within]) * np.sqrt(weights)[:, None]
        slopes = self._ridge(both, both.shape[1] - 1, _FAINT_RIDGE)[:, 1:, 0] * unit
        line = Line(-float(mean @ slopes.mean(axis=0)), slopes.mean(axis=0))
        return Prediction(line, np.vecdot(self.X - mean, slopes[self.folds]))

    def _ridge(self, both: Array, width: int, penalty: float) -> Array:
        """For each fold, the later columns' slopes on the first `width`, from the other folds."""
        held = (both[self.folds == fold] for fold in range(self.folds.max() + 1))
        grams = np.array([rows.T @ rows for rows in held])
        features, targets = np.split(grams.sum(axis=0)[:width] - grams[:, :width], [width], axis=2)
        return np.asarray(np.linalg.solve(features + penalty * np.eye(width), targets))

    def by_sieve(self, regression: SieveRegression) -> list[Prediction]:
        """One for each target, by ridge regression under the prior that a search chose."""
        roots = [
            b.directions(own > 0) * np.sqrt(np.repeat(own, b.ranks)[np.repeat(own > 0, b.ranks)])
            for b, own in regression.chosen
        ]
        maps = [block.features for block, _ in regression.chosen]
        raw = Joined([own.times(root) for own, root in zip(maps, roots, strict=True)])(self.X)
        features = self.partialling.remove(raw)
        whitened = Whitened.of(self.partialling, self.clusters, self.left)
        both, width = whitened(np.hstack([features, self.left])), raw.shape[1]
        sizes = self._ridge(both, width, 1.0)
        mean = sizes.mean(axis=0)
        values = raw @ mean
        for fold, own in enumerate(sizes):
            values[self.folds == fold] += features[self.folds == fold] @ (own - mean)
        parts = list(zip(maps, roots, spans(root.shape[1] for root in roots), strict=True))
        return [
            Prediction(
                Expansion([own.times(root @ size[at, None]) for own, root, at in parts]), each
            )
            for size, each in zip(mean.T, values.T, strict=True)
        ]

    def by_trees(self, scores: Sequence[Prediction]) -> list[Prediction]:
        """One for each target, by boosting on X and on some `scores` of it. Trees split on one
        column at a time, so a score lets them follow an oblique or a curved boundary."""
        weights, models = self.partialling.weights, [each.model for each in scores]
        trees = _TREES.on(np.column_stack([self.X, *(each.values for each in scores)]), weights)
        fits = (cross_fitted_trees(trees, each, weights, self.folds) for each in self.left.T)
        return [Prediction(OnScores(model, models), values) for values, model in fits]

    def stacked(
        self, target: Array, candidates: Sequence[Prediction], bar: float = _CLEAR
    ) -> list[bool]:
        """Which predictions of a partialled target clearly add to those before them."""
        weights, kept, axes = self.partialling.weights, [], list[Array]()
        for candidate in candidates:
            own = self.partialling.remove(candidate.values[:, None])[:, 0]
            own -= sum(axis * (weights @ (axis * own)) for axis in axes)
            scores = self.clusters.totals((weights * own * target)[:, None])
            size = np.sqrt(weights @ own**2)
            kept.append(
                bool(size > 1e-6 and scores.sum() > bar * scores.std() * len(scores) ** 0.5)
            )
            if kept[-1]:
                axes.append(own / size)
                target = target - axes[-1] * (weights @ (axes[-1] * target))
        return kept
