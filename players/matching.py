"""Players that choose each action in proportion to how much they regret not playing it."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import ClassVar

import numpy as np
from attrs import define, evolve, frozen

from oracles import Action, Array, Objective, Simplex, Simplices
from players.base import SimplexPlayer, Turn
from players.move import Move


@define(eq=False)
class Regrets:
    """The stored regrets, the non-negative scores that the next action follows, and a count."""

    stored: Array
    scores: Array
    rounds: int


@frozen(eq=False)
class RegretMatching(SimplexPlayer):
    """xₜ ∝ max(Σₛ₌₁..ₜ₋₁ wₛ·rₛ, 0) on a simplex, where rₛ = ⟨gₛ, xₛ⟩ − gₛ for the gradient gₛ.

    It has no step size, and its regret is at most √(Σ‖wₜ·rₜ‖₂²).

    >>> from oracles import Linear, Simplex
    >>> from players import play_online
    >>> losses = [Linear(np.array([0.0, 1.0, 5.0]))] * 2
    >>> play_online(RegretMatching(Simplex(3)), losses).moves[1].action.round(3)
    array([0.667, 0.333, 0.   ])
    """

    oracle: Simplex | Simplices
    separable: ClassVar[bool] = True

    def _instant(self, action: Action, objective: Objective) -> Array:
        x = np.asarray(action)
        return self.oracle.regrets(objective.gradient(x), x)

    def start(self, anchor: Action | None = None) -> Regrets:
        zeros = np.zeros(self.oracle.size)
        return Regrets(zeros, zeros if anchor is None else np.asarray(anchor), 0)

    def play(self, state: Regrets, turn: Turn) -> Action:
        return self.oracle.normalized(state.scores)

    def observe(
        self, state: Regrets, action: Action, objective: Objective, weight: float
    ) -> Regrets:
        stored = state.stored + weight * self._instant(action, objective)
        return Regrets(stored, np.maximum(stored, 0.0), state.rounds + 1)

    def discount(self, state: Regrets, factor: float) -> Regrets:
        return evolve(state, stored=factor * state.stored)

    def regret_bound(self, moves: Sequence[Move]) -> float | None:
        sizes = (m.weight * np.linalg.norm(self._instant(m.action, m.objective)) for m in moves)
        return self._root_of_simplices * math.hypot(*sizes)

    @property
    def _root_of_simplices(self) -> float:
        """The regrets of k simplices sum to at most √k times their Euclidean norm."""
        return len(self.oracle.sizes) ** 0.5 if isinstance(self.oracle, Simplices) else 1.0


@frozen(eq=False)
class RegretMatchingPlus(RegretMatching):
    """xₜ ∝ Qₜ₋₁, where Qₜ = max(Qₜ₋₁ + rₜ, 0): regret matching that forgets negative regrets.

    The round weights shape the average only, never Q. If they do not decrease, the regret is at
    most w_T·√(Σ‖rₜ‖₂²).
    """

    separable: ClassVar[bool] = True
    predictive: ClassVar[bool] = False

    def kept(self, number: int) -> tuple[float, float]:
        """The shares of the positive and of the negative regrets that outlive this round."""
        return 1.0, 0.0

    def observe(
        self, state: Regrets, action: Action, objective: Objective, weight: float
    ) -> Regrets:
        instant = self._instant(action, objective)
        stored = np.maximum(state.stored + instant, 0.0)
        scores = np.maximum(stored + instant, 0.0) if self.predictive else stored
        return Regrets(stored, scores, state.rounds + 1)

    def discount(self, state: Regrets, factor: float) -> Regrets:
        return state

    def regret_bound(self, moves: Sequence[Move]) -> float | None:
        # Sum the weighted regret by parts, with `above` and `below` bounding the stored regrets.
        bound = above = below = 0.0
        guess, root = np.zeros(self.oracle.size), self._root_of_simplices
        weights = pairwise([move.weight for move in moves] + [0.0])
        for number, (move, (weight, following)) in enumerate(zip(moves, weights, strict=True), 1):
            instant = self._instant(move.action, move.objective)
            above = math.hypot(above, root * np.linalg.norm(instant - guess))
            below += root**2 * np.abs(instant).max()
            positive, negative = self.kept(number)
            bound += above * max(weight - following * positive, 0)
            bound += below * max(following * negative - weight, 0)
            above, below, guess = above * positive, below * negative, self.predictive * instant
        return bound


@frozen(eq=False)
class PredictiveRegretMatchingPlus(RegretMatchingPlus):
    """xₜ ∝ max(Qₜ₋₁ + rₜ₋₁, 0): `RegretMatchingPlus`, guessing that the last regret will recur.

    Its bound has rₜ − rₜ₋₁ in place of rₜ. It does best alternating, with weights t².
    """

    predictive: ClassVar[bool] = True


@frozen(eq=False)
class DiscountedRegretMatching(RegretMatchingPlus):
    """Regret matching that, after round t, keeps only a share of its regrets.

    The share is tᵖ / (tᵖ + 1), with p = `positive` for positive regrets and p = `negative` for
    negative ones. The defaults are Brown and Sandholm's, who average with weights t².
    """

    positive: float = 1.5
    negative: float = 0.0
    separable: ClassVar[bool] = True

    def kept(self, number: int) -> tuple[float, float]:
        return 1 / (1 + number**-self.positive), 1 / (1 + number**-self.negative)

    def observe(
        self, state: Regrets, action: Action, objective: Objective, weight: float
    ) -> Regrets:
        stored = state.stored + self._instant(action, objective)
        stored *= np.where(stored > 0, *self.kept(state.rounds + 1))
        return Regrets(stored, np.maximum(stored, 0.0), state.rounds + 1)
