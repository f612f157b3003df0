"""What a solver is told, and what it returns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import frozen

from games import Result, ZeroSumGame
from iv.model.curves import Choice, Curve
from iv.model.problem import Problem
from oracles import Array

EXACT_TOL = 1e-7


@frozen(kw_only=True)
class Settings:
    """An estimator's choices that are not part of the declaration. `EnsembleIV` documents them.

    `on_moments` plays between sieves on their moments, and `hull` holds the shares of a critic that
    mixes each fit into its last function.
    """

    n_iter: int | None = None
    tol: float | None = None
    random_state: Any = None
    verbose: bool | None = None
    baseline: str = "auto"
    dynamics: str = "adaptive"
    on_moments: bool = False
    hull: tuple[float, ...] = ()

    def standardization(self, problem: Problem) -> tuple[Array, float]:
        """The level and scale to take out of the functions, where that changes no stated limit."""
        unknowns = [domain.unknown for domain in problem.domains]
        fixed = any(each.bound or not each.learner.rescales for each in unknowns)
        levels = np.zeros(len(unknowns)) if fixed or self.baseline == "zero" else problem.levels()
        return levels, problem.spread() if all(each.rescales for each in problem.classes) else 1.0


@frozen(eq=False)
class Solution:
    """The game that a fit played, its result, and the fitted curves.

    `games.verify(solution.game, solution.result)` checks a fit over convex classes against cvxpy.
    The game's actions are (g − baseline) / `scale`: on the rows of positive weight, or between
    sieves, on the projected moments and the penalties.
    """

    game: ZeroSumGame
    result: Result
    curves: Sequence[Curve]
    scale: float
    choices: Sequence[Choice] = ()
    diverged: bool = False

    @property
    def account(self) -> str:
        """How the game was solved, for a summary."""
        if self.result.rounds == 1 and self.result.certified and self.result.converged:
            how = "in closed form" if self.game.maximizer.looks_ahead else "by one conic solve"
            return f"Solved {how}, to a certified gap of {self.result.gap:.2g}."
        return self.result.message

    @property
    def shortfall(self) -> str | None:
        """What to tell the user if the game did not end well."""
        if self.diverged:
            return "The textbook dynamics ended worse than g = 0. Use dynamics='adaptive'."
        if self.result.tol is None or self.result.converged:
            return None
        return (
            f"{self.result.message} (See n_iter and tol.) If more rounds do not help, no function"
            " of the learner's class satisfies the moment condition."
        )
