"""What the tree estimators add to a declaration: forests, a baseline, and a bound or a ridge."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from attrs import evolve

from iv.estimators.base import MomentEstimator, one_each
from iv.model.declaration import Unknown
from iv.model.problem import Problem
from iv.solution import Settings
from iv.solvers.dynamics import LONG_STEPS_FROM
from oracles import Array, Features, Forest, FunctionClass
from saddleplay.linalg import effective_rows

_CHOICES = {"dynamics": ("adaptive", "textbook"), "baseline": ("auto", "linear", "mean", "zero")}


class Ensemble(MomentEstimator):
    """The shared parameters. `EnsembleIV` documents them."""

    baseline: str = "auto"
    dynamics: str = "adaptive"

    default_learner: ClassVar[FunctionClass] = Forest(n_trees=4, max_depth=3, min_leaf=5)
    default_adversary: ClassVar[FunctionClass] = Forest(n_trees=8, max_depth=3, min_leaf=5)

    def unknowns(self, declared: Sequence[Unknown], weights: Sequence[Array]) -> list[Unknown]:
        filled = super().unknowns(declared, weights)
        if self.learner is not None or min(map(effective_rows, weights)) <= LONG_STEPS_FROM:
            return filled
        # Longer steps average fewer rounds, so each needs more trees to stay as smooth.
        return [evolve(each, learner=evolve(each.learner, n_trees=8)) for each in filled]

    def settings(self, problem: Problem) -> Settings:
        self._check_choices(_CHOICES)
        settings = evolve(super().settings(problem), baseline=self.baseline, dynamics=self.dynamics)
        # Plain features have no prior to choose, and keep this estimator's baseline and bound.
        plain = any(isinstance(domain.unknown.learner, Features) for domain in problem.domains)
        return evolve(
            settings, on_moments=settings.on_moments and not plain and self.dynamics != "textbook"
        )


class BoundedEnsemble(Ensemble):
    """Functions held within a bound."""

    bound: Any = None

    def unknowns(self, declared: Sequence[Unknown], weights: Sequence[Array]) -> list[Unknown]:
        bounds = _positive("bound", self.bound, len(declared))
        pairs = zip(super().unknowns(declared, weights), bounds, strict=True)
        return [evolve(unknown, bound=bound) for unknown, bound in pairs]


class RidgeEnsemble(Ensemble):
    """Functions held by a ridge penalty."""

    mu: Any = None

    def unknowns(self, declared: Sequence[Unknown], weights: Sequence[Array]) -> list[Unknown]:
        # A moment's noise has variance 1/n, so a ridge of that order is a prior of fixed strength.
        default = 5 / min(map(effective_rows, weights))
        ridges = _positive("mu", self.mu, len(declared))
        pairs = zip(super().unknowns(declared, weights), ridges, strict=True)
        return [evolve(unknown, ridge=ridge or default) for unknown, ridge in pairs]


def _positive(name: str, value: Any, count: int) -> list[float | None]:
    values = one_each(name, value, count)
    for each in values:
        if each is not None and not (isinstance(each, Real) and 0 < float(each) < np.inf):
            raise ValueError(f"{name} must be a positive number or None, but is {each!r}.")
    return values
