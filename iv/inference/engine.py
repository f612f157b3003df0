"""Cross-fitted, debiased estimates of linear functionals.

For θ = E[m(g)], each row's score is m(ĝ) + Σₘ q̂ₘ·r̂ₘ, with ĝ and the Riesz representers q̂ fitted on
the other folds. An error in ĝ then moves θ̂ only by its product with the error in q̂.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np
from attrs import evolve, frozen

from iv.estimators.score_tests import ScoreTest
from iv.first_stage.stage import FirstStage
from iv.inference.calibration.base import Calibrated, Calibration
from iv.inference.calibration.fixed_point import FixedPoint
from iv.inference.calibration.rescaling import Rescaling
from iv.inference.calibration.two_stage import TwoStage
from iv.inference.curvature import balanced
from iv.inference.held_out import held_out
from iv.inference.question import Question
from iv.inference.setup import Setup
from iv.model.clusters import freedom_of
from iv.model.equation import shares
from oracles import Array
from saddleplay.threads import one_blas_thread


@frozen(eq=False)
class CrossFit:
    """One question's scores under each draw of the folds. `held` has each draw's m(ĝ), residuals
    and weighted representers, before the `calibration`.

    `unresolved` is the bias that a smooth curve as large as the noise could cause if ĝ missed it.
    `inherited` is the `doubt` of the fit that the folds came from, if that is another.
    """

    setup: Setup
    question: Question
    calibration: Calibration
    held: list[list[Array]]
    draws: list[Calibrated]
    unresolved: float = 0.0
    inherited: float = 0.0

    @staticmethod
    def of(setup: Setup, question: Question) -> CrossFit:
        """This is where the folds are fitted."""
        with one_blas_thread():
            calibration = _calibration(setup, question, setup.estimator.leaves_out)
        held = held_out(setup, question, calibration)
        with one_blas_thread():
            bias = 0.0
            if isinstance(calibration, TwoStage) and setup.problem.is_flexible:
                held, bias = balanced(setup.problem, question, calibration, held)
            draws = [calibration.apply(*each) for each in held]
        noise = np.sqrt(setup.problem.weights @ draws[0].residuals[-1] ** 2)
        return CrossFit(setup, question, calibration, held, draws, float(bias * noise))

    def within(self, setup: Setup, question: Question) -> CrossFit:
        """The same folds for a part of the population, with the linear step of another problem on
        the same rows."""
        factor = question.population / (setup.problem.weights @ question.population)
        held = [[plain, residuals, factor * q] for plain, residuals, q in self.held]
        with one_blas_thread():
            calibration = _calibration(setup, question, setup.estimator.leaves_out)
            draws = [calibration.apply(*each) for each in held]
            return CrossFit(setup, question, calibration, held, draws, self.unresolved, self.doubt)

    @property
    def curved(self) -> bool:
        """Whether the folds add curves to a linear step."""
        return isinstance(self.calibration, TwoStage) and self.setup.problem.is_flexible

    @property
    def sees_only_lines(self) -> bool:
        """Whether one instrument of two values stands for a treatment of more."""
        if not (self.curved and self.question.moves_endogenous(self.setup.problem)):
            return False
        equation = self.setup.staged.measured[self.question.target].equation
        Z = equation.instruments[:, equation.excluded]
        X = equation.regressors[:, equation.endogenous]
        return Z.shape[1] == 1 and len(np.unique(Z)) == 2 < len(np.unique(X))

    @property
    def freedom(self) -> float:
        """Of the jackknife variance. A cluster counts by its share of the representers."""
        problem, found = self.setup.problem, self.draws[0].representers
        weights = np.array([each.weights for each in problem.conditions])
        own = np.sum(found**2 / np.where(weights > 0, weights, np.inf), axis=0)
        own /= own.sum() or 1.0
        return float(freedom_of(problem.clusters.effective([(slice(None), own[:, None])]))[0])

    @property
    def strength(self) -> float:
        """The lower F of the first stage's, and the representer's on held-out rows."""
        return min(self.setup.staged.strength, float(np.median([d.strength for d in self.draws])))

    @property
    def influence(self) -> Array:
        """Of shape (ways of clustering, draws, n)."""
        ways = self.setup.problem.clusters.ways
        return np.array([[self.calibration.influence(d, way) for d in self.draws] for way in ways])

    @cached_property
    def doubt(self) -> float:
        """A variance for the part of the estimate that rests on ĝ's curves alone.

        With an exact representer the estimate would not depend on ĝ. Where the instruments cannot
        confirm a curve in an endogenous column, it does, and the curve may be false. So whatever
        ĝ's curves add beyond noise counts as two standard errors.
        """
        problem = self.setup.problem
        if not (self.curved and self.question.moves_endogenous(problem)):
            return self.inherited
        outcomes, excess = np.array([each.outcome for each in problem.conditions]), []
        for draw, (plain, _, representers) in zip(self.draws, self.held, strict=True):
            lines = self.calibration.apply(0 * plain, outcomes, representers)
            gap = draw.influence(draw.residuals) - lines.influence(lines.residuals)
            noise = np.sum(problem.clusters.totals(gap[:, None]) ** 2)
            excess.append(max((draw.estimate - lines.estimate) ** 2 / 4 - noise, 0.0))
        return float(np.median(excess))

    def test(self) -> ScoreTest | None:
        """The score test of the median draw, to which the draws' spread adds noise. None if the
        weak instruments leave no limit that a test could find."""
        calibration, draws = self.calibration, self.draws
        if not all(map(self.setup.estimator.leaves_out, self.setup.staged.measured)):
            calibration = _calibration(self.setup, self.question, lambda stage: True)
            draws = [calibration.apply(*each) for each in self.held]
        estimates = np.array([each.estimate for each in draws])
        centre = float(np.median(estimates))
        test = calibration.test(draws[np.abs(estimates - centre).argmin()])
        if test is None or not self.setup.staged.strength:
            return None
        spread = np.diag([np.median((estimates - centre) ** 2) + self.doubt, 0.0])
        return evolve(test, centre=centre, covariance=test.covariance + spread)


def _calibration(
    setup: Setup, question: Question, leaves_out: Callable[[FirstStage], bool]
) -> Calibration:
    problem, target, probes = setup.problem, question.target, question.probes
    population = shares(problem.weights * question.population)
    if problem.equations is not None and None not in setup.staged.stages:
        return TwoStage.of(setup.staged, target, probes, population, leaves_out)
    if FixedPoint.fits(problem):
        return FixedPoint.of(problem, probes, population)
    return Rescaling.along_lines(problem, target, probes, population)
