"""The restarts that tune a pair of Halpern players, after PDLP's."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from attrs import field, frozen

from games.position import Position
from games.restarts import Anchors, Epoch, Restart
from oracles import Array
from players.halpern import Anchored, Paced

CHECK_EVERY = 32  # rounds of a bilinear game, since a check costs several
_SUFFICIENT, _LONGEST = 0.2, 0.36
"""PDLP's: an epoch ends when its residual has fallen to the first share, or when it holds the
second share of all the rounds."""
_SHORTEST = 8  # rounds, before which the distances travelled say little
_MOST_CHANGE = 100.0  # in the ratio of those distances, as one side may not have moved
_EXTREME = 1e40  # where an infeasible or a kinked problem would run on to an overflow
_LEASH = 10.0  # how far a curved problem's balance may stray from the ratio of the sides' sizes
_STALE = 8.0  # an epoch ends if some step could be this many times longer


class Units(NamedTuple):
    """Strengths at which the sides' coupling is stable, and the minimiser's own curvature."""

    x: Array
    y: Array
    curvature: Array | float = 0.0


class Tuning(NamedTuple):
    """`balance` multiplies the minimiser's strengths and divides the maximiser's. `caution`
    multiplies both."""

    units: Units
    balance: float = 1.0
    caution: float = 1.0

    @property
    def strengths(self) -> tuple[Array, Array]:
        """The minimiser's and the maximiser's."""
        x, y, curvature = self.units
        return self.caution * (self.balance * x + curvature), self.caution * y / self.balance


@frozen(eq=False)
class Rebalancing(Restart):
    """Restarts from the last actions, and gives the longer steps to the side that moved farther.

    A loss that is not bilinear has `units_at(x, y, the minimiser's strengths)`, and should be
    checked every round. A step that its gradients show to be unstable is then taken back.
    """

    first: Tuning = field(kw_only=True, repr=False)
    units_at: Callable[[Array, Array, Array], Units] | None = field(
        default=None, kw_only=True, repr=False
    )

    def anchors(self, position: Position, epoch: Epoch) -> Anchors | None:
        sides: list[Anchored] = [position.minimizer.state, position.maximizer.state]
        if epoch.rounds < 2:
            return None
        tuning = sides[0].anchor.tuning or self.first
        if self.units_at is not None and not (stretch := _stretch(sides)) <= 1:
            # After an overflow, nothing says how much too long the step was.
            caution = tuning.caution * (1.5 * stretch if stretch < 10 else 15.0)
            return _anchors(sides, -2, tuning._replace(caution=min(caution, _EXTREME)))
        now = math.hypot(*(side.change for side in sides))
        first = math.hypot(*(side.first_change for side in sides))
        is_due = now <= _SUFFICIENT * first or epoch.rounds >= _LONGEST * epoch.total
        if epoch.rounds < _SHORTEST or not (is_due or epoch.rounds.bit_count() == 1):
            return None
        (units, balance, caution), (x, y) = tuning, (side.points[-1] for side in sides)
        if self.units_at is not None:
            units = self.units_at(x, y, sides[0].anchor.strengths)
        pairs = zip(Tuning(units, balance).strengths, tuning.strengths, strict=True)
        if not (is_due or any(np.any(_STALE * fresh < own) for fresh, own in pairs)):
            return None
        if is_due:
            moved = _ratio(units, x - sides[0].anchor.values, y - sides[1].anchor.values) or balance
            balance *= float(np.clip(moved / balance, 1 / _MOST_CHANGE, _MOST_CHANGE)) ** 0.5
        # A curved problem has many short epochs, in which the side with the longer steps moves
        # farther for that reason alone. So the balance is tied to the sides' sizes.
        if self.units_at is not None and x.any() and y.any() and (sizes := _ratio(units, x, y)):
            balance = min(max(balance, sizes / _LEASH), sizes * _LEASH)
        balance = min(max(balance, self.first.balance / _EXTREME), self.first.balance * _EXTREME)
        # Caution fades quickly, since a step that proves too long costs only two rounds.
        return _anchors(sides, -1, Tuning(units, balance, caution**0.5))


def _ratio(units: Units, x: Array, y: Array) -> float | None:
    """y's length over x's, or None if both are zero."""
    below, above = float(units.x @ x**2) ** 0.5, float(units.y @ y**2) ** 0.5
    return (above + 1e-50 * below) / (below + 1e-50 * above) if above or below else None


def _anchors(sides: Sequence[Anchored], which: int, tuning: Tuning) -> Anchors:
    x, y = (
        Paced(s.points[which], own, tuning) for s, own in zip(sides, tuning.strengths, strict=True)
    )
    return Anchors(x, y, "the last actions")


def _stretch(sides: Sequence[Anchored]) -> float:
    """The Lipschitz constant of the gradients along the last step, in the strengths' units."""
    step = sum(s.anchor.strengths @ (s.points[1] - s.points[0]) ** 2 for s in sides) ** 0.5
    size = sum(s.anchor.strengths @ s.points[0] ** 2 for s in sides) ** 0.5
    change = (
        sum(np.sum((s.slopes[1] - s.slopes[0]) ** 2 / s.anchor.strengths) for s in sides) ** 0.5
    )
    # A step that is as small as rounding shows nothing.
    return change / (step + 1e-12 * size) if step else 0.0
