"""The double oracle method, as a weight rule for two leaders."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from attrs import evolve, field, frozen

from games.game import ZeroSumGame
from games.loss import Loss
from games.matrix.subgame import solve_table
from games.position import Position
from games.weights import Mixtures, Recalled, WeightRule
from oracles import Action, Array, Objective, Oracle
from players import FollowTheLeader, Move
from players.ledger import Ledger

_ACCURACY = 0.03
"""A subgame is solved to this share of the last gap. That is quicker than solving it exactly, and
an interior point makes for steadier responses than a vertex."""


class Subgame(ABC):
    """The actions that each side has found so far, and an equilibrium among them."""

    __slots__ = ()

    @abstractmethod
    def widened(self, x: Move, y: Move) -> Subgame:
        """With these responses to the last equilibrium, and solved again."""

    @abstractmethod
    def averages(self) -> tuple[Action, Action]:
        """The equilibrium, as a point of each side's set."""

    @abstractmethod
    def mixtures(self) -> Mixtures:
        """The equilibrium, as each side's pairs of a probability and an action."""


@frozen(eq=False)
class Pools(Subgame):
    """One response for each side in each round. `faced` is the minimiser's objective against each
    of the maximiser's, and `table` the loss of each pair."""

    xs: tuple[Action, ...] = ()
    ys: tuple[Action, ...] = ()
    faced: tuple[Objective, ...] = ()
    table: Array = field(factory=lambda: np.zeros((0, 0)))
    p: Array = field(factory=lambda: np.zeros(0))
    q: Array = field(factory=lambda: np.zeros(0))

    def widened(self, x: Move, y: Move) -> Pools:
        point, (m, n) = np.asarray(x.action), self.table.shape
        table = np.empty((m + 1, n + 1))
        table[:m, :n] = self.table
        table[m] = [each.value(point) for each in (*self.faced, x.objective)]
        table[:m, n] = [x.objective.value(np.asarray(each)) for each in self.xs]
        p, q = np.append(self.p, float(not m)), np.append(self.q, float(not n))
        gap, spread = (p @ table).max() - (table @ q).min(), np.ptp(table)
        found = Pools(
            (*self.xs, x.action), (*self.ys, y.action), (*self.faced, x.objective), table, p, q
        )
        if gap <= 1e-14 * spread:
            return self if m else found
        target = _ACCURACY * gap / spread
        p, q, _ = solve_table((table - p @ table @ q) / spread, p, q, target, 10 * target)
        return evolve(found, p=p, q=q)

    def averages(self) -> tuple[Action, Action]:
        return _average(self.p, self.xs), _average(self.q, self.ys)

    def mixtures(self) -> Mixtures:
        return _merged(self.p, self.xs), _merged(self.q, self.ys)


def _average(shares: Array, actions: tuple[Action, ...]) -> Action:
    ledger: Any = Ledger(np.asarray(actions[0]).size, tracks_regret=False)
    for at in np.flatnonzero(shares).tolist():
        ledger.record(actions[at], None, shares[at])
    return ledger.average()


def _merged(shares: Array, actions: tuple[Action, ...]) -> list[tuple[float, Action]]:
    """The likeliest first, and each only once."""
    found: dict[bytes, tuple[float, Action]] = {}
    for share, action in zip(shares.tolist(), actions, strict=True):
        if share:
            key = np.asarray(action).tobytes()
            found[key] = share + found.get(key, (0.0,))[0], action
    return sorted(found.values(), key=lambda pair: -pair[0])


@frozen(eq=False)
class DoubleOracle(WeightRule):
    """Weighs each side's actions so far by an equilibrium of the game among them.

    With `FollowTheLeader` on both sides, each round then adds a best response to that equilibrium
    (McMahan, Gordon and Blum). The result's `mixtures` holds the actions and their probabilities.
    Each round solves a game as large as the number of rounds, so it suits small supports.
    """

    start: Subgame = field(factory=Pools, repr=False)
    remembers: ClassVar[bool] = True

    def recall(self, position: Position, memory: Subgame | None, x: Move, y: Move) -> Recalled:
        subgame, loss = (memory or self.start).widened(x, y), position.loss
        own, other = subgame.averages()
        both = (
            Move(own, loss.minimizer_objective(other), 1.0),
            Move(other, loss.maximizer_objective(own), 1.0),
        )
        return Recalled(subgame, [both], 1.0)

    def mixtures(self, memory: Subgame) -> Mixtures:
        return memory.mixtures()


def double_oracle(loss: Loss, x_set: Oracle, y_set: Oracle) -> ZeroSumGame:
    """Two leaders under `DoubleOracle` weights. The sets need only their best responses.

    >>> from games import BilinearLoss
    >>> from oracles import Permutations
    >>> game = double_oracle(BilinearLoss(np.eye(9)), Permutations(3), Permutations(3))
    >>> round(game.play(tol=1e-9).value, 6)
    1.0
    """
    return ZeroSumGame(loss, FollowTheLeader(x_set), FollowTheLeader(y_set), weights=DoubleOracle())
