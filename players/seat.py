"""A player in mid-run, alone on a stream or as one side of a game."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any

import numpy as np
from attrs import frozen

from oracles import Action, Objective, PairingError
from players.base import Move, Player, Turn
from players.ledger import Ledger


class Seat:
    """Holds a player's state, its last action and its ledger, for use one round at a time.

    >>> from oracles import Linear, Simplex
    >>> from players import Hedge
    >>> seat = Seat(Hedge(Simplex(2)))
    >>> seat.play()
    array([0.5, 0.5])
    >>> seat.observe(Linear(np.array([1.0, 0.0])))
    >>> seat.regret()
    0.5
    """

    __slots__ = ("action", "ledger", "player", "rng", "state")

    def __init__(self, player: Player, random_state: Any = None, track_regret: bool = True) -> None:
        self.player = player
        self.rng = np.random.default_rng(random_state)
        self.state = player.start()
        self.action: Any = None
        self.ledger = Ledger(player.oracle.size, track_regret)

    def play(self, current: Objective | None = None, weight: float = 1.0) -> Action:
        """Choose this round's action. A player that looks ahead needs the `current` objective."""
        if current is None and self.player.looks_ahead:
            raise PairingError(f"{type(self.player).__name__} must see the objective to play.")
        self.action = self.player.play(self.state, Turn(weight, current, self.action, self.rng))
        return self.action

    def observe(self, objective: Objective, weight: float = 1.0) -> None:
        """Close the round: the player learns its objective, and the ledger records it."""
        self.state = self.player.observe(self.state, self.action, objective, weight)
        self.ledger.record(self.action, objective, weight)

    def discount(self, factor: float) -> None:
        """Multiply the weight of all earlier rounds by `factor`."""
        self.state = self.player.discount(self.state, factor)
        self.ledger.discount(factor)

    def restart(self, anchor: Action | None = None) -> None:
        """Forget all rounds, and begin again from `anchor`."""
        self.state = self.player.start(anchor)
        self.ledger = Ledger(self.ledger.size, self.ledger.tracks_regret)

    def regret(self) -> float:
        """Σ wₜ·ℓₜ(xₜ) − minₓ Σ wₜ·ℓₜ(x) so far. Asking does not disturb the player's draws."""
        return self.ledger.regret(self.player.oracle, self.action, np.random.default_rng(0))


@frozen(eq=False)
class OnlineResult:
    """Every move of a player on a stream, its total regret, and its stated bound on that."""

    moves: list[Move]
    regret: float
    bound: float | None


def play_online(
    player: Player,
    objectives: Iterable[Objective],
    weights: Iterable[float] | None = None,
    random_state: Any = None,
) -> OnlineResult:
    """Play against a given stream of objectives, with equal `weights` by default.

    For an endless stream, or one that reacts to the player, use a `Seat`.

    >>> from oracles import Linear, Simplex
    >>> from players import Hedge
    >>> losses = np.random.default_rng(0).random((100, 3))
    >>> result = play_online(Hedge(Simplex(3)), map(Linear, losses))
    >>> result.regret <= result.bound
    True
    """
    seat, moves = Seat(player, random_state), []
    paced = repeat(1.0) if weights is None else weights
    for objective, weight in zip(objectives, paced, strict=weights is not None):
        if not weight >= 0:
            raise ValueError(f"A round's weight must be at least 0, but is {weight}.")
        action = seat.play(objective if player.looks_ahead else None, weight)
        seat.observe(objective, weight)
        moves.append(Move(action, objective, weight))
    if not moves:
        raise ValueError("The stream of objectives is empty.")
    return OnlineResult(moves, seat.regret(), player.regret_bound(moves))
