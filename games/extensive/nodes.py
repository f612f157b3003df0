"""What the rules of a game say about one history."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, NamedTuple


class Decision(NamedTuple):
    """`player`, 0 or 1, takes one of `actions`, and knows only `information_state`.

    That is any hashable value. It must tell apart all that the player has seen and done so far.
    """

    player: int
    information_state: Hashable
    actions: Iterable[Hashable]


class Chance(NamedTuple):
    """Nature draws one of `outcomes`: a mapping from each to its probability, or else a collection
    whose members are equally likely."""

    outcomes: Mapping[Any, float] | Iterable[Any]

    def weighted(self) -> list[tuple[Any, float]]:
        """The outcomes that can happen, each with its probability."""
        if not hasattr(self.outcomes, "items"):  # as a pandas Series has, too
            outcomes = list(self.outcomes)
            if not outcomes:
                raise ValueError("A Chance node has no outcomes.")
            return [(outcome, 1 / len(outcomes)) for outcome in outcomes]
        pairs = [(outcome, float(share)) for outcome, share in self.outcomes.items() if share != 0]
        shares = [share for _, share in pairs]
        if not (abs(sum(shares) - 1) <= 1e-6 and min(shares) > 0):
            raise ValueError(
                "The probabilities of a Chance node must be at least 0 and sum to 1, but they sum"
                f" to {sum(shares):.6g}, and the least is {min(shares, default=0):.6g}."
            )
        return pairs


class Rules(NamedTuple):
    """A game as its first state, what happens at a state, and the state after a move."""

    root: Any
    node: Callable[[Any], Any]
    """A `Decision`, a `Chance`, or the payoffs."""
    child: Callable[[Any, Any], Any]
    history: Callable[[Any], Any]
    """The moves that led to a state, for messages."""
