"""Whether to trust a fit: instrument strength, ill-posedness, and a test of the moments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, frozen

from iv.estimators.least_squares import MomentTest, linear_fits
from iv.estimators.score import contributions
from iv.first_stage.controls import with_control_functions
from iv.first_stage.stage import FirstStage, curved_stage
from iv.first_stage.strength import STRONG_F
from iv.inference.folds import Fold, FoldFitter, warn_of
from iv.inference.setup import Setup
from iv.model.equation import ControlFunctions, Equation
from iv.regression.partialling import Partialling
from iv.regression.rank_powers import RankPowers
from iv.report.summary import Summarized
from oracles import Array
from saddleplay.linalg import effective_rows, whiten
from saddleplay.slices import some_rows
from saddleplay.summary import Summary
from saddleplay.tasks import run_tasks
from saddleplay.threads import one_blas_thread

_MOST_ROWS = 100_000  # enough for a correlation


class Strength(NamedTuple):
    """How the instruments move one endogenous column, beyond what the controls do.

    `f` and `partial_r2` are the linear first stage's, and `robust_f` is its Wald statistic per
    instrument. The nonparametric pair allows for curves in the controls and the instruments.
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
        for number, test in enumerate(self.moment_tests, 1):
            name = f"Held-out moment test{f' {number}' * (len(self.moment_tests) > 1)}"
            facts[name] = str(test)
            if test.p_value < 0.01:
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
    setup = Setup.of(estimator, X, y, {"n_folds": 5, "n_repeats": 1} | keywords)
    setup.require_one_target("A diagnosis")
    problem, folds = setup.problem, setup.draws()[0]
    held = run_tasks(
        _residuals,
        FoldFitter.of(setup.estimator, setup.staged, len(folds)),
        folds,
        setup.options.n_jobs,
        setup.options.verbose,
    )
    residuals = np.empty((len(problem.conditions), len(problem)))
    residuals[:, np.concatenate([fold.rows for fold in folds])] = np.hstack(
        [own for own, _ in held]
    )
    warn_of([message for _, messages in held for message in messages], stacklevel=2)
    tests = []
    for each, residual in zip(problem.conditions, residuals, strict=True):
        if each.stated is not None and (each.fixed_effects or each.stated.learned.rough):
            residual = Partialling.of_controls(each.stated).remove(residual[:, None])[:, 0]
        added = contributions(residual, each.given, each.weights, each.excluded, each.probes)
        tests.append(MomentTest.of(added, each.fixed_effects.groups(problem.clusters)))
    strengths = [
        found for stage in setup.staged.measured for found in _strengths(stage, problem.is_flexible)
    ]
    return Diagnostics(strengths, tests, setup.facts)


def _residuals(fitter: FoldFitter, fold: Fold) -> tuple[Array, list[str]]:
    shortfalls: list[str] = []
    with one_blas_thread():
        curves = fitter.without(fold, shortfalls)
    return np.array(fitter.staged.problem.residuals(curves, fold.rows)), shortfalls


def _strengths(stage: FirstStage, flexible: bool) -> list[Strength]:
    equation, nothing = stage.equation, stage.equation.curves[:, :0]
    lines = evolve(equation, learned=ControlFunctions(nothing), curves=nothing)
    learned = evolve(equation, curves=nothing) if flexible else with_control_functions(equation)
    linear, curved = linear_fits(FirstStage.of(lines)), linear_fits(curved_stage(learned))
    return [
        Strength(
            equation.encoder.names[k],
            *fit,
            curved[k].robust_f,
            curved[k].partial_r2,
            _ill_posedness(equation, equation.regressors[:, k]),
        )
        for k, fit in linear.items()
    ]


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
