"""Weak learners as oracles, for the cases that one score per row does not cover."""

from typing import Any

import numpy as np
from attrs import field, frozen

from oracles import Action, Array, Fitted, Function, Objective
from oracles.base import Wrapper
from oracles.classes.adapter import EstimatorOracle, Prediction
from oracles.objectives import Refitted
from oracles.sets.product import Blocks
from oracles.trees.oracle import ForestOracle


@frozen(eq=False)
class ClassVote(Function):
    """+1 where a classifier predicts `label`, and −1 elsewhere."""

    estimator: Any
    label: int

    def predict(self, X: Any) -> Array:
        return np.where(self.estimator.predict(X) == self.label, 1.0, -1.0)


@frozen(eq=False)
class Multiclass(Wrapper):
    """One weak classifier over all classes. It votes +1 for its class and −1 for the others."""

    classes: int

    @property
    def size(self) -> int:
        return self.classes * self.inner.size

    def minimize(
        self,
        objective: Objective,
        previous: Action | None = None,
        rng: np.random.Generator | None = None,
    ) -> Action:
        slopes = self.separable(objective).linear.reshape(self.classes, -1)
        weights, labels = -slopes.sum(axis=0), np.arange(self.classes)
        if isinstance(self.inner, ForestOracle):
            # Summed over the classes, the regression score is the Gini gain.
            growth = self.inner.grow(slopes, weights, False, rng)
            sums = growth.sums[..., 0]
            winners = (sums <= sums.min(axis=-1, keepdims=True) * (1 - 1e-9)).argmax(axis=-1)
            votes = [self.inner.action(growth, np.where(winners == k, 1.0, -1.0)) for k in labels]
            values = np.concatenate([vote.values for vote in votes])
            return Fitted(values, Blocks(tuple(vote.function for vote in votes)))
        model = self.inner.fit(slopes.argmin(axis=0), weights, np.random.default_rng(rng))
        values = np.where(model.predict(self.inner.X) == labels[:, None], 1.0, -1.0).ravel()
        return Fitted(values, Blocks(tuple(ClassVote(model, k) for k in labels.tolist())))


@frozen(eq=False)
class LeafTable(Function):
    """A scikit-learn tree's partition, with other values in its leaves."""

    estimator: Any
    values: Array = field(repr=False)

    def predict(self, X: Any) -> Array:
        return self.values[self.estimator.apply(X)]


@frozen(eq=False)
class RefittedLeaves(Wrapper):
    """A scikit-learn regression tree whose leaves take the true loss's values."""

    inner: EstimatorOracle

    def minimize(
        self,
        objective: Objective,
        previous: Action | None = None,
        rng: np.random.Generator | None = None,
    ) -> Action:
        action = self.inner.minimize(objective, previous, rng)
        if not (isinstance(objective, Refitted) and isinstance(action.function, Prediction)):
            return action
        tree = action.function.estimator
        leaves, newton = tree.apply(self.inner.X), tree.tree_.value.ravel()
        values = objective.refit(leaves, len(newton), newton)
        return Fitted(values[leaves], LeafTable(tree, values))
