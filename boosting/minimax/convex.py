"""The worst-case risk over a convex class, by a double oracle, with a certificate."""

from __future__ import annotations

from typing import Any

import numpy as np
from attrs import define, evolve, field, frozen

from boosting.losses import RowLoss
from boosting.minimax.reweighting import checked_weights
from games import Loss, SaddleForm
from oracles import Action, Array, Fitted, Linear, Objective, Oracle, Quadratic
from oracles.actions import combine
from oracles.base import Wrapper

_MOST_STEPS = 60
_LEAST_CURVATURE = 1e-10  # of a row's weight, where a confident score has lost the rest


@define(eq=False)
class Risk(Objective):
    """Σ weightᵢ·loss(yᵢ, scoreᵢ) + constant, as a function of the scores."""

    loss: RowLoss
    y: Array
    weights: Array
    constant: float = 0.0
    transparent = compact = True

    def value(self, x: Array) -> float:
        return float(self.weights @ self.loss.value(self.y, x)) + self.constant

    def gradient(self, x: Array) -> Array:
        return self.weights * self.loss.derivatives(self.y, x)[0]

    def expression(self, x: Any) -> Any:
        return self.weights @ self.loss.expression(self.y, x) + self.constant

    def __mul__(self, factor: float) -> Risk:
        return evolve(self, weights=factor * self.weights, constant=factor * self.constant)


@frozen(eq=False)
class RiskLoss(Loss):
    """ℓ(scores, p) = ⟨p, means·losses − offsets⟩. With no `means`, p weights the rows
    themselves."""

    loss: RowLoss
    y: Array = field(repr=False)
    means: Any = field(default=None, repr=False)
    offsets: Array | float = 0.0

    def minimizer_objective(self, y: Any) -> Risk:
        shares = checked_weights(y)
        weights = shares if self.means is None else shares @ self.means
        return Risk(self.loss, self.y, weights, -float(np.sum(shares * self.offsets)))

    def maximizer_objective(self, x: Any) -> Objective:
        losses = self.loss.value(self.y, np.asarray(x))
        return Linear(self.offsets - (losses if self.means is None else self.means @ losses))

    def saddle_form(self, x: Any, y: Any) -> SaddleForm:
        import cvxpy as cp

        above = cp.Variable(len(self.y))
        risks = (above if self.means is None else self.means @ above) - self.offsets
        return SaddleForm([(risks, y)], x_constraints=[above >= self.loss.expression(self.y, x)])


@frozen(eq=False)
class Newton(Wrapper):
    """Minimises a smooth `Risk` over an exact class, by a few of its quadratic objectives."""

    @property
    def exact(self) -> bool:
        return self.inner.exact

    def center(self) -> Action:
        return self.inner.center()

    def describe(self) -> tuple[Any, list[Any]]:
        return self.inner.describe()

    def minimize(
        self, objective: Objective, previous: Action | None = None, rng: Any = None
    ) -> Action:
        if not isinstance(objective, Risk):
            return self.inner.minimize(objective, previous, rng)
        now: Any = self.center() if previous is None else previous
        for _ in range(_MOST_STEPS):
            slopes, curvature = objective.loss.derivatives(objective.y, now.values)
            is_quadratic = not np.ndim(curvature)
            slopes, curvature = (
                objective.weights * own for own in (slopes, np.maximum(curvature, _LEAST_CURVATURE))
            )
            aim = self.inner.minimize(Quadratic(curvature, slopes - curvature * now.values))
            value, step, share = objective.value(now.values), aim.values - now.values, 1.0
            if is_quadratic:
                return aim
            if -slopes @ step <= 1e-13 * (1 + value - objective.constant):
                break
            while share > 1e-12 and not objective.value(now.values + share * step) < value:
                share /= 2
            function = combine([now.function, aim.function], np.array([1 - share, share]))
            now = Fitted(now.values + share * step, function)
        return now


def least_risks(loss: RiskLoss, oracle: Oracle) -> Array:
    """Each subgroup's own."""
    risks = [loss.minimizer_objective(each) for each in np.eye(loss.means.shape[0])]
    return np.array([each.value(np.asarray(oracle.minimize(each))) for each in risks])
