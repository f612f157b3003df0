"""The state of one run, and its bookkeeping between rounds."""

from __future__ import annotations

import copy
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from games.history import History
from games.loss import Bounds
from games.position import Position
from games.restarts import Anchors, Epoch
from games.result import Result, Round
from players import Move, Seat

if TYPE_CHECKING:
    from games.game import ZeroSumGame

_NO_BOUNDS = Bounds(math.nan, math.nan, math.nan)


class Run:
    """Everything that changes while a game is played."""

    def __init__(self, game: ZeroSumGame, random_state: Any) -> None:
        self.game = game
        rng = np.random.default_rng(random_state)
        self.minimizer = Seat(game.minimizer, rng, game.track_regret, game.feedbacks[0])
        self.maximizer = Seat(game.maximizer, rng, game.track_regret, game.feedbacks[1])
        self.position = Position(game.loss, self.minimizer, self.maximizer, rng)
        # Checks draw from a generator of their own, so their schedule never changes the play.
        self.check_rng = np.random.default_rng(rng.integers(2**63))
        self.rounds = self.epoch_start = self.restarts = 0
        self.next_check = 1
        self.bounds = _NO_BOUNDS
        self.error: float | None = None
        self.first_gap = math.inf
        self.anchors: Anchors | None = None
        self.restarted_from: str | None = None
        self.memory: Any = None
        self.history = History(np.zeros(0, int), np.zeros(0))

    def continued(self, game: ZeroSumGame) -> Run:
        """A copy to play on from, which shares the frozen parts."""
        parts = (self.game, self.game.loss, self.game.minimizer, self.game.maximizer)
        if game is not self.game:
            raise ValueError("The result comes from another game. Resume with result.run.game.")
        return copy.deepcopy(self, {id(part): part for part in parts})

    def round(self, weight: float, discount: float) -> Round:
        """The round just played."""
        return Round(self.rounds, self.minimizer.action, self.maximizer.action, weight, discount)

    def discount(self, factor: float) -> None:
        """Multiply the weight of all earlier rounds by `factor`."""
        if factor != 1:
            self.minimizer.discount(factor)
            self.maximizer.discount(factor)

    def restart(self, anchors: Anchors) -> None:
        """Begin a new epoch."""
        self.minimizer.restart(anchors.x)
        self.maximizer.restart(anchors.y)
        self.epoch_start, self.next_check = self.rounds, self.rounds + 1
        self.restarts += 1
        self.anchors, self.restarted_from, self.memory = None, anchors.source, None

    def replay(self, x: Move, y: Move) -> float:
        """Let the weight rule re-weight every round, and return the weight of this one."""
        self.memory, rounds, weight = self.game.weights.recall(self.position, self.memory, x, y)
        for side, seat in enumerate((self.minimizer, self.maximizer)):
            seat.restart()
            for moves in rounds:
                seat.action = moves[side].action
                seat.observe(moves[side].objective, moves[side].weight)
        return weight

    def check(self, tol: float | None, min_rounds: int, every: int | None) -> bool:
        """Measure the gap, plan the next check and any restart, and say whether to stop."""
        position = Position(self.game.loss, self.minimizer, self.maximizer, self.check_rng)
        bounds = self.game.loss.bounds(position)
        if bounds is None:
            self.next_check = 0
            return False
        self.bounds, self.error = bounds, self.game.loss.error(position)
        gap = bounds.gap if self.error is None else self.error
        if math.isnan(bounds.upper - bounds.lower):
            raise FloatingPointError(
                f"The play reached NaN by round {self.rounds}. Check that the loss is finite on"
                " both sets, and lower any fixed rate."
            )
        self.history = self.history.extended(self.rounds, gap)
        converged = tol is not None and gap <= tol and self.rounds >= min_rounds
        if self.rounds == self.next_check:
            self._plan_check(every)
            if math.isinf(self.first_gap):
                self.first_gap = gap
            if not converged:
                self._plan_restart(position, gap)
        return converged

    def _plan_check(self, every: int | None) -> None:
        played, restart = self.rounds - self.epoch_start, self.game.restart
        # Checks thin out as the run grows, at the price of up to an eighth more rounds.
        self.next_check += every - played % every if every else 1 + played // 8
        if restart is not None and restart.every and played < restart.every:
            self.next_check = min(self.next_check, self.epoch_start + restart.every)

    def _plan_restart(self, position: Position, gap: float) -> None:
        if self.game.restart is not None:
            epoch = Epoch(
                self.restarts, self.rounds - self.epoch_start, gap, self.first_gap, self.rounds
            )
            self.anchors = self.game.restart.anchors(position, epoch)
            self.first_gap = self.first_gap if self.anchors is None else gap

    def last_gap(self) -> float:
        """The gap of the last actions, or NaN if the loss has no bounds."""
        rng = np.random.default_rng(0)  # so that asking changes no later check
        loss = self.game.loss
        bounds = loss.bounds(Position(loss, self.minimizer, self.maximizer, rng, last=True))
        return math.nan if bounds is None else bounds.gap

    def result(self, tol: float | None) -> Result:
        """The report on the run so far."""
        total, bounds = self.position.total, self.bounds
        gap = math.nan if bounds is _NO_BOUNDS else bounds.gap
        exact = self.game.minimizer.oracle.exact and self.game.maximizer.oracle.exact
        x, y = self.minimizer.ledger.average(), self.maximizer.ledger.average()
        proven = exact and math.isfinite(gap)
        certified = proven and self.game.loss.transparent(x, y)
        return Result(
            x=x,
            y=y,
            value=bounds.value,
            lower=bounds.lower,
            upper=bounds.upper,
            gap=gap,
            certified=certified,
            assumes_convexity=proven and not certified,
            converged=tol is not None and bool((gap if self.error is None else self.error) <= tol),
            error=self.error,
            tol=tol,
            rounds=self.rounds,
            minimizer_regret=self.minimizer.regret() / (total or 1.0),
            maximizer_regret=self.maximizer.regret() / (total or 1.0),
            total_weight=total,
            restarted_from=self.restarted_from,
            history=self.history,
            run=self,
        )
