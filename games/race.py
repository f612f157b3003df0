"""Dynamics against an exact solver, when neither's time is known."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from time import perf_counter

from attrs import define, field, frozen

from games.position import Position
from games.restarts import Anchors, Epoch, Restart
from oracles import Array, SolverError

_LEAST_ROUNDS = 16  # before which the gap says little about its rate
_SHARE = 0.5  # of the time that the dynamics still need, or have had
_GROWTH = 4.0  # of each try's time over the last's, so that the lost tries cost little
_INSTANT, _INSTANT_LIMIT = 0.005, 0.1  # seconds: a solver this quick goes first, for so long


@define
class Clock:
    """When the dynamics began, the time lost to the solver since, and its next likely time."""

    likely: float
    start: float | None = None
    lost: float = 0.0


@frozen(eq=False)
class Race(Restart):
    """Gives `solve(seconds)` a try whenever the dynamics look set to take twice its likely time,
    and restarts from its answer if that meets `tol`. It serves one run of at most `rounds`.

    A try that runs out of time makes the next wait until it can have four times as long. So which
    side wins a close race depends on the machine. Between tries, any `inner` rule restarts.
    """

    solve: Callable[[float], tuple[Array, Array]] = field(kw_only=True, repr=False)
    clock: Clock = field(kw_only=True, repr=False)
    tol: float = field(kw_only=True)
    rounds: int = field(kw_only=True)
    head_start: float = field(default=1.0, kw_only=True)
    """The share of the solver's likely time that only the dynamics get."""
    inner: Restart | None = field(default=None, kw_only=True)

    def anchors(self, position: Position, epoch: Epoch) -> Anchors | None:
        if (seconds := self._allowance(epoch)) >= self.clock.likely:
            begun, self.clock.likely = perf_counter(), _GROWTH * seconds
            with suppress(SolverError):
                x, y = self.solve(seconds)
                if position.best_y(x)[0] - position.best_x(y)[0] <= self.tol:
                    return Anchors(x, y, "HiGHS's solution")
                self.clock.likely = float("inf")  # more time would give the same answer
            self.clock.lost += perf_counter() - begun
        return self.inner.anchors(position, epoch) if self.inner else None

    def _allowance(self, epoch: Epoch) -> float:
        clock = self.clock
        if clock.start is None:  # the first round may have compiled code
            clock.start = perf_counter()
            return _INSTANT_LIMIT if clock.likely < _INSTANT else 0.0
        played = perf_counter() - clock.start - clock.lost
        if epoch.total < _LEAST_ROUNDS or played < self.head_start * clock.likely:
            return 0.0
        # The gap seldom falls faster than 1/T², or slower than 1/T.
        growth = min((epoch.gap / (self.tol or 1e-300)) ** (2 / 3), self.rounds / epoch.total)
        return _SHARE * played * max(growth - 1, 1)
