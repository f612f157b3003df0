"""The coefficients of a linear model with their covariance, and tests of its instruments."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from attrs import frozen
from scipy.special import chdtrc

from iv.estimators.score_tests import ScoreTest, WeakestTreatment
from iv.first_stage.stage import FirstStage
from iv.model.clusters import Clusters, Contributions, freedom_of
from oracles import Array
from saddleplay.linalg import whiten
from saddleplay.slices import chunks


class FirstStageFit(NamedTuple):
    """One endogenous column's F, its robust Wald statistic per instrument, and its partial R²."""

    f: float
    robust_f: float
    partial_r2: float


class MomentTest(NamedTuple):
    """A χ² test that some residuals are unrelated to the instruments."""

    statistic: float
    degrees_of_freedom: int
    p_value: float

    @staticmethod
    def of(added: Contributions, clusters: Clusters) -> MomentTest:
        """From what each row adds to some moments."""
        parts = list(added)
        root = whiten(clusters.sandwich(lambda _: parts))
        statistic = float(np.sum((sum(own.sum(axis=0) for _, own in parts) @ root) ** 2))
        return MomentTest.at(statistic, root.shape[1], clusters)

    @staticmethod
    def at(statistic: float, count: int, clusters: Clusters) -> MomentTest:
        """The statistic cannot exceed the number of clusters, so the p-value is NaN where they are
        too few ever to reject."""
        has_power = chdtrc(count, clusters.fewest) < 0.05
        return MomentTest(
            statistic, count, float(chdtrc(count, statistic)) if has_power else np.nan
        )

    def __str__(self) -> str:
        if np.isnan(self.p_value):
            return f"too few clusters to test {self.degrees_of_freedom} moments"
        return f"chi2({self.degrees_of_freedom}) = {self.statistic:.1f}, p = {self.p_value:.2g}"


def linear_fits(stage: FirstStage) -> dict[int, FirstStageFit]:
    """For each endogenous regressor, by its position."""
    fits, equation = {}, stage.equation
    for k in np.flatnonzero(equation.endogenous & equation.independent).tolist():
        column = stage.regressors[:, k]
        slopes, error = stage.slopes(column), stage.residuals(column)
        covariance = stage.sandwich(stage.tests, stage.values(error))
        left = float(np.sum((stage.root @ error) ** 2))
        wald = float(slopes @ np.linalg.pinv(covariance, hermitian=True) @ slopes)
        explained, count = float(slopes @ slopes), max(len(slopes), 1)
        classical = explained / count / max(left, 1e-300) * stage.spare_rows
        fits[k] = FirstStageFit(classical, wald / count, explained / (explained + left))
    return fits


@frozen(eq=False)
class LinearFit:
    """The intercept and the independent regressors' coefficients, as `sizes`, and the `residual` on
    each row. Their errors are the noise's covariances with the `representers`, which are
    combinations of the columns of the stage's design."""

    stage: FirstStage
    sizes: Array
    representers: Array
    residual: Array

    @staticmethod
    def of(stage: FirstStage, line: Array) -> LinearFit:
        """Where the stage's moments hold, by one Newton step from a `line`: its value at the
        regressors' mean, and its slopes."""
        identity, means = np.eye(stage.design.width), np.append(0.0, stage.design.mean)
        everything = np.column_stack([identity[0], stage.regressors])
        own = everything[:, np.append(True, stage.equation.independent)]
        lengths, outcome = (
            np.linalg.norm(stage.root @ own, axis=0),
            identity[-1] + means[-1] * identity[0],
        )
        scaled = stage.root @ own / lengths
        sizes = np.linalg.lstsq(scaled, stage.root @ everything @ line)[0] / lengths
        basis = np.hstack([stage.known, stage.tests])
        representers = basis @ np.linalg.pinv((stage.root @ basis).T @ scaled).T / lengths
        sizes += (stage.root @ representers).T @ stage.root @ (outcome - own @ sizes)
        uncenter = np.eye(len(sizes))
        uncenter[0] -= means @ own
        residual = stage.values(outcome - own @ sizes)
        return LinearFit(stage, uncenter @ sizes, representers @ uncenter.T, residual)

    def covariance(self, cov_type: str) -> Array:
        """Of the `sizes`."""
        stage, clusters = self.stage, self.stage.equation.clusters
        if cov_type == "hc0":
            return stage.sandwich(self.representers, self.residual, least=0.0)

        def added(way: Clusters) -> Contributions:
            restored = stage.left_out(self.residual[:, None], stage.fitted, way)
            return stage.contributions(self.representers, restored)

        return clusters.sandwich(added)

    @property
    def freedom(self) -> Array:
        """Of each one's jackknife variance. A cluster counts by its share of the representer."""
        stage, weights = self.stage, self.stage.equation.weights
        units = self.representers / np.linalg.norm(stage.root @ self.representers, axis=0)
        shares = (
            (rows, stage.design.times(units, rows) ** 2 * weights[rows, None])
            for rows in chunks(len(weights), stage.design.width)
        )
        return freedom_of(stage.equation.clusters.effective(shares))

    def tests(self, weak: WeakestTreatment) -> list[ScoreTest]:
        """One for each of the `sizes`. The stage is that of the leave-out instruments."""
        stage = self.stage
        restored = stage.left_out(self.residual[:, None], stage.known)
        loadings = stage.design.sums(weak.treatment, stage.equation.weights) @ self.representers
        influence = stage.contributions(self.representers, restored)
        return weak.tests(self.sizes, influence, loadings, self.residual)


def overidentification(stage: FirstStage, residual: Array) -> MomentTest | None:
    """Wooldridge's robust score test, of the instruments beyond those that the fit needs."""
    spare = stage.tests[:, stage.treatments.shape[1] :]
    if not spare.size:
        return None
    equation = stage.equation
    clusters = equation.fixed_effects.groups(equation.clusters)
    return MomentTest.of(stage.contributions(spare, residual[:, None]), clusters)
