"""The game on margins: rows choose a distribution, and a weak learner answers it."""

import math
from typing import Any, ClassVar

import numpy as np
from attrs import field, frozen

from games import Bounds, Loss, Position, Weighing, WeightRule
from oracles import Array, Linear, Objective
from players import Move

_LEAST_ERROR = 1e-12  # a stage that makes no mistake would have an infinite weight


@frozen(eq=False)
class MarginLoss(Loss):
    """ℓ(G, p) = −Σ pᵢ·marginᵢ, for a distribution p on the rows and votes G of ±1.

    With two classes `y` is ±1 of shape (n,) and the margin is y·G. With more, `y` and G are
    (classes, n), and the margin is G's vote on the row's own class.
    """

    y: Array = field(repr=False)
    has_gap: bool = False
    _against: Array = field(init=False, repr=False)

    @_against.default
    def _negated_selector(self) -> Array:
        return -self.y if self.y.ndim == 1 else -1.0 * (self.y > 0)

    def minimizer_objective(self, y: Any) -> Objective:
        return Linear((self._against * y).ravel())

    def maximizer_objective(self, x: Any) -> Linear:
        if self.y.ndim == 1:
            return Linear(self.y * np.asarray(x))
        return Linear(-np.einsum("ki,ki->i", self._against, np.reshape(x, self.y.shape)))

    def bounds(self, position: Position) -> Bounds | None:
        return super().bounds(position) if self.has_gap else None


def _below_two(rate: float) -> float:
    """The exponential loss is symmetric about its best step, so twice that step would raise it."""
    while rate >= 2:
        rate /= 2
    return rate


@frozen
class AdaBoostStep(WeightRule):
    """The weight rate · ½·log((1 − error)/error · (classes − 1)), or zero at chance level."""

    rate: float = field(converter=_below_two)
    classes: int
    revises: ClassVar[bool] = True

    def weight(self, error: float) -> float:
        """The weight of a stage that gets this share of the rows' weight wrong."""
        odds = (1 / max(error, _LEAST_ERROR) - 1) * (self.classes - 1)
        return self.rate * math.log(odds) / 2 if odds > 1 + 1e-9 else 0.0

    def errors(self, weights: Array) -> Array:
        """The inverse of `weight`."""
        return 1 / (1 + np.exp(2 * weights / self.rate) / (self.classes - 1))

    def revise(self, position: Position, x: Move, y: Move) -> Weighing:
        return Weighing(self.weight((1 - y.objective.value(np.asarray(y.action))) / 2))
