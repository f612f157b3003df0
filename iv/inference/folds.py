"""The options of cross-fitting, and one fold's fit."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_scalar

from iv.estimators.base import MomentEstimator
from iv.first_stage.strength import StagedProblem
from iv.model.curves import Curve
from oracles import Array


@frozen(kw_only=True)
class Options:
    """The keywords that every effect takes.

    Parameters
    ----------
    sample_weight, clusters
        Columns of weights, and of labels. Folds keep a cluster together, and the variance allows
        any dependence within one.
    by
        A column of labels. The effect is then averaged within each group. The groups share one g,
        so their effects differ only through the columns of X.
    unknown
        The name of the function that the effect is about, if a declaration has several.
    n_folds, n_repeats
        The folds, and how often to draw them. The estimate is the median over the draws, and their
        spread adds to the variance. One fold fits and scores on all rows. That is
        the default for a linear model, and for any other it is five.
    riesz
        An estimator whose `learner` and `adversary` find the Riesz representer. By default those
        of `RieszRepresenter`, but a model of plain `Features` keeps its own classes, swapped.
    random_state, n_jobs, verbose
        The seed, by default the estimator's or else 0; joblib's workers; and the progress bar.
    """

    sample_weight: Any = None
    clusters: Any = None
    by: Any = None
    unknown: str | None = None
    n_folds: int | None = None
    n_repeats: int = 3
    riesz: MomentEstimator | None = None
    random_state: Any = None
    n_jobs: int | None = None
    verbose: bool | None = None

    @staticmethod
    def split(keywords: dict[str, Any]) -> tuple[Options, dict[str, Any]]:
        """These options, and the other keywords, which are the estimator's data."""
        own = {name: value for name, value in keywords.items() if name in Options.__annotations__}
        options = Options(**own)
        if options.n_folds is not None:
            check_scalar(options.n_folds, "n_folds", Integral, min_val=1)
        check_scalar(options.n_repeats, "n_repeats", Integral, min_val=1)
        return options, {name: value for name, value in keywords.items() if name not in own}


class Fold(NamedTuple):
    """The rows to score, and the seed of the fits on the others."""

    rows: Array
    seed: int


def fit_without(
    estimator: MomentEstimator, staged: StagedProblem, fold: Fold, shortfalls: list[str]
) -> Sequence[Curve]:
    """The curves fitted on the rows outside a fold, or on all rows if it holds them all. A worker's
    warnings would be lost, so any goes to `shortfalls`."""
    others = np.ones(len(staged.problem), bool)
    others[fold.rows] = False
    training = staged.take(np.flatnonzero(others)) if others.any() else staged
    solution = clone(estimator).set_params(random_state=fold.seed).solve(training, warn=False)
    shortfalls += filter(None, [solution.shortfall])
    return solution.curves


def warn_of(shortfalls: Sequence[str], stacklevel: int) -> None:
    """One warning for all the fits that did not end well."""
    if shortfalls:
        message = f"In {len(shortfalls)} of the fits: {shortfalls[0]}"
        warnings.warn(message, ConvergenceWarning, stacklevel=stacklevel + 1)
