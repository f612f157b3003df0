"""An estimator on its data, which every effect begins with."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import evolve, frozen
from sklearn.base import clone

from iv.estimator import MomentEstimator, find_unknown
from iv.first_stage.enrichment import Enriched
from iv.first_stage.stages import first_stages
from iv.inference.clusters import Clusters
from iv.inference.folds import Fold, Options
from iv.inference.weakness import weakest
from iv.inputs.data import Data
from iv.problem import Problem
from oracles import Features
from saddleplay.threads import one_blas_thread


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
            stages = first_stages(problem, thorough=True)
        if options.n_folds is None:
            linear = all(each == Features() for each in problem.classes)
            options = evolve(options, n_folds=1 if linear else 5)
        clusters = Clusters.read(options.clusters, data)
        strengths = [weakest([stage], clusters) for stage in stages]
        for stage, strength in zip(stages * warn, strengths, strict=False):
            stage.warn_if_weak(strength, stacklevel=3)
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
        options = self.options
        times = "once" if options.n_repeats == 1 else f"{options.n_repeats} times"
        facts: dict[str, Any] = {
            "Estimator": type(self.estimator).__name__,
            "Rows": len(self.problem),
        }
        if options.n_folds != 1:
            facts["Cross-fitting"] = f"{options.n_folds} folds, drawn {times}"
        facts |= self.clusters.facts
        if np.isfinite(self.weakest):
            facts["First-stage F"] = self.weakest
        if len(self.stages) < len(self.problem.systems):
            facts["Caution"] = "not every condition's instruments were checked for strength"
        return facts
