"""An estimator on its data, and its fits on folds of the rows."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, frozen
from sklearn.base import clone
from sklearn.utils import check_scalar

from iv.curves import Curve
from iv.data import Data
from iv.enrichment import Enriched, warn_if_weak
from iv.estimator import MomentEstimator, find_unknown
from iv.inference.calibration import with_control_curves
from iv.inference.clusters import Clusters
from iv.inference.strength import weakest
from iv.problem import Problem
from oracles import Array, Features
from oracles.threads import one_blas_thread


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


@frozen(eq=False)
class Bound:
    """An estimator on its data, ready for any number of folds."""

    estimator: MomentEstimator
    problem: Problem
    data: Data
    clusters: Clusters
    options: Options
    stages: Sequence[Enriched]
    weakest: float

    @staticmethod
    def of(estimator: Any, X: Any, y: Any, keywords: dict[str, Any], warn: bool = True) -> Bound:
        """Check everything once, on all rows."""
        if not isinstance(estimator, MomentEstimator):
            raise TypeError(
                f"The first argument must be an estimator such as MinimaxIV(), but is a"
                f" {type(estimator).__name__}."
            )
        options, named = Options.split(keywords)
        estimator = clone(estimator)
        with one_blas_thread():
            problem, data = estimator.bind(X, y, options.sample_weight, named)
            stages = [with_control_curves(each) for each in estimator.first_stages(problem)]
        if options.n_folds is None:
            classes = [d.unknown.learner for d in problem.domains] + [
                r.adversary for r in problem.restrictions
            ]
            options = evolve(
                options, n_folds=1 if all(each == Features() for each in classes) else 5
            )
        clusters = Clusters.read(options.clusters, data)
        strengths = [weakest([stage], clusters) for stage in stages]
        for stage, strength in zip(stages * warn, strengths, strict=False):
            warn_if_weak(strength, stage.equation.reader.label, stacklevel=3)
        return Bound(
            estimator, problem, data, clusters, options, stages, min(strengths, default=np.inf)
        )

    @property
    def target(self) -> int:
        """The number of the unknown that an effect is about."""
        name = self.options.unknown or self.estimator.predicts or self.data.sole_unknown
        return find_unknown(name, list(self.data.arguments))

    @property
    def argument(self) -> Any:
        """That unknown's argument, as the declaration gave it."""
        return list(self.data.arguments.values())[self.target][0]

    def draws(self) -> list[list[Fold]]:
        """The folds of each repeat."""
        seeds = [self.options.random_state, self.estimator.random_state, 0]
        rng = np.random.default_rng(next(seed for seed in seeds if seed is not None))
        count = self.options.n_folds or 1
        if count == 1:
            return [[Fold(np.arange(len(self.problem)), int(rng.integers(2**31)))]]
        return [
            [Fold(rows, int(rng.integers(2**31))) for rows in self.clusters.folds(count, seed)]
            for seed in rng.integers(2**31, size=self.options.n_repeats).tolist()
        ]

    @property
    def facts(self) -> dict[str, Any]:
        """For a summary."""
        options, times = (
            self.options,
            "once" if self.options.n_repeats == 1 else f"{self.options.n_repeats} times",
        )
        facts: dict[str, Any] = {
            "Estimator": type(self.estimator).__name__,
            "Rows": len(self.problem),
        }
        if options.n_folds != 1:
            facts["Cross-fitting"] = f"{options.n_folds} folds, drawn {times}"
        facts |= self.clusters.facts
        if np.isfinite(self.weakest):
            facts["First-stage F"] = self.weakest
        if len(self.stages) < len(self.problem.restrictions):
            facts["Caution"] = "not every condition's instruments were checked for strength"
        return facts


def fit_without(
    estimator: MomentEstimator, problem: Problem, fold: Fold, shortfalls: list[str]
) -> Sequence[Curve]:
    """The curves fitted on the rows outside a fold, or on all rows if it holds them all. A worker's
    warnings would be lost, so any goes to `shortfalls`."""
    others = np.ones(len(problem), bool)
    others[fold.rows] = False
    training = problem.take(np.flatnonzero(others)) if others.any() else problem
    solution = clone(estimator).set_params(random_state=fold.seed).solve(training, warn=False)
    shortfalls += filter(None, [solution.shortfall])
    return solution.curves
