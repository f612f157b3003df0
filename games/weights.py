"""How much each round counts, for the players and in the averages."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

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


Mixtures = tuple[list[tuple[float, Any]], list[tuple[float, Any]]]


class Recalled(NamedTuple):
    """What a rule keeps, the `rounds` that stand for the whole run, and the last one's weight."""

    memory: Any
    rounds: Sequence[tuple[Move, Move]]
    weight: float


class WeightRule:
    """Announces a weight before each round, and may revise it after seeing the actions.

    This base class gives every round the weight one.
    """

    __slots__ = ()
    revises: ClassVar[bool] = False
    """Whether to call `revise`."""
    remembers: ClassVar[bool] = False
    """Whether to call `recall`, which by default calls `reweigh`."""

    def announce(self, number: int) -> tuple[float, float]:
        """The weight and discount of round `number`, counted from one since any restart."""
        return 1.0, 1.0

    def revise(self, position: Position, x: Move, y: Move) -> Weighing:
        """The round's final weighing. `position` does not hold the round yet."""
        return Weighing(x.weight)

    def reweigh(self, position: Position, moves: Sequence[Move]) -> Array:
        """New weights for all the minimiser's `moves`, this round's last."""
        return np.array([move.weight for move in moves])

    def recall(self, position: Position, memory: Any, x: Move, y: Move) -> Recalled:
        """The run as the players should now remember it. `memory` is None at first. By default, it
        is every round whose new weight is positive."""
        rounds = [*(memory or ()), (x, y)]
        weights = self.reweigh(position, [move for move, _ in rounds])
        kept = [
            (x._replace(weight=weight), y._replace(weight=weight))
            for (x, y), weight in zip(rounds, weights.tolist(), strict=True)
            if weight > 0
        ]
        return Recalled(kept, kept, float(weights[-1]))

    def mixtures(self, memory: Any) -> Mixtures:
        """Each side's remembered actions, with their shares of the weight."""
        total = sum(x.weight for x, _ in memory)
        return [(x.weight / total, x.action) for x, _ in memory], [
            (y.weight / total, y.action) for _, y in memory
        ]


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
class Last(WeightRule):
    """Each round takes all the weight, so the averages are the last actions."""

    def announce(self, number: int) -> tuple[float, float]:
        return 1.0, 0.0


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
