"""The contract of a strategy."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from attrs import define, evolve, field, frozen

from oracles import Action, Objective, Oracle, PairingError, Simplex, Simplices, UnboundedError
from players.feedback import Feedback, FullInformation
from players.move import Move
from players.theorems.comparators import BestAction
from players.theorems.record import Record
from players.theorems.theorem import Theorem

_UNCONDITIONAL = Theorem(weights=None)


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


@frozen(eq=False)
class Player(ABC):
    """A rule for choosing actions xₜ from `oracle`'s set against objectives ℓₜ with weights wₜ.

    Its regret is Σ wₜ·ℓₜ(xₜ) − minₓ Σ wₜ·ℓₜ(x). A player is frozen: all that it learns lives in a
    state of its own design, which it replaces and never modifies.

    >>> from oracles import Linear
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
    probes: ClassVar[bool] = False
    """Whether a game precedes each round by one of weight zero, from which the player takes a
    hint."""
    separable: ClassVar[bool] = False
    """Whether it plays on `Simplices` just as a copy of it would on each simplex. A subclass that
    changes how it moves must say so again."""

    def __init_subclass__(cls) -> None:
        own = vars(cls).keys()
        if "separable" not in own and own & {"start", "prepare", "play", "observe"}:
            cls.separable = False

    @oracle.validator
    def _check_oracle(self, _: object, oracle: object) -> None:
        if not isinstance(oracle, Oracle):
            raise PairingError(
                f"{type(self).__name__} needs an Oracle, such as Simplex(3) or Forest().on(X), but"
                f" got {type(oracle).__name__}."
            )

    @property
    def feedback(self) -> Feedback:
        """The feedback that it is made for, and gets by default."""
        return FullInformation()

    @property
    def theorem(self) -> Theorem:
        """Its guarantee. By default, that `regret_bound` holds for any losses and weights."""
        return _UNCONDITIONAL

    @abstractmethod
    def start(self, anchor: Action | None = None) -> Any:
        """The state before any round. After a restart, `anchor` is the action to start from."""

    def restarted(self, state: Any, anchor: Action) -> Any:
        """The state after a restart. A player may keep what it has learned of the losses' scale."""
        return self.start(anchor)

    def prepare(self, state: Any, turn: Turn) -> Any:
        """The state just before `play`. It can hold a draw, or advice, that `observe` will need."""
        return state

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
        """A proven bound on the regret over these moves, or None if the player states none.

        By default, what its `theorem` says of the best fixed action.
        """
        theorem = self.theorem
        if theorem.bound is None:
            return None
        try:
            return theorem.bound_on(self.oracle, BestAction().likely(self.oracle, Record.of(moves)))
        except UnboundedError:
            return None

    def stated_theorem(self, theorem: Theorem | None = None) -> Theorem:
        """This theorem, or else the player's, with `regret_bound` as its bound if it names none."""
        theorem = theorem or self.theorem
        if theorem.bound is not None:
            return theorem
        return evolve(theorem, bound=lambda run: self.regret_bound(run.moves))


@frozen(eq=False)
class SimplexPlayer(Player):
    """A player whose action is a distribution over arms, or experts."""

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.oracle, Simplex | Simplices if self.separable else Simplex):
            raise PairingError(
                f"{type(self).__name__} plays on a Simplex, not on {type(self.oracle).__name__}."
            )
