"""Sets of row weights, over which a risk is at its worst."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from attrs import field, frozen
from attrs.validators import and_, gt, le, lt
from scipy.optimize import brentq

from boosting.minimax.population import Population
from oracles import Array, CappedSimplex, Linear, Objective, Oracle
from oracles.sets.vectors import VectorSet

Tilt = Callable[[Array], Array]


@frozen
class WorstSubgroup:
    """The largest of the subgroups' risks. With `excess`, each is less the least that the learner
    reaches on that subgroup alone, so that a subgroup that is merely noisy does not take over."""

    excess: bool = False


class Tilting(ABC):
    """A set in which the worst weights are the rows' own, times a rising function of their loss."""

    __slots__ = ()

    @abstractmethod
    def tilt(self, losses: Array, weights: Array) -> Tilt:
        """That function, up to a factor, for these losses and weights of shape (n,)."""

    @abstractmethod
    def __call__(self, rows: Population) -> Oracle:
        """The set itself."""

    def risk(self, losses: Array, weights: Array, tilt: Tilt) -> float:
        """The worst mean of the losses, given their `tilt`."""
        tilted = weights * tilt(losses)
        return float(tilted @ losses / tilted.sum())


@frozen
class WorstShare(Tilting):
    """The mean loss of the worst `share` of the rows: the conditional value at risk."""

    share: float = field(default=0.2, validator=[gt(0), le(1)])

    def __call__(self, rows: Population) -> Oracle:
        return CappedSimplex(len(rows.weights), rows.weights / self.share)

    def tilt(self, losses: Array, weights: Array) -> Tilt:
        order = losses.argsort()[::-1]
        # A ramp, since a step would switch whole cells of equal rows on and off.
        low, edge, high = losses[
            order[weights[order].cumsum()[:-1].searchsorted(self.share * _RAMP)]
        ]
        return _Ramp(low, edge, high)

    def risk(self, losses: Array, weights: Array, tilt: Any) -> float:
        return float(tilt.edge + weights @ np.maximum(losses - tilt.edge, 0) / self.share)


_RAMP = np.array([1.5, 1.0, 0.5])


@frozen
class _Ramp:
    low: float
    edge: float
    high: float

    def __call__(self, losses: Array) -> Array:
        width = self.high - self.low
        return np.clip((losses - self.low) / width, 0, 1) if width else 1.0 * (losses >= self.edge)


@frozen
class DivergenceBall(Tilting):
    """The weights within a `radius` of the rows' own, by some divergence."""

    radius: float = field(validator=and_(gt(0.0), lt(np.inf)))

    @abstractmethod
    def shape(self, below: Array) -> Array:
        """The tilt of a loss that is `below` the largest by so many widths."""

    @abstractmethod
    def divergence(self, ratios: Array, weights: Array) -> float:
        """That of the weights times these ratios, which have a mean of one."""

    @abstractmethod
    def limit(self, q: Any, weights: Array) -> Any:
        """The cvxpy constraint on the new weights q."""

    def __call__(self, rows: Population) -> Oracle:
        return _Ball(len(rows.weights), self, rows.weights)

    def tilt(self, losses: Array, weights: Array) -> Tilt:
        top = losses.max()
        below, spread = top - losses, np.ptp(losses) or 1.0

        def excess(log_width: float) -> float:
            ratios = self.shape(below / (spread * np.exp(log_width)))
            return self.divergence(ratios / (weights @ ratios), weights) - self.radius

        # If even the narrowest tilt is within the radius, all the weight goes to the largest loss.
        log_width = -30.0 if excess(-30.0) <= 0 else brentq(excess, -30, 30, xtol=1e-13)
        return lambda own: self.shape(np.maximum(top - own, 0) / (spread * np.exp(log_width)))


@frozen
class ChiSquareBall(DivergenceBall):
    """{q : Σ (qᵢ − wᵢ)² / wᵢ ≤ radius}. A small ball's risk is the mean loss plus √radius standard
    deviations."""

    def shape(self, below: Array) -> Array:
        return np.maximum(1 - below, 0)

    def divergence(self, ratios: Array, weights: Array) -> float:
        return float(weights @ (ratios - 1) ** 2)

    def limit(self, q: Any, weights: Array) -> Any:
        import cvxpy as cp

        return cp.norm2(cp.multiply(q - weights, weights**-0.5)) <= self.radius**0.5


@frozen
class KLBall(DivergenceBall):
    """{q : Σ qᵢ·log(qᵢ / wᵢ) ≤ radius}. Its weights grow exponentially with the loss, so a few
    outliers can hold them all."""

    def shape(self, below: Array) -> Array:
        return np.exp(-np.minimum(below, 600))

    def divergence(self, ratios: Array, weights: Array) -> float:
        return float(weights @ (ratios * np.log(ratios)))

    def limit(self, q: Any, weights: Array) -> Any:
        import cvxpy as cp

        return cp.sum(cp.rel_entr(q, weights)) <= self.radius


@frozen(eq=False)
class _Ball(VectorSet):
    ball: DivergenceBall
    weights: Array = field(repr=False)

    def constrain(self, x: Any) -> list[Any]:
        return [x >= 0, x.sum() == 1, self.ball.limit(x, self.weights)]

    def center(self) -> Array:
        return self.weights

    def closed_form(self, objective: Objective) -> Array | None:
        if not isinstance(objective, Linear):
            return None
        tilted = self.weights * self.ball.tilt(-objective.linear, self.weights)(-objective.linear)
        return tilted / tilted.sum()
