"""The two sides of the primal-dual hybrid gradient method, with Halpern's anchoring."""

from __future__ import annotations

from functools import cache
from typing import Any, ClassVar

import numpy as np
from attrs import define, field, frozen
from attrs.validators import ge, le

from oracles import Action, Array, Objective, Quadratic
from oracles.actions import Annotated, as_point
from players.base import Player, Turn


@cache
def _step() -> Any:
    from players.halpern_step import step  # which loads numba

    return step


@frozen(eq=False)
class Paced(Annotated):
    """An anchor that brings new `strengths`, and whatever its maker needs to set the next."""

    strengths: Array
    tuning: Any = None


@define(eq=False)
class Anchored:
    """A Halpern player's state. It plays the minimiser of ½Σ strengthᵢ·xᵢ² + ⟨pull, x⟩."""

    anchor: Paced
    rounds: int = 0
    first_pull: Any = None
    pull: Any = None
    change: float = 0.0
    """How far the last round would have moved the pull, with no anchoring or reflection."""
    first_change: float = 0.0
    points: tuple[Array, ...] = ()
    """The last two actions."""
    slopes: tuple[Array, ...] = ()


@frozen(eq=False)
class HalpernDescent(Player):
    """A projected gradient step with a rate of 1/`strengths` for each coordinate, which is
    overshot by the share `reflection` and then pulled back to the first point by 1/(t + 1).

    Against `HalpernResponse` on a bilinear loss, the pair is Lu and Yang's reflected Halpern
    iteration. If the matrix has a norm below one in the strengths' units, their *last* actions
    approach a solution as 1/T, so weigh them with `games.Last`. A curved loss allows a reflection
    of one half. Neither has a regret bound against other opponents. `games.primal_dual` sets all
    this up.

    >>> from games import BilinearLoss, Last, ZeroSumGame
    >>> from oracles import Box
    >>> sides = HalpernDescent(Box(1), 1.1, initial=[1]), HalpernResponse(Box(1), 1.1)
    >>> ZeroSumGame(BilinearLoss([[1]]), *sides, weights=Last()).play(1000).gap < 0.01
    True
    """

    strengths: Array = field(converter=as_point, repr=False)
    reflection: float = field(default=1.0, validator=[ge(0), le(1)], kw_only=True)
    initial: Any = field(default=None, kw_only=True, repr=False)

    @strengths.validator
    def _check_strengths(self, _: object, strengths: Array) -> None:
        if strengths.shape not in {(), (self.oracle.size,)} or not np.all(strengths > 0):
            raise ValueError(f"strengths must be a positive number, or {self.oracle.size} of them.")

    def start(self, anchor: Action | None = None) -> Anchored:
        if isinstance(anchor, Paced):
            return Anchored(anchor)
        if anchor is None and self.initial is not None:
            anchor = self.oracle.minimize(Quadratic.around(self.initial))
        first = np.asarray(self.oracle.center() if anchor is None else anchor)
        return Anchored(Paced(first, self.strengths * np.ones(len(first))))

    def play(self, state: Anchored, turn: Turn) -> Action:
        if not state.rounds:
            return state.anchor.values
        pull = state.pull
        if turn.current is not None:
            pull = pull + 2 * turn.current.gradient(state.points[-1])
        return self.oracle.minimize(
            Quadratic(state.anchor.strengths, pull), turn.previous, turn.rng
        )

    def observe(
        self, state: Anchored, action: Action, objective: Objective, weight: float
    ) -> Anchored:
        x, anchor, rounds = np.asarray(action), state.anchor, state.rounds
        slope = objective.gradient(x)
        # The second mover adds twice the new slope as it plays, so it keeps minus the old one.
        wanted = (-slope if self.looks_ahead else slope) - anchor.strengths * x
        if not rounds:
            return Anchored(anchor, 1, wanted, wanted, 0.0, 0.0, (x,), (slope,))
        first, share = state.first_pull, rounds / (rounds + 1)
        pull, change = _step()(
            state.pull, first, wanted, anchor.strengths, 1.0 + self.reflection, share
        )
        first_change = change if rounds == 1 else state.first_change
        points, slopes = (state.points[-1], x), (state.slopes[-1], slope)
        return Anchored(anchor, rounds + 1, first, pull, change, first_change, points, slopes)

    def discount(self, state: Anchored, factor: float) -> Anchored:
        return state


@frozen(eq=False)
class HalpernResponse(HalpernDescent):
    """`HalpernDescent`'s partner, which moves second and steps along twice the new gradient less
    the old."""

    looks_ahead: ClassVar[bool] = True
