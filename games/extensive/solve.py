"""`solve_extensive`: CFR+ in a race with the sequence-form linear programme."""

from __future__ import annotations

import warnings
from functools import cached_property

import numpy as np
from attrs import evolve, field, frozen

from games.extensive.tree import ExtensiveGame, Policy
from games.highs import solve_programme
from games.race import Clock, Race
from games.result import Result
from games.weights import Polynomial
from oracles import Array
from players import RegretMatchingPlus

_PER_ENTRY = 8e-6  # HiGHS's likely seconds for each entry of the matrix
_HEAD_START = 0.05  # of that time, since CFR+'s early gaps predict its late ones well


@frozen(eq=False)
class ExtensiveResult:
    """The outcome of `solve_extensive`.

    `value` is player 0's expected payoff under the `policies`. The game's own value lies between
    `lower` and `upper`, and `gap`, their distance, is what the two players would gain in all by
    best-responding. `plans` is the underlying `Result`, in sequence form.
    """

    tree: ExtensiveGame = field(repr=False)
    plans: Result = field(repr=False)
    value: float
    lower: float = field(repr=False)
    upper: float = field(repr=False)
    gap: float
    certified: bool
    converged: bool
    rounds: int
    message: str = field(repr=False)

    @cached_property
    def policies(self) -> tuple[Policy, Policy]:
        """The probability `[player][state][action]`."""
        return self.tree.policies(self.plans.x, self.plans.y)


def solve_extensive(
    tree: ExtensiveGame, tol: float = 1e-6, *, rounds: int = 100_000, exact_finish: bool = True
) -> ExtensiveResult:
    """Find policies from which both players' best responses gain at most `tol` in all, in payoffs.

    Two CFR+ players alternate with weights t². With `exact_finish`, HiGHS gets a limited try at
    the sequence-form programme whenever they look set to take longer. If the `rounds` run out, a
    warning says so. This is a Nash equilibrium: off its own path it need not punish mistakes.

    >>> round(solve_extensive(ExtensiveGame.from_openspiel("kuhn_poker")).value, 6)
    -0.055556
    """
    if not isinstance(tree, ExtensiveGame):
        raise TypeError("Build the tree with ExtensiveGame.from_rules or from_openspiel first.")
    if tol is None or not tol > 0:
        raise ValueError(f"tol must be above 0, but is {tol!r}.")
    matrix = tree.loss.matrix

    def exactly(seconds: float) -> tuple[Array, Array]:
        # HiGHS scales a programme itself, and needs help only with extreme units.
        scale = 1000.0 ** np.round(np.log10(np.abs(matrix.data).max(initial=1e-300)) / 3)
        found = solve_programme(matrix, scale, tree.sets, tol / scale / 100, "simplex", seconds)
        x, y = (own.plan(own.normalized(z)) for own, z in zip(tree.sets, found, strict=True))
        return x, y

    clock = Clock(_PER_ENTRY * matrix.nnz)
    race = (
        Race(solve=exactly, clock=clock, tol=tol, rounds=rounds, head_start=_HEAD_START)
        if exact_finish
        else None
    )
    game = tree.self_play(RegretMatchingPlus, Polynomial(2), restart=race, track_regret=False)
    result = game.play(rounds, tol)
    if not result.converged:
        warnings.warn(result.message, RuntimeWarning, stacklevel=2)
    return ExtensiveResult(
        tree,
        evolve(result, run=None),
        0.0 - result.value,
        0.0 - result.upper,
        0.0 - result.lower,
        *(result.gap, result.certified, result.converged, result.rounds, result.message),
    )
