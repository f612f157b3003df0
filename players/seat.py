"""A player in mid-run."""

from typing import Any

import numpy as np

from oracles import Action, Objective, PairingError
from players.base import Player, Turn
from players.feedback import Feedback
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

    __slots__ = ("action", "drawn", "feedback", "ledger", "player", "revealed", "rng", "state")

    def __init__(
        self,
        player: Player,
        random_state: Any = None,
        track_regret: bool = True,
        feedback: Feedback | None = None,
    ) -> None:
        self.player = player
        self.feedback = player.feedback if feedback is None else feedback
        if not isinstance(self.feedback, Feedback):
            raise TypeError(f"feedback must be an instance such as Bandit(), but is {feedback!r}.")
        if self.feedback.partial and (player.looks_ahead or player.probes):
            raise PairingError(
                f"{type(player).__name__} sees or probes an objective before it plays, which"
                f" {type(self.feedback).__name__} feedback does not allow."
            )
        self.rng = np.random.default_rng(random_state)
        self.state = player.start()
        self.action: Any = None
        self.drawn: Any = None
        self.revealed: Objective | None = None
        self.ledger = Ledger(player.oracle.size, track_regret)

    def play(self, current: Objective | None = None, weight: float = 1.0) -> Action:
        """Choose this round's action. A player that looks ahead needs the `current` objective."""
        if current is None and self.player.looks_ahead:
            raise PairingError(f"{type(self.player).__name__} must see the objective to play.")
        turn = Turn(weight, current, self.action, self.rng)
        self.state = self.player.prepare(self.state, turn)
        self.action = self.drawn = self.player.play(self.state, turn)
        if self.feedback.partial:
            self.drawn = self.feedback.draw(self.player.oracle, self.action, self.rng)
        return self.action

    def learn(self, objective: Objective, weight: float) -> None:
        """Show the player as much of the objective as its feedback reveals."""
        if self.feedback.partial:
            objective = self.revealed = self.feedback.reveal(
                self.player.oracle, objective, self.action, self.drawn, self.revealed
            )
        self.state = self.player.observe(self.state, self.action, objective, weight)

    def observe(self, objective: Objective, weight: float = 1.0) -> None:
        """Close the round: the player learns its objective, and the ledger records it."""
        self.learn(objective, weight)
        self.ledger.record(self.action, objective, weight)

    def discount(self, factor: float) -> None:
        """Multiply the weight of all earlier rounds by `factor`."""
        self.state = self.player.discount(self.state, factor)
        self.ledger.discount(factor)

    def restart(self, anchor: Action | None = None) -> None:
        """Forget all rounds, and begin again from `anchor`."""
        player = self.player
        self.state = player.start() if anchor is None else player.restarted(self.state, anchor)
        self.ledger = Ledger(self.ledger.size, self.ledger.tracks_regret)

    def regret(self) -> float:
        """Σ wₜ·ℓₜ(xₜ) − minₓ Σ wₜ·ℓₜ(x) so far. Asking does not disturb the player's draws."""
        return self.ledger.regret(self.player.oracle, self.action, np.random.default_rng(0))
