"""When to forget the rounds so far and begin again from a better point."""

from typing import Any, NamedTuple

from attrs import field, frozen
from attrs.validators import ge, gt, instance_of, lt, optional

from games.position import Position
from oracles import Action

_COUNT: Any = [instance_of(int), ge(1)]
_SHARE: Any = optional([gt(0), lt(1)])


class Epoch(NamedTuple):
    """The stretch of rounds since the last restart, at one of its gap checks."""

    number: int
    """How many restarts came before."""
    rounds: int
    gap: float
    first_gap: float
    """The gap at the last restart, or at the run's first check."""
    total: int
    """The rounds of the whole run."""


class Anchors(NamedTuple):
    """Where the players begin again, and how that point was found."""

    x: Action
    y: Action
    source: str


@frozen
class Restart:
    """Restarts from the averages once the gap has shrunk by `shrink`, or `every` so many rounds.

    Where the gap grows at least linearly with the distance from the solutions, as in matrix games,
    this turns a rate of 1/T into a linear one. A subclass may propose any feasible point.
    """

    shrink: float | None = field(default=0.25, validator=_SHARE)
    every: int | None = field(default=None, validator=optional(_COUNT))

    def anchors(self, position: Position, epoch: Epoch) -> Anchors | None:
        """The point to restart from, or None to play on."""
        shrunk = self.shrink is not None and epoch.gap < self.shrink * epoch.first_gap
        if not shrunk and not (self.every and epoch.rounds >= self.every):
            return None
        x, y = position.minimizer.ledger.average(), position.maximizer.ledger.average()
        return Anchors(x, y, "the averages")
