"""Counterfactual regret minimisation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from attrs import field, frozen

from oracles import Action, Array, Linear, Objective, PairingError, Simplex, Treeplex
from oracles.actions import Annotated
from players.base import Player, Turn
from players.matching import RegretMatchingPlus
from players.move import Move
from players.team import Team


@frozen(eq=False)
class Plan(Annotated):
    """A point of a `Treeplex`, with the policy behind it, which it hides where it has no mass."""

    policy: Array


@frozen(eq=False)
class CounterfactualRegret(Player):
    """Plays a `Treeplex` with one `local` player at each decision, such as `RegretMatching` for
    CFR or `RegretMatchingPlus` for CFR+. `local` is a class, or any function from a set to a
    player.

    An action's counterfactual loss is its own, plus what the current policy loses after it. If Rⱼ
    is the regret of decision j on those losses, the regret against a plan x is at most
    Σⱼ x[parent of j]·Rⱼ (Zinkevich, Johanson, Bowling and Piccione).

    A `separable` local player moves at every decision in one pass. Any other takes a call for each.

    >>> from players import RegretMatching, play_online
    >>> player = CounterfactualRegret(Treeplex([2, 2], [-1, 0]), RegretMatching)
    >>> play_online(player, [Linear(np.array([1.0, 0.0, 0.0, -3.0]))] * 2).moves[1].action.values
    array([1., 0., 0., 1.])
    """

    oracle: Treeplex
    local: Callable[[Any], Player] = RegretMatchingPlus
    _decisions: Player = field(init=False, repr=False)

    @_decisions.default
    def _seat_the_decisions(self) -> Player:
        if not isinstance(self.oracle, Treeplex):
            raise PairingError(
                f"CounterfactualRegret plays on a Treeplex, not on {type(self.oracle).__name__}."
            )
        if not callable(self.local):
            raise PairingError("local must make a player from a set, as the class Hedge does.")
        sizes = self.oracle.sizes
        one = self.local(Simplex(int(sizes.max())))
        if one.looks_ahead or one.feedback.partial:
            raise PairingError(
                f"{type(one).__name__} cannot sit at a decision, whose losses are all shown, and"
                " only once every decision has moved."
            )
        if one.separable:
            return self.local(self.oracle.policies)
        return Team(*(self.local(Simplex(size)) for size in sizes.tolist()))

    @property
    def randomized(self) -> bool:  # type: ignore[override]
        return self._decisions.randomized

    @property
    def probes(self) -> bool:  # type: ignore[override]
        return self._decisions.probes

    def _policy(self, action: Action) -> Array:
        if type(action) is Plan:
            return action.policy
        return self.oracle.normalized(np.asarray(action))

    def start(self, anchor: Action | None = None) -> Any:
        return self._decisions.start(None if anchor is None else self._policy(anchor))

    def _turn(self, turn: Turn) -> Turn:
        previous = None if turn.previous is None else self._policy(turn.previous)
        return Turn(turn.weight, None, previous, turn.rng)

    def prepare(self, state: Any, turn: Turn) -> Any:
        return self._decisions.prepare(state, self._turn(turn))

    def play(self, state: Any, turn: Turn) -> Plan:
        policy = np.asarray(self._decisions.play(state, self._turn(turn)))
        return Plan(self.oracle.plan(policy), policy)

    def _seen(self, action: Any, objective: Objective) -> tuple[Array, Linear]:
        policy, x = self._policy(action), action.values if type(action) is Plan else action
        return policy, Linear(self.oracle.counterfactual(objective.gradient(x), policy))

    def observe(self, state: Any, action: Action, objective: Objective, weight: float) -> Any:
        return self._decisions.observe(state, *self._seen(action, objective), weight)

    def discount(self, state: Any, factor: float) -> Any:
        return self._decisions.discount(state, factor)

    def regret_bound(self, moves: Sequence[Move]) -> float | None:
        tree = self.oracle
        team = Team(*(self.local(Simplex(size)) for size in tree.sizes.tolist()))
        bounds = team.member_bounds(
            [Move(*self._seen(m.action, m.objective), m.weight) for m in moves]
        )
        if None in bounds:
            return None
        # A plan spreads the mass of a decision's parent over its actions.
        charges = np.repeat(np.array(bounds, dtype=float), tree.sizes)
        return float(charges @ tree.minimize(Linear(-charges)))
