"""From the rules of a game to its sequence form, in one walk of the tree."""

from __future__ import annotations

import math
from array import array
from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from games.extensive.nodes import Chance, Decision, Rules
from oracles import Array, Treeplex

MAX_DEPTH = 2000
_PROBES = {1500: 30, 100_000: 1000}
"""After so many nodes, so many random paths estimate the size of the whole tree."""
_TRIMMED = 5


class Side:
    """One player's decisions, in the order met. Coordinate 0 is the empty sequence."""

    def __init__(self, player: int) -> None:
        self.player, self.size = player, 1
        self.decisions: dict[Hashable, tuple[int, dict[Hashable, int]]] = {}
        """For each information state, its parent and the coordinate of each action."""

    def coordinates(self, node: Decision, parent: int) -> dict[Hashable, int]:
        """Those of the node's actions, after the player's own sequence `parent`."""
        state, actions = node.information_state, list(node.actions)
        if (known := self.decisions.get(state)) is None:
            places = dict(zip(actions, range(self.size, self.size + len(actions)), strict=True))
            if not actions or len(places) < len(actions):
                raise ValueError(f"{self._at(state)} needs distinct actions, but has {actions}.")
            self.decisions[state], self.size = (parent, places), self.size + len(actions)
            return places
        if known[0] != parent:
            raise ValueError(
                f"The game has imperfect recall. {self._at(state)} is reached after different"
                " decisions of that player, so it must also hold what the player saw and did"
                " before."
            )
        if len(actions) != len(known[1]) or known[1].keys() != set(actions):
            raise ValueError(
                f"{self._at(state)} has the actions {list(known[1])} at one history, and {actions}"
                " at another."
            )
        return known[1]

    def _at(self, state: Hashable) -> str:
        return f"Player {self.player}'s information state {state!r}"

    def arranged(self) -> tuple[Treeplex, Array]:
        """The player's plans, and the place in them of each coordinate.

        A forced move shares its parent's place. The decisions go by depth and then by size, so
        that the compiled passes seldom mispredict where one ends.
        """
        same, depths, free = list(range(self.size)), [0] * self.size, []
        for parent, places in self.decisions.values():
            first, parent = next(iter(places.values())), same[parent]
            if len(places) == 1:
                same[first] = parent
            else:
                depths[first : first + len(places)] = [depths[parent] + 1] * len(places)
                free.append((depths[first], len(places), first, parent))
        _, sizes, firsts, parents = np.array([(0, 1, 0, 0), *sorted(free)]).T
        count, moved = sizes.sum(), np.zeros(self.size, np.int32)
        moved[np.arange(count) + (firsts - sizes.cumsum() + sizes).repeat(sizes)] = np.arange(count)
        return Treeplex(sizes, np.append(-1, moved[parents[1:]])), moved[same]


class Walk:
    """Visits every node, and keeps each side's decisions and the leaves' payoffs."""

    def __init__(self, rules: Rules, max_nodes: int) -> None:
        self.rules, self.max_nodes = rules, max_nodes
        self.sides, self.nodes = (Side(0), Side(1)), 0
        self._total: float | None = None
        self._rows, self._columns, self._entries = array("i"), array("i"), array("d")
        stack = [(rules.root, 0, 0, 1.0, 0)]
        while stack:
            state, *position = stack.pop()
            self.nodes += 1
            if self.nodes > max_nodes:
                raise self._too_large("more")
            if self.nodes in _PROBES:
                self._probe(_PROBES[self.nodes])
            try:
                stack += self._visit(state, *position)
            except Exception as error:
                error.add_note(f"The history was {rules.history(state)!r:.300}.")
                raise

    def _visit(self, state: Any, row: Any, column: Any, chance: float, depth: Any) -> list[Any]:
        """The children, last first, each with both sides' sequences and nature's probability."""
        node, child, depth = self.rules.node(state), self.rules.child, depth + 1
        if depth > MAX_DEPTH:
            raise ValueError(f"The game has a history of over {MAX_DEPTH:,} moves. Does it end?")
        if isinstance(node, Chance):
            outcomes = reversed(node.weighted())
            return [(child(state, move), row, column, chance * p, depth) for move, p in outcomes]
        if not isinstance(node, Decision):
            if payoff := self._payoff(node):
                self._rows.append(row)
                self._columns.append(column)
                self._entries.append(chance * payoff)
            return []
        if node.player == 0:
            moves = reversed(self.sides[0].coordinates(node, row).items())
            return [(child(state, move), at, column, chance, depth) for move, at in moves]
        if node.player == 1:
            moves = reversed(self.sides[1].coordinates(node, column).items())
            return [(child(state, move), row, at, chance, depth) for move, at in moves]
        raise ValueError(f"The players are 0 and 1, but a Decision names {node.player!r}.")

    def _payoff(self, node: Any) -> float:
        """Player 0's. The two may sum to any constant."""
        node = node.tolist() if isinstance(node, np.ndarray | np.generic) else node
        if isinstance(node, list | tuple) and len(node) == 2:
            own, other = float(node[0]), float(node[1])
            self._total = own + other if self._total is None else self._total
            if not abs(own + other - self._total) <= 1e-7 * (
                abs(own) + abs(other) + abs(self._total)
            ):
                raise ValueError(
                    f"The game is not zero-sum: its payoffs sum to {self._total:.9g} at one end,"
                    f" and to {own + other:.9g} at another."
                )
        elif isinstance(node, Real):
            own = float(node)
        else:
            raise TypeError(
                "The rules must give a Decision, a Chance, player 0's payoff or both players',"
                f" but gave {node!r:.100}."
            )
        if not math.isfinite(own):
            raise ValueError(f"A payoff is {own}.")
        return own

    def _probe(self, count: int) -> None:
        """Refuse a huge game at once, by Knuth's estimate from random paths. Dropping the largest
        few makes the estimate err low."""
        rng = np.random.default_rng(0)
        sizes = sorted(self._path_estimate(rng) for _ in range(count))
        if (size := sum(sizes[:-_TRIMMED]) / count) > 1.5 * self.max_nodes:
            raise self._too_large(f"about {size:.0e} or more")

    def _path_estimate(self, rng: np.random.Generator) -> float:
        state, width, size = self.rules.root, 1.0, 1.0
        while size < 1e30:
            node = self.rules.node(state)
            if isinstance(node, Chance):
                moves = [move for move, _ in node.weighted()]
            else:
                moves = list(node.actions) if isinstance(node, Decision) else []
            if not moves or size > MAX_DEPTH * width * 10:
                break
            width *= len(moves)
            state, size = (
                self.rules.child(state, moves[int(rng.random() * len(moves))]),
                size + width,
            )
        return size

    def _too_large(self, size: str) -> ValueError:
        return ValueError(
            f"The limit is {self.max_nodes:,} nodes, and the game has {size}. Use a smaller or an"
            " abstracted game, or raise max_nodes."
        )

    def payoffs(self, places: Sequence[Array]) -> Any:
        """Player 0's expected payoff is xᵀ·payoffs·y, if the coordinates have these places."""
        from scipy.sparse import csr_array

        at = places[0][np.asarray(self._rows)], places[1][np.asarray(self._columns)]
        matrix = csr_array((np.array(self._entries), at), [int(own.max()) + 1 for own in places])
        matrix.eliminate_zeros()
        return matrix
