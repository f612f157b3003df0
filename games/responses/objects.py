"""Games whose actions are any Python objects, each of which gets a coordinate once it is found."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from attrs import define, evolve, field, frozen

from games.loss import Loss
from games.responses.double_oracle import double_oracle
from games.result import Result
from oracles import Action, Array, Objective, Oracle, SolverError

Mixed = list[tuple[float, Any]]
_SLACK = 1e-4  # of the known actions' range, by which a solver's tolerance may leave a response


@frozen(eq=False)
class Found(Oracle):
    """The mixtures of the `actions` that `respond` has returned, with room for `size` of them."""

    name: str
    respond: Callable[[Mixed], Any]
    actions: list[Any]
    size: int = field()
    exact: bool = field()
    trailed: list[bool] = field(factory=list)
    """Whether a known action beat each response, leaving out the calls at which all were equal."""

    def center(self) -> Array:
        return np.eye(1, self.size)[0]

    def minimize(self, objective: Any, previous: Action | None = None, rng: Any = None) -> Array:
        response = self.respond(objective.other.mixed(objective.shares))
        self.actions.append(response)
        losses = objective.gradient(np.ones(len(self.actions)))
        best, rounding = int(losses.argmin()), 1e-9 * objective.size
        if np.ptp(losses) > rounding:
            self.trailed.append(losses[-1] - losses[best] > _SLACK * np.ptp(losses) + rounding)
            if self.exact and self.trailed[-1]:
                raise self.fault(
                    f"returned {response!r:.200}, but {self.actions[best]!r:.200} does better"
                )
        # Among equals the first stands, so that a repeat is listed only once.
        return np.eye(1, self.size, best)[0]

    def fault(self, what: str) -> SolverError:
        """The error for responses that are not best."""
        return SolverError(
            f"{self.name} {what}. best_x must minimise the expected loss, and best_y must maximise"
            f" it."
        )

    def mixed(self, shares: Array) -> Mixed:
        """The pairs of a probability and an action, the likeliest first."""
        places = sorted(np.flatnonzero(shares).tolist(), key=lambda at: -shares[at])
        return [(float(shares[at]), self.actions[at]) for at in places]


@define(eq=False)
class Against(Objective):
    """The expected loss against these `shares` of the `other` side's actions."""

    entry: Callable[[int, int], float]
    other: Found
    shares: Array
    transparent = compact = True

    def gradient(self, x: Array) -> Array:
        """Only where x has mass, since the other actions may not have been found."""
        slope, theirs = np.zeros(len(x)), np.flatnonzero(self.shares).tolist()
        shares = self.shares[theirs]
        for own in np.flatnonzero(x).tolist():
            slope[own] = shares @ [self.entry(own, each) for each in theirs]
        return slope

    @property
    def size(self) -> float:
        """That of the losses against the first action, for telling rounding from a fault."""
        return max(abs(self.entry(0, each)) for each in np.flatnonzero(self.shares).tolist())

    def value(self, x: Array) -> float:
        return float(self.gradient(x) @ x)

    def __mul__(self, factor: float) -> Against:
        return evolve(self, shares=factor * self.shares)


@frozen(eq=False)
class PairLoss(Loss):
    """The loss `entry(i, j)` of the two sides' actions with these numbers."""

    entry: Callable[[int, int], float]
    sides: tuple[Found, Found]

    def minimizer_objective(self, y: Any) -> Objective:
        return Against(self.entry, self.sides[1], np.asarray(y))

    def maximizer_objective(self, x: Any) -> Objective:
        return Against(lambda j, i: -self.entry(i, j), self.sides[0], np.asarray(x))


def solve_by_responses(
    loss: Callable[[Any, Any], float],
    best_x: Callable[[Mixed], Any],
    best_y: Callable[[Mixed], Any],
    start: tuple[Any, Any],
    tol: float = 1e-6,
    *,
    exact: bool = False,
    rounds: int = 500,
) -> Result:
    """Solve the game in which x pays `loss(x, y)` to y, by double oracle from the actions `start`.

    Actions are any objects. A mixture is a list of pairs (probability, action). `best_x` takes the
    maximiser's mixture and returns the action of least expected loss, and `best_y` the reverse.
    The result's `x` and `y` are mixtures, with a gap of at most `tol`, or else a warning. The gap
    is a certificate only if you say that the responses are `exact`.

    >>> def loss(hidden, searched):
    ...     return float(hidden == searched)
    >>> def chance(mixture):
    ...     return lambda room: sum(p for p, each in mixture if each == room)
    >>> hide = lambda ys: min("abcd", key=chance(ys))
    >>> seek = lambda xs: max("abcd", key=chance(xs))
    >>> round(solve_by_responses(loss, hide, seek, start=("a", "a"), exact=True).value, 5)
    0.25
    """
    # A round asks for one response, and so may its check.
    xs = Found("best_x", best_x, [start[0]], 2 * rounds + 2, exact)
    ys = Found("best_y", best_y, [start[1]], 2 * rounds + 2, exact)

    @cache
    def entry(i: int, j: int) -> float:
        if not math.isfinite(value := loss(xs.actions[i], ys.actions[j])):
            raise ValueError(f"The loss is {value} at {xs.actions[i]!r} and {ys.actions[j]!r}.")
        return float(value)

    game = evolve(double_oracle(PairLoss(entry, (xs, ys)), xs, ys), track_regret=False)
    result = game.play(rounds, tol)
    for side in xs, ys:
        if side.trailed and all(side.trailed):
            raise side.fault("never did as well as its start")
    if not result.converged:
        warnings.warn(result.message, RuntimeWarning, stacklevel=2)
    return evolve(result, x=xs.mixed(result.x), y=ys.mixed(result.y), run=None)
