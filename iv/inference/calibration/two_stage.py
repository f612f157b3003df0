"""The last step for instrumented equations."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from attrs import evolve, frozen

from iv.estimators.score_tests import ScoreTest, WeakestTreatment
from iv.first_stage.stage import FirstStage
from iv.first_stage.strength import StagedProblem
from iv.inference.calibration.base import Calibrated, Calibration
from iv.model.clusters import Clusters
from iv.model.curves import Curve, Line
from iv.model.problem import Probe, applied
from iv.regression.partialling import Partialling
from iv.solvers.baseline import Baseline, LinearTerms
from iv.solvers.on_rows import moment_loss
from oracles import Array
from saddleplay.slices import some_rows

_LINE_ROWS = 500  # or ten for each term. Any line will do, since the last step fits it again


@frozen(eq=False)
class TwoStage(Calibration):
    """For a chain of instrumented equations: instrumental variables on the lines, the controls'
    predictions and the fixed effects.

    A row's m(g) is its `level` times g there, plus `moved` (n, terms) times g's coefficients.
    """

    stages: list[FirstStage]
    baseline: Baseline
    target: int
    level: Array
    moved: Array
    population: Array

    @staticmethod
    def of(
        staged: StagedProblem,
        target: int,
        probes: Sequence[Probe],
        population: Array,
        leaves_out: Callable[[FirstStage], bool],
    ) -> TwoStage:
        """`leaves_out` says which stages use the jackknife's instruments."""
        problem = staged.problem
        moments, stages = moment_loss(problem).moments, staged.measured
        terms = [
            LinearTerms.of_stage(
                stage,
                moments[j].coefficients[j],
                np.ones(len(stage.statistics), bool),
                leaves_out(stage),
            )
            for j, stage in enumerate(stages)
        ]
        level = np.broadcast_to(sum(factor for _, factor in probes), len(problem))
        moved = applied(probes, terms[target].at)
        moved -= level[:, None] * terms[target].regressors(slice(0, len(problem)))
        return TwoStage(stages, Baseline(terms, moments), target, level, moved, population)

    def beyond_lines(self, curves: Sequence[Curve]) -> list[Curve]:
        """Each curve less its line, where this step can find every slope. A line that differed
        from fold to fold would only add noise."""
        found = []
        for curve, stage in zip(curves, self.stages, strict=True):
            if stage.tests.shape[1] >= stage.treatments.shape[1] and stage.strength > 0:
                X = stage.equation.regressors[_some_rows(stage)]
                fit = Partialling.unweighted(X)
                level, *slopes = fit.slopes(curve.predict(X)[:, None])[:, 0]
                own = curve.line.slopes if curve.line.slopes is not None else 0.0
                level = curve.line.intercept - level + X.mean(axis=0) @ slopes
                curve = evolve(curve, line=Line(float(level), own - np.array(slopes)))
            found.append(curve)
        return found

    def beyond_tests(
        self, number: int, representer: Callable[[Array], Array], rows: Array
    ) -> Array:
        """A condition's representer on some rows, less its line in this step's instruments."""
        tests, few = self.baseline.terms[number].tests, _some_rows(self.stages[number])
        values, columns = representer(np.append(few, rows)), tests(few)
        slopes = Partialling.unweighted(columns[:, 1:]).slopes(values[: len(few), None])[:, 0]
        slopes[0] -= columns[:, 1:].mean(axis=0) @ slopes[1:]
        return np.asarray(values[len(few) :] - tests.times(slopes, rows))

    def apply(self, plain: Array, residuals: Array, representers: Array) -> Calibrated:
        left = residuals.flatten()
        sizes, added, effects = self.baseline.solve(left)[self.target]
        functional = self.target, self.population * self.level, self.population @ self.moved
        pulled = self.baseline.pull_back(representers.flatten(), functional)
        values = plain + self.level * (added + effects) + self.moved @ sizes
        shape = residuals.shape
        return Calibrated(self.population, values, pulled.reshape(shape), left.reshape(shape))

    def influence(self, found: Calibrated, way: Clusters) -> Array:
        """With the residuals that leaving out each cluster would give."""
        return found.influence(self._left_out(found, lambda stage: stage.fitted, way))

    def _left_out(
        self, found: Calibrated, basis: Callable[[FirstStage], Array], way: Clusters | None = None
    ) -> Array:
        pairs = zip(self.stages, found.residuals, strict=True)
        return np.array([s.left_out(own[:, None], basis(s), way)[:, 0] for s, own in pairs])

    def test(self, found: Calibrated) -> ScoreTest | None:
        """Of the effect's value. The instruments must leave out."""
        if (weak := WeakestTreatment.among(self.stages)) is None:
            return None
        number = self.stages.index(weak.stage)
        influence = found.influence(self._left_out(found, lambda stage: stage.known))
        coefficient = self.baseline.terms[number].coefficient
        loading = found.representers[number] @ (weak.treatment * coefficient)
        return weak.tests(
            np.array([found.estimate]),
            [(slice(None), influence[:, None])],
            np.array([loading / np.mean(coefficient)]),
            found.residuals[number],
        )[0]


def _some_rows(stage: FirstStage) -> Array:
    return some_rows(stage.equation.weights, max(_LINE_ROWS, 10 * stage.design.width))
