"""The linear model of a problem: all of `LinearIV`, and the baseline of the other estimators."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from attrs import frozen
from scipy.linalg import block_diag

from iv.blinded import Blinded
from iv.curves import Line
from iv.moments import FreeTerms, Moment
from iv.problem import Problem
from oracles import Array, Features, Oracle, Span


@frozen(eq=False)
class LinearModel:
    """For each equation, the affine functions of regressors @ map, and those of the instruments."""

    maps: list[Array]
    learners: list[Span]
    critics: list[Span]
    weights: list[Array]

    @staticmethod
    def of(problem: Problem, least_f: float | None) -> LinearModel:
        """The controls and the directions whose first-stage F is at least `least_f`. With None,
        the constants alone."""
        equations = problem.equations
        maps = [
            np.zeros((len(e.endogenous), 0)) if least_f is None else e.linear_part(least_f)
            for e in equations
        ]
        pairs = zip(equations, maps, strict=True)
        learners = [Features().on(e.regressors @ part, e.support) for e, part in pairs]
        critics = [Features().on(e.instruments, e.weights) for e in equations]
        return LinearModel(maps, learners, critics, [e.weights for e in equations])

    @cached_property
    def first_stages(self) -> list[Array]:
        """Each learner's basis projected on its instruments, times the row weights. (k, n) each."""
        # A critic's basis is orthonormal under its equation's weights.
        return [
            (learner.basis.T * weights) @ critic.basis @ (critic.basis.T * weights)
            for learner, critic, weights in zip(
                self.learners, self.critics, self.weights, strict=True
            )
        ]

    def free_terms(self, moments: Sequence[Moment]) -> FreeTerms:
        """Two-stage least squares, equation by equation, as a linear map of the residuals."""
        bases = [learner.basis.T for learner in self.learners]
        effects = np.block(
            [[m.coefficients[j] * basis for m in moments] for j, basis in enumerate(bases)]
        )
        tests = block_diag(*self.first_stages)
        return FreeTerms(effects, np.linalg.inv(tests @ effects.T) @ tests)

    def beyond(self, j: int, oracle: Oracle, support: Array) -> Oracle:
        """Function j's greedy oracle, blind to this model's regressors and to their first stage."""
        stage = self.first_stages[j].T / np.where(support > 0, support, np.inf)[:, None]
        both = np.hstack([self.learners[j].basis, stage])
        # The controls appear in both halves, so the rank is far below the width.
        spectrum, axes = np.linalg.eigh((both.T * support) @ both)
        kept = spectrum > 1e-10 * spectrum[-1]
        return Blinded(oracle, both @ (axes[:, kept] / np.sqrt(spectrum[kept])), support)

    def lines(self, coefficients: Array, level: float, scale: float) -> list[Line]:
        """level + scale·(each learner's member), from their coefficients end to end."""
        ends = np.cumsum([learner.coefficients.size for learner in self.learners])[:-1]
        lines = []
        for part, learner, own in zip(
            self.maps, self.learners, np.split(coefficients, ends), strict=True
        ):
            features: Any = learner.features
            combined = scale * features.rotation @ own
            intercept = level + combined[0] - features.mean @ combined[1:]
            lines.append(Line(float(intercept), part @ combined[1:]))
        return lines
