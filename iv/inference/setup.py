"""An estimator on its data, which every effect begins with."""

from __future__ import annotations

from typing import Any

import numpy as np
from attrs import evolve, frozen
from sklearn.base import clone

from iv.estimators.base import MomentEstimator, find_unknown
from iv.first_stage.strength import StagedProblem
from iv.inference.folds import Fold
from iv.inference.options import Options
from iv.model.data import Data
from iv.model.problem import Problem


@frozen(eq=False)
class Setup:
    """An estimator on its data, ready for any number of folds."""

    estimator: MomentEstimator
    staged: StagedProblem
    data: Data
    options: Options

    @staticmethod
    def of(estimator: Any, X: Any, y: Any, keywords: dict[str, Any], warn: bool = True) -> Setup:
        """Check everything once, on all rows."""
        if not isinstance(estimator, MomentEstimator):
            raise TypeError(
                f"The first argument must be an estimator such as MinimaxIV(), but is a"
                f" {type(estimator).__name__}."
            )
        options, named = Options.split(keywords)
        estimator = clone(estimator)
        staged, data = estimator.prepare(X, y, options.sample_weight, options.clusters, named)
        if options.n_folds is None:
            options = evolve(options, n_folds=5 if staged.problem.is_flexible else 1)
        if warn:
            staged.warn(stacklevel=3)
        return Setup(estimator, staged, data, options)

    @property
    def problem(self) -> Problem:
        """With the controls partialled out."""
        return self.staged.problem

    @property
    def target(self) -> int:
        """The number of the unknown that an effect is about."""
        name = self.options.unknown or self.estimator.predicts or self.data.sole_unknown
        return find_unknown(name, list(self.data.arguments))

    @property
    def slot(self) -> int:
        """Which of that unknown's arguments an effect is about: X if it is one, or the first."""
        arguments = list(self.data.arguments.values())[self.target]
        return next((k for k, each in enumerate(arguments) if each is self.data.named["X"]), 0)

    @property
    def argument(self) -> Any:
        """That argument, as the declaration gave it."""
        return list(self.data.arguments.values())[self.target][self.slot]

    @property
    def outcome(self) -> str:
        """The outcome's name."""
        return self.data.outcome

    @property
    def seed(self) -> Any:
        """The option's, or else the estimator's, or else zero."""
        seeds = [self.options.random_state, self.estimator.random_state, 0]
        return next(seed for seed in seeds if seed is not None)

    def draws(self) -> list[list[Fold]]:
        """The folds of each repeat."""
        rng = np.random.default_rng(self.seed)
        count = self.options.n_folds or 1
        if count == 1:
            return [[Fold(np.arange(len(self.problem)), int(rng.integers(2**31)))]]
        # A row's mean, and so its outcome, is in the other rows of its level.
        clusters, draws = self.problem.conditions[0].fixed_effects.groups(self.problem.clusters), []
        clusters = clusters if clusters.count >= count else self.problem.clusters
        if count > clusters.count:
            raise ValueError(
                f"n_folds is {count}, but there are only {clusters.count} clusters or rows."
            )
        for _ in range(self.options.n_repeats):
            folds = clusters.folds(count, rng.permutation(clusters.count))
            draws.append(
                [Fold(np.flatnonzero(folds == k), int(rng.integers(2**31))) for k in range(count)]
            )
        return draws

    @property
    def facts(self) -> dict[str, Any]:
        """For a summary."""
        options = self.options
        times = "once" if options.n_repeats == 1 else f"{options.n_repeats} times"
        facts: dict[str, Any] = {
            "Estimator": type(self.estimator).__name__,
            "Outcome": self.outcome,
        }
        facts |= self.staged.facts
        if options.n_folds != 1:
            facts["Cross-fitting"] = f"{options.n_folds} folds, drawn {times}"
        facts["Standard errors"] = self.problem.clusters.robustness
        if len(self.staged.measured) < len(self.problem.systems):
            facts["Caution"] = "not every condition's instruments were checked for strength"
        return facts
