"""Whether to trust a fit: instrument strength, ill-posedness, and a test of the moments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen
from scipy.special import chdtrc

from iv.declaration import Condition, Unknown
from iv.estimator import MomentEstimator
from iv.first_stage.strength import STRONG_F, effective_rows
from iv.held_out import RankPowers, contributions
from iv.inference.bound import Bound
from iv.inference.folds import Fold, fit_without, warn_of
from iv.inference.least_squares import LeastSquares
from iv.inputs.equation import Equation
from iv.report.summary import Summarized, Summary
from oracles import Array
from saddleplay.linalg import whiten
from saddleplay.slices import some_rows
from saddleplay.tasks import run_tasks

_MOST_ROWS = 100_000  # enough for a correlation


class Strength(NamedTuple):
    """How the instruments move one endogenous column, beyond what the controls do.

    `f` and `partial_r2` are the linear first stage's, and `robust_f` is its Wald statistic per
    instrument. The nonparametric pair compares two regressions with `Automatic` classes.
    `ill_posedness` is how much more noise a cubic in the column suffers than in a regression: one
    over the instruments' least canonical correlation with such cubics.
    """

    column: str
    f: float
    robust_f: float
    partial_r2: float
    nonparametric_f: float
    nonparametric_r2: float
    ill_posedness: float


class MomentTest(NamedTuple):
    """A χ² test that a condition's held-out residuals are unrelated to its instruments."""

    statistic: float
    degrees_of_freedom: int
    p_value: float


@frozen(eq=False, repr=False)
class Diagnostics(Summarized):
    """The `strengths` of each endogenous column, and the `moment_tests` of each condition."""

    strengths: Sequence[Strength]
    moment_tests: Sequence[MomentTest]
    facts: dict[str, Any]

    def summary(self) -> Summary:
        """A row for each endogenous column, and what to make of them."""
        titles = "column", "F", "robust F", "partial R²", "nonpar. F", "nonpar. R²", "ill-posedness"
        facts, notes = dict(self.facts), []
        for number, (statistic, freedom, p_value) in enumerate(self.moment_tests, 1):
            name = f"Held-out moment test{f' {number}' * (len(self.moment_tests) > 1)}"
            facts[name] = f"χ²({freedom}) = {statistic:.1f}, p = {p_value:.2g}"
            if p_value < 0.01:
                notes.append(
                    f"{name} fails: an instrument is invalid, or the class misses the curve."
                )
        for each in self.strengths:
            if max(each.f, each.nonparametric_f) < STRONG_F:
                notes.append(f"The instruments for {each.column} are weak.")
            elif each.ill_posedness > 30:
                notes.append(f"The instruments say little about curvature in {each.column}.")
        table = dict(zip(titles, zip(*self.strengths, strict=True), strict=False))
        return Summary("Diagnostics", facts, table, notes)


def diagnose(estimator: Any, X: Any, y: Any, **keywords: Any) -> Diagnostics:
    """Diagnostics for an estimator on the data of its `fit`. It takes the keywords of `Options`.

    The moment test scores each fold under a fit on the others. It is conservative along directions
    that the fit can match, so a pass does not prove that an instrument is valid.

    >>> from iv import LinearIV
    >>> z, confounder = np.random.default_rng(0).normal(size=(2, 2000))
    >>> x = 2 * z + confounder
    >>> report = diagnose(LinearIV(), x, x**2 + confounder, instruments=z)
    >>> round(report.strengths[0].partial_r2, 1), report.moment_tests[0].p_value < 0.001
    (0.8, True)
    """
    bound = Bound.of(estimator, X, y, {"n_folds": 5, "n_repeats": 1} | keywords)
    problem, folds = bound.problem, bound.draws()[0]
    held = run_tasks(
        _residuals, (bound.estimator, problem), folds, bound.options.n_jobs, bound.options.verbose
    )
    residuals = np.empty((len(problem.restrictions), len(problem)))
    residuals[:, np.concatenate([fold.rows for fold in folds])] = np.hstack(
        [own for own, _ in held]
    )
    warn_of([message for _, messages in held for message in messages], stacklevel=2)
    tests = []
    for each, residual in zip(problem.restrictions, residuals, strict=True):
        added = list(contributions(residual, each.given, each.weights, each.excluded, each.probes))
        root = whiten(bound.clusters.covariance(added))
        statistic = float(np.sum((sum(own.sum(axis=0) for _, own in added) @ root) ** 2))
        tests.append(MomentTest(statistic, root.shape[1], float(chdtrc(root.shape[1], statistic))))
    strengths = [found for stage in bound.stages for found in _strengths(stage.equation, bound)]
    return Diagnostics(strengths, tests, bound.facts)


def _residuals(shared: Any, fold: Fold) -> tuple[Array, list[str]]:
    estimator, problem = shared
    shortfalls: list[str] = []
    curves = fit_without(estimator, problem, fold, shortfalls)
    return np.array(problem.residuals(curves, fold.rows)), shortfalls


class _Regression(MomentEstimator):
    def declare(self, X: Any, y: Any) -> Condition:
        return Condition(y - Unknown()(X), given=X)


def _unexplained(X: Array, target: Array, weights: Array) -> tuple[Array, float]:
    """The residuals of a regression, and its degrees of freedom."""
    if not X.shape[1]:
        return target - weights @ target, 1.0
    model = _Regression().fit(X, target, sample_weight=weights)
    return target - model.predict(X), 1 + sum(each.degrees_of_freedom for each in model.choices_)


def _strengths(equation: Equation, bound: Bound) -> list[Strength]:
    found, weights, rows = [], equation.weights, effective_rows(equation.weights)
    controls = equation.instruments[:, ~equation.excluded]
    for column, linear in LeastSquares.of(equation, None).first_stages(bound.clusters).items():
        x = equation.regressors[:, column]
        before, used = _unexplained(controls, x, weights)
        after, more = _unexplained(equation.instruments, x, weights)
        share = max(1 - float(weights @ after**2) / float(weights @ before**2), 0.0)
        statistic = share / max(1 - share, 1e-15) * (rows - more) / max(more - used, 1)
        name = equation.reader.names[column]
        found.append(Strength(name, *linear, statistic, share, _ill_posedness(equation, x)))
    return found


def _ill_posedness(equation: Equation, x: Array) -> float:
    rows = some_rows(equation.weights, _MOST_ROWS)
    weights = equation.weights[rows] / equation.weights[rows].sum()

    def basis(columns: Array, degree: int, excluded: Array | None = None) -> Array:
        features = RankPowers.of(columns, weights, degree, excluded).orthonormal(columns, weights)
        return features(columns) * np.sqrt(weights)[:, None]

    instruments = equation.instruments[rows]
    known = basis(instruments[:, ~equation.excluded], 4)
    tests = basis(instruments, 4, equation.excluded)
    cubics = basis(x[rows, None], 3)
    cubics = cubics - known @ (known.T @ cubics)
    cubics = cubics @ whiten(cubics.T @ cubics, np.ones(cubics.shape[1]))
    explained = np.linalg.eigvalsh((cubics.T @ tests) @ (tests.T @ cubics))[0]
    chance = max(tests.shape[1] - known.shape[1] - cubics.shape[1] + 1, 0) / effective_rows(weights)
    return float((explained - chance) ** -0.5) if explained - chance > 1e-9 else np.inf
