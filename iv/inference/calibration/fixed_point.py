"""The last step for a fixed-point equation, such as Bellman's."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from iv.inference.calibration.base import Calibrated, Calibration
from iv.inference.curvature import SmoothCurves
from iv.model.clusters import Clusters
from iv.model.fixed_effects import FixedEffects
from iv.model.leverage import left_out
from iv.model.problem import Probe, Problem, applied
from oracles import Array
from saddleplay.linalg import orthonormalizer


@frozen(eq=False)
class FixedPoint(Calibration):
    """One function is called at several places, and the condition is given one of them. Each term
    of the function then instruments itself, as in least-squares temporal differences.

    The terms are lines and a few curves, orthonormal as `tests` (n, terms). Each adds its `effects`
    to the residual, and `moved` to each row's m(g).
    """

    weights: Array
    population: Array
    tests: Array
    effects: Array
    moved: Array

    @staticmethod
    def fits(problem: Problem) -> bool:
        """Whether a problem has this form."""
        (condition, *others), (domain, *more) = problem.conditions, problem.domains
        given = (np.array_equal(X, condition.given) for X in domain.points)
        return not (others or more) and len(domain.points) > 1 and any(given)

    @staticmethod
    def of(problem: Problem, probes: Sequence[Probe], population: Array) -> FixedPoint:
        """For a problem that `fits`."""
        (condition,), (domain,) = problem.conditions, problem.domains
        given, weights = condition.given, condition.weights
        curves = SmoothCurves.of(given, weights, np.ones(given.shape[1], bool))

        def terms(X: Array) -> Array:
            return np.column_stack([np.ones(len(X)), X - curves.mean, curves(X)])

        root = orthonormalizer(terms(given), weights)
        calls = [Probe(domain.points[slot], factor) for _, slot, factor in condition.calls]
        tests, effects, moved = terms(given), applied(calls, terms), applied(probes, terms)
        return FixedPoint(weights, population, tests @ root, effects @ root, moved @ root)

    def apply(self, plain: Array, residuals: Array, representers: Array) -> Calibrated:
        weighted = self.tests.T * self.weights
        solver = -np.linalg.pinv(weighted @ self.effects, 1e-9) @ weighted
        sizes, missed = (
            solver @ residuals[0],
            self.population @ self.moved + representers @ self.effects,
        )
        return Calibrated(
            self.population,
            plain + self.moved @ sizes,
            representers + missed @ solver,
            residuals + self.effects @ sizes,
        )

    def influence(self, found: Calibrated, way: Clusters) -> Array:
        none = FixedEffects.none(self.weights)
        return found.influence(left_out(found.residuals.T, self.tests.__getitem__, none, way).T)
