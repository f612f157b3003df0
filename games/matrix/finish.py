"""The double oracle that ends a dense matrix game once its supports have nearly settled."""

from __future__ import annotations

from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from games.game import ZeroSumGame
from games.matrix.subgame import solve_table
from games.position import Position
from games.responses.double_oracle import DoubleOracle, Subgame
from games.restarts import Anchors, Epoch, Restart
from games.weights import Mixtures
from oracles import Array, Simplex
from players import FollowTheLeader, Move

SMALL = 25_000  # up to this many entries, finding the supports costs more than it saves
_MOST_WIDENINGS = 100  # the supports grow by an eighth or more in each


@frozen(eq=False)
class Supports(Subgame):
    """The chosen `rows` and `columns` of a matrix game, with strategies x and y over all of them.
    Many responses join at once. `tol` is relative to `spread`."""

    matrix: Array
    spread: float
    tol: float
    rows: Array
    columns: Array
    x: Array
    y: Array
    source: str = ""
    """How x and y were found, or nothing while they are guesses."""

    def widened(self, x: Move, y: Move) -> Supports:
        if not self.source:
            return self.solved()
        rows, columns = (
            _widened(self.rows, self.matrix @ self.y),
            _widened(self.columns, -self.x @ self.matrix),
        )
        if rows is self.rows and columns is self.columns:
            return self
        return evolve(self, rows=rows, columns=columns).solved()

    def solved(self) -> Supports:
        """With the equilibrium among the chosen strategies."""
        matrix, rows, columns = self.matrix, self.rows, self.columns
        if rows.mean() * columns.mean() > 0.6:  # a second try would cost more than this saves
            rows, columns = rows | True, columns | True
        # Small games cost little, so they get more digits than were asked for.
        target = min(1e-10, self.tol / 2) if matrix.size <= SMALL else self.tol / 2
        part = matrix.compress(rows, 0).compress(columns, 1) / self.spread
        u, v, solver = solve_table(part, self.x[rows], self.y[columns], target, self.tol)
        x, y = np.zeros(len(rows)), np.zeros(len(columns))
        x[rows], y[columns] = u, v
        source = f"{solver} of a {len(u)}×{len(v)} subgame"
        return Supports(matrix, self.spread, self.tol, rows, columns, x, y, source)

    def averages(self) -> tuple[Array, Array]:
        return self.x, self.y

    def mixtures(self) -> Mixtures:
        first, second = (
            [(z[k], np.eye(1, len(z), k)[0]) for k in np.flatnonzero(z).tolist()]
            for z in self.averages()
        )
        return first, second


@frozen(eq=False)
class ExactFinish(Restart):
    """Restarts once, after about `patience` rounds, from a double oracle's solution, which begins
    on the likely supports. `tol` is relative to `spread`."""

    matrix: Array = field(repr=False, kw_only=True)
    spread: float = field(kw_only=True)
    tol: float = field(kw_only=True)
    patience: int = field(kw_only=True)

    def anchors(self, position: Position, epoch: Epoch) -> Anchors | None:
        matrix, tol = self.matrix, self.tol
        # The gap falls as 1/T², so dynamics that are this close will arrive sooner by themselves.
        close = epoch.gap / self.spread * epoch.rounds**2 < tol * (3 * self.patience) ** 2
        if epoch.number or epoch.rounds < self.patience or (close and self.patience > 1):
            return None
        x, y = position.x, position.y
        if self.patience == 1:
            found: Any = Supports(matrix, self.spread, tol, x >= 0, y >= 0, x, y).solved()
        else:
            start = Supports(
                matrix, self.spread, tol, _likely(x, matrix @ y), _likely(y, -(x @ matrix)), x, y
            )
            leaders = FollowTheLeader(Simplex(len(x))), FollowTheLeader(Simplex(len(y)))
            game = ZeroSumGame(
                position.loss, *leaders, weights=DoubleOracle(start), track_regret=False
            )
            found = game.play(_MOST_WIDENINGS, tol * self.spread, check_every=1).held().memory
        return Anchors(found.x, found.y, found.source)


def _likely(strategy: Array, losses: Array) -> Array:
    """The strategies whose probability outweighs their excess loss, and the nearest misses."""
    excess = losses - losses.min()
    promise = strategy * len(strategy) - excess / (excess.mean() or 1.0)
    count = int(1.2 * np.count_nonzero(promise > -0.1)) + 20
    chosen = np.zeros(len(strategy), bool)
    chosen[np.argsort(-promise, kind="stable")[:count]] = True
    return chosen


def _widened(chosen: Array, losses: Array) -> Array:
    """With the best outsiders, if one beats every insider. Steady growth bounds the total cost."""
    outsiders = np.flatnonzero(~chosen)
    if not (beating := np.count_nonzero(losses[outsiders] < losses[chosen].min())):
        return chosen
    count, wider = min(2 * beating, chosen.sum()) + chosen.sum() // 8, chosen.copy()
    wider[outsiders[np.argsort(losses[outsiders], kind="stable")[:count]]] = True
    return wider
