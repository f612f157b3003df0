"""A last linear step, so that an error in the Riesz representer cannot understate the variance.

A regularised representer is too small where the instruments are not strong, and then both the
correction and the standard error are. So along the functions' linear terms, the cross-fitted
residuals are fitted once more, and the representers take on what they miss.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from attrs import evolve, frozen

from iv.estimators.score_tests import ScoreTest, WeakestTreatment
from iv.first_stage.stage import FirstStage
from iv.first_stage.strength import StagedProblem
from iv.model.clusters import Clusters
from iv.model.curves import Curve, Line
from iv.model.problem import Probe, Problem
from iv.regression.partialling import Partialling
from iv.solvers.baseline import Baseline, LinearTerms
from iv.solvers.on_rows import moment_loss
from oracles import Array
from saddleplay.linalg import whiten
from saddleplay.slices import some_rows, spans

_CLEAR = 30.0  # a χ² that noise does not reach
_MOST_LEVERAGE = 0.9  # a share of a noisy sum can pass one
_LINE_ROWS = 500  # or ten for each term. Any line will do, since the last step fits it again


@frozen(eq=False)
class Calibrated:
    """Each row's m(g) as `values` (n,), and for each condition the weighted `representers` and the
    `residuals`, both (conditions, n). The `population` (n,) weights the values. `strength` is the
    F of the representer as an instrument, or infinite where it does not serve as one."""

    population: Array
    values: Array
    representers: Array
    residuals: Array
    strength: float = np.inf
    shares: Array | None = None

    @property
    def estimate(self) -> float:
        """The debiased estimate."""
        return float(self.population @ self.values + np.sum(self.representers * self.residuals))

    def influence(self, residuals: Array) -> Array:
        """What each row adds to its error, if the noise is these residuals."""
        own = self.population * (self.values - self.estimate)
        return np.asarray(own + np.sum(self.representers * residuals, axis=0))


def calibration_of(
    staged: StagedProblem,
    target: int,
    probes: Sequence[Probe],
    population: Array,
    leaves_out: Callable[[FirstStage], bool],
) -> TwoStage | Rescaling:
    """For the functional of function `target` that the `probes` state. The `population` (n,)
    weights the rows.

    Either kind's `apply` takes m(ĝ) (n,), and the residuals and the weighted representers, both
    (conditions, n).
    """
    problem = staged.problem
    if problem.equations is None or None in staged.stages:
        return Rescaling.along_lines(problem, target, probes, population)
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
    moved = _applied(probes, terms[target].at)
    moved -= level[:, None] * terms[target].regressors(slice(0, len(problem)))
    return TwoStage(stages, Baseline(terms, moments), target, level, moved, population)


@frozen(eq=False)
class TwoStage:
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
        """See `calibration_of`."""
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


@frozen(eq=False)
class Rescaling:
    """For any other problem, where it is not known which instrument serves which term.

    The representer itself instruments one line: the one that moves the functional most for the size
    of its effects. That only stretches the representer, which so stays orthogonal to the controls.
    `effect` (conditions, n) is what that line adds to the residuals, and `moved` (n,) what it adds
    to each row's m(g). Both are None for a functional that no line moves, such as a curvature.
    """

    clusters: Clusters
    population: Array
    effect: Array | None
    moved: Array | None

    @staticmethod
    def along_lines(
        problem: Problem, target: int, probes: Sequence[Probe], population: Array
    ) -> Rescaling:
        """Among a constant and a slope in each column, for every function."""
        means = [weights @ X for X, weights in (domain.stacked for domain in problem.domains)]
        places = spans(1 + len(mean) for mean in means)

        def lines(function: int, X: Array) -> Array:
            return np.column_stack([np.ones(len(X)), X - means[function]])

        effects = np.zeros((places[-1].stop, len(problem.conditions), len(problem)))
        for m, each in enumerate(problem.conditions):
            for j, slot, coefficient in each.calls:
                effects[places[j], m] += coefficient * lines(j, problem.domains[j].points[slot]).T
        weights = np.concatenate([each.weights for each in problem.conditions])
        effects = effects.reshape(len(effects), -1)
        root = whiten((effects * weights) @ effects.T)
        moved = _applied(probes, lambda X: lines(target, X)) @ root[places[target]]
        line = population @ moved
        gain, moved = line @ line, moved @ line
        if gain**2 <= (_CLEAR + 2 * len(line)) * np.sum((population * (moved - gain)) ** 2):
            return Rescaling(problem.clusters, population, None, None)
        effect = (root @ line @ effects).reshape(len(problem.conditions), -1)
        return Rescaling(problem.clusters, population, effect / gain, moved / gain)

    def beyond_lines(self, curves: Sequence[Curve]) -> list[Curve]:
        """As they are, since this step fits only one line."""
        return list(curves)

    def beyond_tests(
        self, number: int, representer: Callable[[Array], Array], rows: Array
    ) -> Array:
        """As it is, since this step has no instruments of its own."""
        return representer(rows)

    def apply(self, plain: Array, residuals: Array, representers: Array) -> Calibrated:
        """See `calibration_of`."""
        if self.effect is None or self.moved is None:
            return Calibrated(self.population, plain, representers, residuals)
        pulls = -np.sum(representers * self.effect, axis=0)
        if not (pull := pulls.sum()) > 0:
            return Calibrated(self.population, plain, representers, residuals, 0.0)
        size, shares = np.sum(representers * residuals) / pull, pulls / pull
        centred = (shares - self.population)[:, None]
        noise = self.clusters.combined(
            [w.covariance([(slice(None), centred)]) for w in self.clusters.ways]
        )
        return Calibrated(
            self.population,
            plain + size * self.moved,
            representers / pull,
            residuals + size * self.effect,
            1 / max(float(noise[0, 0]), 1e-300),
            shares,
        )

    def influence(self, found: Calibrated, way: Clusters) -> Array:
        """The residuals are held out already, but for the one line. A cluster's leverage on that is
        its share of the line's moment."""
        influence = found.influence(found.residuals)
        if found.shares is None:
            return influence
        leverage = way.spread(way.totals(found.shares[:, None])[:, 0])
        return np.asarray(influence / (1 - leverage.clip(0, _MOST_LEVERAGE)))

    def test(self, found: Calibrated) -> ScoreTest | None:
        """Of the effect's value, with the representer as the one instrument."""
        if found.shares is None:
            return None
        added = np.column_stack([found.influence(found.residuals), found.shares])
        return ScoreTest.of_ratios(
            np.array([found.estimate]), [(slice(None), added)], self.clusters
        )[0]


def _applied(probes: Sequence[Probe], terms: Any) -> Array:
    """The functional of each term, on each row."""
    return np.asarray(sum(terms(X) * np.reshape(factor, (-1, 1)) for X, factor in probes))
