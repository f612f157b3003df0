"""An estimator on its data, which every effect begins with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from attrs import evolve, field, frozen
from sklearn.base import clone

from iv.estimators.base import MomentEstimator, find_unknown, warn_of_solution
from iv.first_stage.strength import StagedProblem
from iv.inference.folds import Fold
from iv.inference.options import Options
from iv.model.data import Data
from iv.model.problem import Problem


@frozen(eq=False)
class Setup:
    """An estimator on its data, ready for any number of folds.

    A nonlinear problem is solved first, and `staged` is then its tangent at that solution, on which
    an effect is one more Newton step. `declared` is the problem itself, and `notes` are the fit's.
    An estimator with several targets has a setup for each in `rows`.
    """

    estimator: MomentEstimator
    staged: StagedProblem
    data: Data
    options: Options
    declared: StagedProblem | None = None
    notes: Sequence[str] = ()
    rows: Mapping[str, Setup] = field(factory=dict)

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
        setup = Setup(estimator, staged, data, options)
        if not staged.problem.is_nonlinear:
            return setup
        names = [setup.name] if options.unknown else estimator.targets() or [setup.name]
        rows = {
            name: evolve(setup, options=evolve(options, unknown=name)).on(
                next(part for part in staged.parts() if name in part.problem.names)
            )
            for name in names
        }
        return evolve(rows[names[0]], rows=rows if len(rows) > 1 else {})

    def on(self, staged: StagedProblem) -> Setup:
        """For another problem of the same declaration, such as that on one group's rows."""
        if not staged.problem.is_nonlinear:
            return evolve(self, staged=staged)
        solution = self.estimator.solve(staged, warn=False)
        warn_of_solution(solution, stacklevel=5)
        notes = [*filter(None, [solution.shortfall]), *solution.notes]
        return evolve(self, staged=solution.descents[0].tangent, declared=staged, notes=notes)

    def require_one_target(self, subject: str) -> None:
        """For a result that is one curve."""
        if self.rows:
            raise ValueError(
                f"{subject} is about one function. Pass unknown= with one of {list(self.rows)}."
            )

    @property
    def problem(self) -> Problem:
        """With the controls partialled out."""
        return self.staged.problem

    @property
    def name(self) -> str:
        """That of the unknown that an effect is about."""
        name = self.options.unknown or self.estimator.predicts or self.data.sole_unknown
        names = list(self.data.arguments)
        return names[find_unknown(name, names)]

    @property
    def target(self) -> int:
        """Its number."""
        return self.problem.names.index(self.name)

    @property
    def slot(self) -> int:
        """Which of that unknown's arguments an effect is about: X if it is one, or the first."""
        arguments = self.data.arguments[self.name]
        return next((k for k, each in enumerate(arguments) if each is self.data.named["X"]), 0)

    @property
    def argument(self) -> Any:
        """That argument, as the declaration gave it."""
        return self.data.arguments[self.name][self.slot]

    @property
    def outcome(self) -> str:
        """What the unknown stands for, which is most often the outcome."""
        return self.estimator.quantity(self.data.outcome)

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
            "Outcome": self.data.outcome,
        }
        facts |= self.staged.facts
        if options.n_folds != 1:
            facts["Cross-fitting"] = f"{options.n_folds} folds, drawn {times}"
        facts["Standard errors"] = self.problem.clusters.robustness
        if len(self.staged.measured) < len(self.problem.systems):
            facts["Caution"] = "not every condition's instruments were checked for strength"
        return facts
