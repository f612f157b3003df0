"""The contract of a strategy."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from attrs import define, field, frozen

from oracles import Action, Array, Objective, Oracle, PairingError


@define(eq=False)
class Turn:
    """What a player knows as it moves, besides its own state."""

    weight: float
    """The weight announced for this round."""
    current: Objective | None
    """This round's objective if the player looks ahead, and otherwise None."""
    previous: Action | None
    """The player's last action."""
    rng: np.random.Generator


class Move(NamedTuple):
    """One finished round, as one player saw it."""

    action: Action
    objective: Objective
    weight: float

    def gradient(self) -> Array:
        """The objective's gradient at the action, without the weight."""
        return self.objective.gradient(np.asarray(self.action))


@frozen(eq=False)
class Player(ABC):
    """A rule for choosing actions xₜ from `oracle`'s set against objectives ℓₜ with weights wₜ.

    Its regret is Σ wₜ·ℓₜ(xₜ) − minₓ Σ wₜ·ℓₜ(x). A player is frozen: all that it learns lives in a
    state of its own design, which it replaces and never modifies.

    >>> from oracles import Linear, Simplex
    >>> class Copycat(Player):
    ...     "Best-responds to the last objective."
    ...     def start(self, anchor=None):
    ...         return self.oracle.center()
    ...     def play(self, state, turn):
    ...         return state
    ...     def observe(self, state, action, objective, weight):
    ...         return self.oracle.minimize(objective)
    >>> from players import play_online
    >>> play_online(Copycat(Simplex(2)), [Linear(np.array([1.0, 0.0]))] * 3).regret
    0.5
    """

    oracle: Oracle = field()
    looks_ahead: ClassVar[bool] = False
    """Whether it sees the round's objective before it plays, and so moves second."""
    randomized: ClassVar[bool] = False
    """Whether its regret bound holds only in expectation."""

    @oracle.validator
    def _check_oracle(self, _: object, oracle: object) -> None:
        if not isinstance(oracle, Oracle):
            raise PairingError(
                f"{type(self).__name__} needs an Oracle, such as Simplex(3) or Forest().on(X), but"
                f" got {type(oracle).__name__}."
            )

    @abstractmethod
    def start(self, anchor: Action | None = None) -> Any:
        """The state before any round. After a restart, `anchor` is the action to start from."""

    @abstractmethod
    def play(self, state: Any, turn: Turn) -> Action:
        """This round's action."""

    @abstractmethod
    def observe(self, state: Any, action: Action, objective: Objective, weight: float) -> Any:
        """The state after playing `action` against `objective` in a round of this weight."""

    def discount(self, state: Any, factor: float) -> Any:
        """The state with all that came before, any regulariser too, weighted by `factor`.

        This is how weights grow without overflow. Only some weight rules need it.
        """
        raise PairingError(
            f"This game's weight rule discounts earlier rounds, but {type(self).__name__} has no"
            " `discount` method. Add one, or use Uniform or Polynomial weights."
        )

    def regret_bound(self, moves: Sequence[Move]) -> float | None:
        """A proven bound on the regret over these moves, or None if the player states none."""
        return None
