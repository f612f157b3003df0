"""A game tree in sequence form."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from attrs import field, frozen

from games.bilinear import BilinearLoss
from games.extensive.nodes import Rules
from games.extensive.openspiel import openspiel_rules
from games.extensive.walk import Side, Walk
from games.game import ZeroSumGame
from games.loss import Bounds
from games.weights import Polynomial, WeightRule
from oracles import Action, Array, Treeplex
from players import CounterfactualRegret, Player, RegretMatchingPlus

Policy: TypeAlias = dict[Any, dict[Any, float]]
MAX_NODES = 20_000_000
_LINEAR = Polynomial(1)


@frozen(eq=False)
class ExtensiveGame:
    """A two-player zero-sum game with perfect recall, as minₓ max_y `loss` over two `sets`.

    Player 0 is the minimiser, so the loss is minus player 0's expected payoff.

    >>> from games import Chance, Decision, solve_extensive
    >>> def rules(history):
    ...     match history:
    ...         case (): return Chance([1, 3])
    ...         case (card,): return Decision(0, card, ["bet", "check"])
    ...         case (_, "bet"): return Decision(1, "faces a bet", ["call", "fold"])
    ...         case (*_, "fold"): return 1
    ...         case (card, *_, last): return (1 + (last == "call")) * (card - 2)
    >>> round(solve_extensive(ExtensiveGame.from_rules(rules)).policies[0][1]["bet"], 4)
    0.3333
    """

    loss: BilinearLoss = field(repr=False)
    sets: tuple[Treeplex, Treeplex] = field(repr=False)
    nodes: int
    _sides: tuple[Side, Side] = field(repr=False)
    _places: tuple[Array, Array] = field(repr=False)

    @classmethod
    def from_rules(
        cls, rules: Callable[[tuple[Any, ...]], Any], max_nodes: int = MAX_NODES
    ) -> ExtensiveGame:
        """`rules(history)` sees the tuple of all outcomes and actions so far. It returns a
        `Decision`, a `Chance`, or at the end player 0's payoff, or a pair with both players'."""
        return cls._walked(Rules((), rules, lambda past, move: (*past, move), tuple), max_nodes)

    @classmethod
    def from_openspiel(cls, game: Any, max_nodes: int = MAX_NODES) -> ExtensiveGame:
        """From a `pyspiel.Game` or its name, with its information-state strings and action numbers.
        For simultaneous moves the strings are those of `pyspiel.convert_to_turn_based(game)`."""
        return cls._walked(openspiel_rules(game), max_nodes)

    @classmethod
    def _walked(cls, rules: Rules, max_nodes: int) -> ExtensiveGame:
        walk = Walk(rules, max_nodes)
        sets, places = zip(*(side.arranged() for side in walk.sides), strict=True)
        return cls(BilinearLoss(-walk.payoffs(places)), sets, walk.nodes, walk.sides, places)

    def self_play(
        self,
        local: Callable[[Any], Player] = RegretMatchingPlus,
        weights: WeightRule = _LINEAR,
        *,
        alternate: bool = True,
        **options: Any,
    ) -> ZeroSumGame:
        """`CounterfactualRegret` on both sides, by default as CFR+. The `options` are those of
        `ZeroSumGame`."""
        first, second = (CounterfactualRegret(plans, local) for plans in self.sets)
        return ZeroSumGame(
            self.loss, first, second, weights=weights, alternate=alternate, **options
        )

    def policies(self, x: Action, y: Action) -> tuple[Policy, Policy]:
        """The probability `[player][state][action]` behind two plans. It is uniform at a
        state that the player's own plan never reaches."""
        return self._policy(0, x), self._policy(1, y)

    def _policy(self, player: int, plan: Action) -> Policy:
        shares: Any = self.sets[player].normalized(np.asarray(plan, dtype=float))
        shares = shares[self._places[player]].tolist()
        return {
            state: {action: shares[at] if len(places) > 1 else 1.0 for action, at in places.items()}
            for state, (_, places) in self._sides[player].decisions.items()
        }

    def evaluate(self, policies: Sequence[Mapping[Any, Mapping[Any, float]]]) -> Bounds:
        """Player 0's expected payoff under two policies, as `value`. It falls to `lower` if player
        1 best-responds, and rises to `upper` if player 0 does. `gap` is OpenSpiel's NashConv."""
        x, y = (self._plan(player, policies[player]) for player in (0, 1))
        first, second = self.loss.minimizer_objective(y), self.loss.maximizer_objective(x)
        lower = second.value(self.sets[1].minimize(second))
        return Bounds(lower, -first.value(self.sets[0].minimize(first)), -first.value(x))

    def _plan(self, player: int, policy: Mapping[Hashable, Mapping[Hashable, float]]) -> Array:
        shares = np.ones(self.sets[player].size)
        for state, (_, places) in self._sides[player].decisions.items():
            given = policy.get(state, {})
            own = [given.get(action, 0.0) for action in places]
            if not (abs(sum(own) - 1) <= 1e-6 and min(own) >= 0):
                raise ValueError(
                    f"At {state!r}, player {player}'s policy must give the actions {list(places)}"
                    f" probabilities that sum to 1, but it has {given}."
                )
            if len(places) > 1:
                shares[self._places[player][list(places.values())]] = own
        return self.sets[player].plan(shares)
