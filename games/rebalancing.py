"""The restarts that tune a pair of Halpern players, after PDLP's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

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
_RELIEF = 0.7  # of the caution after each stable epoch, so that steps can grow again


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
        now = _dual_length(sides, [side.change for side in sides])
        first = _dual_length(sides, [side.first_change for side in sides])
        is_due = now <= _SUFFICIENT * first or epoch.rounds >= _LONGEST * epoch.total
        if epoch.rounds < _SHORTEST or not is_due:
            return None
        units, balance, caution = tuning
        x, y = (side.points[-1] for side in sides)
        moved_x = float(units.x @ (x - sides[0].anchor.values) ** 2) ** 0.5
        moved_y = float(units.y @ (y - sides[1].anchor.values) ** 2) ** 0.5
        if moved_x or moved_y:
            ratio = moved_y / moved_x / balance if moved_x else np.inf
            balance *= float(np.clip(ratio, 1 / _MOST_CHANGE, _MOST_CHANGE)) ** 0.5
        if self.units_at is not None:
            units = self.units_at(x, y, sides[0].anchor.strengths)
        balance = min(max(balance, self.first.balance / _EXTREME), self.first.balance * _EXTREME)
        return _anchors(sides, -1, Tuning(units, balance, max(_RELIEF * caution, 1.0)))


def _anchors(sides: Sequence[Anchored], which: int, tuning: Tuning) -> Anchors:
    x, y = (
        Paced(s.points[which], own, tuning) for s, own in zip(sides, tuning.strengths, strict=True)
    )
    return Anchors(x, y, "the last actions")


def _dual_length(sides: Sequence[Anchored], slopes: Sequence[Any]) -> float:
    pairs = zip(sides, slopes, strict=True)
    return float(sum(slope @ (slope / side.anchor.strengths) for side, slope in pairs)) ** 0.5


def _stretch(sides: Sequence[Anchored]) -> float:
    """The Lipschitz constant of the gradients along the last step, in the strengths' units."""
    step = sum(s.anchor.strengths @ (s.points[1] - s.points[0]) ** 2 for s in sides) ** 0.5
    size = sum(s.anchor.strengths @ s.points[0] ** 2 for s in sides) ** 0.5
    change = _dual_length(sides, [side.slopes[1] - side.slopes[0] for side in sides])
    # A step that is as small as rounding shows nothing.
    return change / (step + 1e-12 * size) if step else 0.0
