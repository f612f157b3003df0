"""What a solver is told, and what it returns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from games import Result, ZeroSumGame
from iv.first_stage.strength import StagedProblem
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


class ParameterFit(NamedTuple):
    """p parameters' `estimates`. Each row adds its `influence` (n, p) to their errors, and has its
    `leverages` (n, p) on them, and its `shares` (n, p) of what moves them. `bias` (p, any) is a
    root of the covariance that smoothing a function adds, and `absorbed` masks those that one could
    replace.

    The `statistic` tests the `spare` moments. They are weighted by their covariance if `efficient`.
    """

    names: Sequence[str]
    estimates: Array
    influence: Array
    leverages: Array
    shares: Array
    bias: Array
    absorbed: Array
    statistic: float
    spare: int
    efficient: bool


class Descent(NamedTuple):
    """How a sequence of linear games ended. `tangent` is the linear problem at its answer."""

    settled: bool
    tangent: StagedProblem
    notes: Sequence[str] = ()
    parameters: ParameterFit | None = None


@frozen(eq=False)
class Solution:
    """The game that a fit played, its result, and the fitted curves.

    `games.verify(solution.game, solution.result)` checks a fit over convex classes against cvxpy.
    The game's actions are (g − baseline) / `scale`: on the rows of positive weight, or between
    sieves, on the projected moments and the penalties.

    A nonlinear fit has the last of its linear games, and a `descents` entry for each part that
    shares no unknown with another. Its result counts games as rounds, and is never certified.
    """

    game: ZeroSumGame
    result: Result
    curves: Sequence[Curve]
    scale: float
    choices: Sequence[Choice] = ()
    diverged: bool = False
    descents: Sequence[Descent] = ()

    @property
    def parameters(self) -> ParameterFit | None:
        """Those of a model that has any."""
        return self.descents[0].parameters if self.descents else None

    @property
    def notes(self) -> list[str]:
        """What else a user must know of a nonlinear fit."""
        return list(dict.fromkeys(note for each in self.descents for note in each.notes))

    @property
    def account(self) -> str:
        """How the game was solved, for a summary."""
        if self.descents:
            end = "Settled at a local solution" if self.result.converged else "Did not settle"
            return f"{end} in {self.result.rounds} linear games."
        if self.result.rounds == 1 and self.result.certified and self.result.converged:
            how = "in closed form" if self.game.maximizer.looks_ahead else "by one conic solve"
            return f"Solved {how}, to a certified gap of {self.result.gap:.2g}."
        return self.result.message

    @property
    def shortfall(self) -> str | None:
        """What to tell the user if the game did not end well."""
        if self.diverged:
            return "The textbook dynamics ended worse than g = 0. Use dynamics='adaptive'."
        if not all(each.settled for each in self.descents):
            return (
                f"The fit did not settle in {self.result.rounds} linear games, so do not trust it."
                " The moments may have no solution, or the instruments may be too weak to find one."
                " Try another start=, a simpler class, or a larger n_iter."
            )
        if self.result.tol is None or self.result.converged:
            return None
        return (
            f"{self.result.message} (See n_iter and tol.) If more rounds do not help, no function"
            " of the learner's class satisfies the moment condition."
        )
