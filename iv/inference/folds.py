"""Folds, and the fits that leave one out."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from attrs import frozen
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from iv.estimators.base import MomentEstimator
from iv.first_stage.strength import StagedProblem
from iv.model.curves import Curve
from iv.selection.folds import SharedSelection
from iv.selection.select import is_chosen
from iv.solvers import on_moments
from oracles import Array
from saddleplay.threads import one_blas_thread


class Fold(NamedTuple):
    """The rows to score, and the seed of the fits on the others."""

    rows: Array
    seed: int


@frozen(eq=False)
class FoldFitter:
    """An estimator on a problem, with whatever its folds can share."""

    estimator: MomentEstimator
    staged: StagedProblem
    shared: Sequence[SharedSelection] | None

    @staticmethod
    def of(
        estimator: MomentEstimator, staged: StagedProblem, n_folds: int, of_controls: bool = True
    ) -> FoldFitter:
        """Only self-tuning sieves have anything to share. `of_controls` is as for
        `on_moments.share`."""
        settings, shared = estimator.settings(staged.problem), None
        if n_folds > 1 and settings.on_moments and is_chosen(staged.problem):
            with one_blas_thread():
                shared = on_moments.share(staged, settings, of_controls)
        return FoldFitter(estimator, staged, shared)

    def without(self, fold: Fold, shortfalls: list[str]) -> Sequence[Curve]:
        """The curves fitted on the rows outside a fold, or on all rows if it holds them all. A
        worker's warnings would be lost, so any goes to `shortfalls`."""
        staged, others = self.staged, np.ones(len(self.staged.problem), bool)
        others[fold.rows] = False
        if self.shared is not None:
            settings = self.estimator.settings(staged.problem)
            solution = on_moments.solve_without(staged, settings, self.shared, fold.rows)
        else:
            training = staged.take(np.flatnonzero(others)) if others.any() else staged
            seeded = clone(self.estimator).set_params(random_state=fold.seed)
            solution = seeded.solve(training, warn=False)
        shortfalls += filter(None, [solution.shortfall])
        return solution.curves


def warn_of(shortfalls: Sequence[str], stacklevel: int) -> None:
    """One warning for all the fits that did not end well."""
    if shortfalls:
        message = f"In {len(shortfalls)} of the fits: {shortfalls[0]}"
        warnings.warn(message, ConvergenceWarning, stacklevel=stacklevel + 1)
