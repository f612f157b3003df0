"""One player for each block of an action."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from attrs import frozen

from oracles import Action, Objective, PairingError, Product
from players.base import Player, Turn
from players.move import Move
from saddleplay.slices import spans


@frozen(eq=False, init=False)
class Team(Player):
    """Its members play their blocks of a `Product` independently, so their regrets add.

    The objectives must be linear or diagonal quadratic. The team looks ahead if any member does.

    >>> import numpy as np
    >>> from oracles import Box, Linear, Simplex
    >>> from players import BestResponse, Hedge, play_online
    >>> team = Team(Hedge(Simplex(2)), BestResponse(Box(1)))
    >>> play_online(team, [Linear(np.array([1.0, 0.0, 1.0]))]).moves[0].action
    array([ 0.5,  0.5, -1. ])
    """

    members: tuple[Player, ...]

    def __init__(self, *members: Player) -> None:
        if any(member.feedback.partial for member in members):
            raise PairingError(
                "A Team cannot hold a bandit, as each block needs its own objective."
            )
        self.__attrs_init__(Product(*(member.oracle for member in members)), members)

    @property
    def looks_ahead(self) -> bool:  # type: ignore[override]
        return any(member.looks_ahead for member in self.members)

    @property
    def randomized(self) -> bool:  # type: ignore[override]
        return any(member.randomized for member in self.members)

    def _actions(self, action: Action | None) -> Sequence[Any]:
        product: Any = self.oracle
        return [None] * len(self.members) if action is None else product.split(action)

    def _objectives(self, objective: Objective | None) -> Sequence[Any]:
        places = spans(member.oracle.size for member in self.members)
        return [objective and self.oracle.separable(objective)[place] for place in places]

    def start(self, anchor: Action | None = None) -> list[Any]:
        return [m.start(own) for m, own in zip(self.members, self._actions(anchor), strict=True)]

    def restarted(self, state: list[Any], anchor: Action) -> list[Any]:
        parts = zip(self.members, state, self._actions(anchor), strict=True)
        return [member.restarted(own, first) for member, own, first in parts]

    @property
    def probes(self) -> bool:  # type: ignore[override]
        return any(member.probes for member in self.members)

    def _turns(self, turn: Turn) -> Iterator[Turn]:
        seen = self._objectives(turn.current), self._actions(turn.previous)
        for member, current, last in zip(self.members, *seen, strict=True):
            yield Turn(turn.weight, current if member.looks_ahead else None, last, turn.rng)

    def prepare(self, state: list[Any], turn: Turn) -> list[Any]:
        parts = zip(self.members, state, self._turns(turn), strict=True)
        return [member.prepare(own, its) for member, own, its in parts]

    def play(self, state: list[Any], turn: Turn) -> Action:
        parts = zip(self.members, state, self._turns(turn), strict=True)
        return Product.join([member.play(own, its) for member, own, its in parts])

    def observe(
        self, state: list[Any], action: Action, objective: Objective, weight: float
    ) -> list[Any]:
        parts = zip(
            self.members, state, self._actions(action), self._objectives(objective), strict=True
        )
        return [member.observe(own, played, faced, weight) for member, own, played, faced in parts]

    def discount(self, state: list[Any], factor: float) -> list[Any]:
        return [m.discount(own, factor) for m, own in zip(self.members, state, strict=True)]

    def member_bounds(self, moves: Sequence[Move]) -> list[float | None]:
        """Each member's bound on its own block."""
        split = [(self._actions(m.action), self._objectives(m.objective), m.weight) for m in moves]
        bounds = []
        for k, member in enumerate(self.members):
            own = [Move(played[k], faced[k], weight) for played, faced, weight in split]
            bounds.append(member.regret_bound(own) if member.theorem.admits(own) else None)
        return bounds

    def regret_bound(self, moves: Sequence[Move]) -> float | None:
        bounds = self.member_bounds(moves)
        return None if None in bounds else sum(filter(None, bounds))
