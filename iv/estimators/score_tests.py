"""Confidence sets that hold however weak the instruments are.

Each is the values that a test of some moments does not reject. The moments' variance comes from the
residuals under the value being tested, so it owes nothing to an estimate that may be far off.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from attrs import frozen
from scipy.linalg import eigvals
from scipy.special import chdtrc, chdtri

from iv.first_stage.stage import FirstStage
from iv.first_stage.strength import STRONG_F
from iv.model.clusters import Clusters, Contributions
from iv.report.tables import check_level
from oracles import Array

Intervals = list[tuple[float, float]]


@frozen(eq=False)
class ScoreTest:
    """The test that k moments a − (θ − centre)·b are zero. `moments` holds a and then b, and
    `covariance` is theirs."""

    moments: Array
    covariance: Array
    centre: float

    @staticmethod
    def of_ratios(
        estimates: Array, added: Contributions, clusters: Clusters, shared: Array | float = 0.0
    ) -> list[ScoreTest]:
        """Fieller's tests, for k estimates that are ratios with one noisy denominator.

        Each row adds its influence on every estimate, and last its share of the denominator.
        `shared` (k + 1,) is one more independent part of the noise, which belongs to no cluster.
        """
        parts = list(added)
        covariance = clusters.sandwich(lambda _: parts)
        covariance = covariance + np.outer(shared, shared)
        return [
            ScoreTest(np.array([0.0, 1.0]), covariance[np.ix_([k, -1], [k, -1])], float(estimate))
            for k, estimate in enumerate(estimates)
        ]

    def p_value(self, value: float) -> float:
        """Of the hypothesis that θ is this value."""
        count = len(self.moments) // 2
        combine = np.kron([1.0, self.centre - value], np.eye(count))
        moments, covariance = combine @ self.moments, combine @ self.covariance @ combine.T
        return float(chdtrc(count, moments @ np.linalg.pinv(covariance, hermitian=True) @ moments))

    def accepted(self, level: float) -> Intervals:
        """The values whose p-value is above 1 − level.

        With m the moments at a value and V their covariance, the ends are where critical·V − m·mᵀ
        is singular, which is a quadratic eigenvalue problem.
        """
        count = len(self.moments) // 2
        sizes = (self.covariance.diagonal() + self.moments**2).reshape(2, -1).sum(axis=1)
        sizes = np.sqrt(sizes).clip(min=1e-150)
        margin = chdtri(count, 1 - check_level(level)) * self.covariance
        margin -= np.outer(self.moments, self.moments)
        margin /= np.outer(sizes.repeat(count), sizes.repeat(count))
        (aa, ab), (ba, bb) = (np.hsplit(half, 2) for half in np.vsplit(margin, 2))
        zero, one = np.zeros_like(aa), np.eye(count)
        roots = eigvals(
            np.block([[zero, one], [-aa, ab + ba]]), np.block([[one, zero], [zero, bb]])
        )
        ends = np.sort(
            roots.real[np.isfinite(roots) & (np.abs(roots.imag) <= 1e-9 * np.abs(roots))]
        )
        intervals: Intervals = []
        for low, high in pairwise([-np.inf, *ends.tolist(), np.inf]):
            inside = np.tan((np.arctan(low) + np.arctan(high)) / 2)
            lowest = np.linalg.eigvalsh(aa - inside * (ab + ba) + inside**2 * bb)[0]
            if low < high and lowest > -1e-12:
                start = intervals.pop()[0] if intervals and intervals[-1][1] == low else low
                intervals.append((start, high))
        unit = float(sizes[0] / sizes[1])
        return [(self.centre + low * unit, self.centre + high * unit) for low, high in intervals]


def span(test: ScoreTest | None, level: float) -> tuple[float, float]:
    """The shortest interval that holds a test's set. With no test, nothing is ruled out."""
    accepted = [] if test is None else test.accepted(level)
    return (accepted[0][0], accepted[-1][1]) if accepted else (-np.inf, np.inf)


def anderson_rubin(stage: FirstStage, residual: Array, slope: float) -> ScoreTest:
    """The test that no instrument predicts y − β·x, for the one endogenous column x. The `residual`
    (n,) is that of a fit with this `slope`."""
    equation = stage.equation
    x = stage.regressors[:, equation.endogenous & equation.independent]
    both = np.column_stack([residual, stage.values(stage.beyond_controls(x))])
    weighted = both * equation.weights[:, None]
    moments = [stage.design.sums(each) @ stage.tests for each in weighted.T]
    restored = stage.left_out(both, stage.known)
    covariance = equation.clusters.sandwich(lambda _: stage.contributions(stage.tests, restored))
    return ScoreTest(np.concatenate(moments), covariance, slope)


@frozen(eq=False)
class WeakestTreatment:
    """The combination of a stage's endogenous columns that the instruments move least.

    Every estimate of the model is a ratio, whose denominator is this `treatment`'s covariance with
    its leave-out `instrument`. `own` is what leaving out took from the instrument. The last two
    are weighted, and scaled to make that covariance one. Each has shape (n,).
    """

    stage: FirstStage
    treatment: Array
    instrument: Array
    own: Array

    @staticmethod
    def among(stages: list[FirstStage]) -> WeakestTreatment | None:
        """None if there is none, if several are weak, or if the weakness cannot be measured."""
        each = [(f, stage, j) for stage in stages for j, f in enumerate(stage.statistics)]
        if not each or sum(f < STRONG_F for f, _, _ in each) > 1:
            return None
        if not all(stage.strength > 0 for stage in stages):
            return None
        _, stage, j = min(each, key=lambda own: own[0])
        treatment = stage.values(stage.treatments[:, j])
        left, whole = (stage.instruments(each)[:, j] for each in (True, False))
        weights = stage.equation.weights / (stage.equation.weights @ (left * treatment))
        return WeakestTreatment(stage, treatment, weights * left, weights * (whole - left))

    def tests(
        self, estimates: Array, influence: Contributions, loadings: Array, residual: Array
    ) -> list[ScoreTest]:
        """For k estimates that move by their `loadings` (k,) times the treatment's slope."""
        stage = self.stage
        shares = self.instrument * stage.left_out(self.treatment[:, None], stage.known)[:, 0]
        # Leave-out instruments tie each pair of clusters together, since each is in the other's
        # first stage. That adds about the square of the bias removed, over the spare instruments.
        spare = max(stage.tests.shape[1] - stage.treatments.shape[1], 1)
        shared = np.append(loadings * (self.own @ residual), self.own @ self.treatment) / spare**0.5
        added = ((rows, np.column_stack([own, shares[rows]])) for rows, own in influence)
        return ScoreTest.of_ratios(estimates, added, stage.equation.clusters, shared)
