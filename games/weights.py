"""How much each round counts, for the players and in the averages."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from attrs import field, frozen
from attrs.validators import ge, gt, le, lt

from games.position import Position
from oracles import Array
from players import Move


class Weighing(NamedTuple):
    """A round's weight, and the factor on the weights of the rounds before it."""

    weight: float
    discount: float = 1.0


class WeightRule:
    """Announces a weight before each round, and may revise it after seeing the actions.

    This base class gives every round the weight one.
    """

    __slots__ = ()
    revises: ClassVar[bool] = False
    """Whether to call `revise`."""
    remembers: ClassVar[bool] = False
    """Whether to keep every round of positive weight, and call `reweigh`."""

    def announce(self, number: int) -> tuple[float, float]:
        """The weight and discount of round `number`, counted from one since any restart."""
        return 1.0, 1.0

    def revise(self, position: Position, x: Move, y: Move) -> Weighing:
        """The round's final weighing. `position` does not hold the round yet."""
        return Weighing(x.weight)

    def reweigh(self, position: Position, moves: Sequence[Move]) -> Array:
        """New weights for all the minimiser's `moves`, this round's last."""
        return np.array([move.weight for move in moves])


@frozen
class Uniform(WeightRule):
    """wₜ = 1."""


@frozen
class Polynomial(WeightRule):
    """wₜ = t to the given `power`, which is at most 10 so that no run can overflow.

    >>> Polynomial(2).announce(3)
    (9.0, 1.0)
    """

    power: float = field(default=1.0, converter=float, validator=[ge(0), le(10)])

    def announce(self, number: int) -> tuple[float, float]:
        return number**self.power, 1.0


@frozen
class Geometric(WeightRule):
    """Each round after the first takes `share` of the total weight, so weights grow geometrically.

    The past is discounted instead, which keeps the total at one however long the run.

    >>> Geometric(0.25).announce(1000)
    (0.25, 0.75)
    """

    share: float = field(validator=[gt(0), lt(1)])

    def announce(self, number: int) -> tuple[float, float]:
        return (1.0, 1.0) if number == 1 else (self.share, 1 - self.share)


@frozen
class LineSearch(WeightRule):
    """Gives the round the share γ that minimises max_y ℓ((1 − γ)·x̄ + γ·xₜ, y), times `shrinkage`.

    It is for a maximiser that answers the average (`FollowTheLeader`) on a loss that is strictly
    concave in y. One secant step finds γ, exactly so when the envelope is quadratic, at the price
    of one more call to the maximiser's oracle. The total weight stays at one.
    """

    shrinkage: float = field(default=1.0, validator=[gt(0), le(1)])
    revises: ClassVar[bool] = True

    def revise(self, position: Position, x: Move, y: Move) -> Weighing:
        if not position.total:
            return Weighing(1.0)
        mean, target = position.x, np.asarray(x.action)
        direction = target - mean
        descent = -float(x.objective.gradient(mean) @ direction)
        if descent <= 0:
            return Weighing(0.0)
        ascent = float(position.envelope(target)[1] @ direction)
        share = self.shrinkage * descent / (descent + max(ascent, 0.0))
        return Weighing(share, 1 - share)


@frozen
class FullyCorrective(WeightRule):
    """Re-weights all rounds so that x̄ minimises max_y ℓ(x, y) over the hull of the actions so far.

    It suits the same games as `LineSearch`, with exact oracles, and needs far fewer rounds. The
    run keeps every round whose weight is positive.
    """

    remembers: ClassVar[bool] = True

    def reweigh(self, position: Position, moves: Sequence[Move]) -> Array:
        if len(moves) == 1:
            return np.ones(1)
        atoms = np.array([np.asarray(move.action) for move in moves])
        weights = np.array([move.weight for move in moves[:-1]] + [0.0])
        return _minimize_on_hull(position, atoms, weights / weights.sum())


def _minimize_on_hull(position: Position, atoms: Array, weights: Array) -> Array:
    """Newton's method on the simplex of weights, with curvature from differences of gradients."""
    for _ in range(4):
        point = weights @ atoms
        value, gradient = position.envelope(point)
        spokes = atoms - point
        # A short step stays on the piece of the envelope that the point is on.
        probe = 1e-3
        changes = np.array([position.envelope(point + probe * s)[1] - gradient for s in spokes])
        hessian = changes @ spokes.T / probe
        proposal = _simplex_quadratic((hessian + hessian.T) / 2, spokes @ gradient)
        for step in 0.5 ** np.arange(12):
            candidate = weights + step * (proposal - weights)
            reached, slope = position.envelope(candidate @ atoms)
            if reached <= value + 1e-12 * abs(value):
                break
        else:
            return weights
        before, weights = -(spokes @ gradient).min(), candidate
        slopes = atoms @ slope
        if weights @ slopes - slopes.min() <= 0.01 * before:
            break
    return weights


def _simplex_quadratic(hessian: Array, linear: Array) -> Array:
    from oracles import DenseQuadratic, Simplex

    weights = np.maximum(Simplex(len(linear)).minimize(DenseQuadratic(hessian, linear)), 0)
    weights[weights < 1e-13] = 0
    return weights / weights.sum()
