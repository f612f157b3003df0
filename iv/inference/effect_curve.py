"""The effect of a treatment as a curve along a covariate."""

from __future__ import annotations

from typing import Any

import numpy as np
from attrs import evolve
from scipy.interpolate import BSpline

from iv.first_stage.strength import STRONG_F, warn_if_weak
from iv.inference.band import Band, grid
from iv.inference.calibration.base import Calibrated
from iv.inference.cautions import cautions
from iv.inference.engine import CrossFit
from iv.inference.estimands import assumptions
from iv.inference.functionals import contrast, derivative, treatment
from iv.inference.labels import moved_by_instruments, refuse_outcome
from iv.inference.question import Question
from iv.inference.setup import Setup
from iv.model.equation import Equation
from iv.model.leverage import left_out
from iv.regression.partialling import Partialling
from iv.report.tables import check_level
from oracles import Array
from saddleplay.linalg import effective_rows, orthonormalizer, standardized
from saddleplay.tables.table import Table
from saddleplay.threads import one_blas_thread

_F_PER_TERM = 3 * STRONG_F  # so that most of the covariate's range has a strong first stage
_CLUSTERS_PER_TERM = 5


def effect_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    along: Any,
    column: Any = None,
    values: tuple[Any, Any] | None = None,
    at: Any = None,
    n_terms: int | None = None,
    level: float = 0.95,
    **keywords: Any,
) -> Band:
    """v ↦ E[effect | covariate = v], with pointwise and uniform bands.

    The effect is the slope in the endogenous `column`, or its contrast between two `values`. The
    covariate `along` is a column of n numbers, or the name of one in X, and the treatment must not
    affect it. `at` holds the points, by default from its 5th to its 95th percentile.

    The debiased scores of `average_derivative` are projected on a spline of `n_terms` terms, and
    the bands are for that projection. By default there are n^(1/5) + 4, or as many as the
    instruments and the clusters can carry. Where the instruments are weak, the bands are unbounded.

    >>> from iv import MinimaxIV
    >>> z, confounder, age = np.random.default_rng(0).normal(size=(3, 4000))
    >>> x = 2 * z + confounder
    >>> X, y = np.column_stack([x, age]), x * age**2 + confounder
    >>> curve = effect_curve(MinimaxIV(endogenous=[0]), X, y, instruments=z, along=age, at=[0, 1])
    >>> curve.estimate.round(1) + 0
    array([0., 1.])
    """
    check_level(level)
    if "by" in keywords:
        raise TypeError("effect_curve does not take by. Call it on each group's rows.")
    setup = Setup.of(estimator, X, y, keywords)
    setup.require_one_target("effect_curve")
    table, key = treatment(setup, column)
    if values is None:
        terms, _ = derivative(setup, table, key, None)
        label = f"Slope of {setup.outcome} in {table.name_of(key)}"
    else:
        terms = contrast(setup, table, key, values)
        label = f"Effect of {table.name_of(key)}: {values[1]} vs {values[0]}"
    question = Question.of(setup, terms)
    equation = _equation(setup, question)
    name, covariate = _covariate(setup, table, along, equation)
    weights, clusters = equation.weights, equation.clusters
    x = grid(covariate, weights) if at is None else Table.read(at, "at").vector()
    basis = _spline(covariate, weights, n_terms or _default_terms(setup, weights))
    if not (covariate.min() <= x.min() and x.max() <= covariate.max()):
        raise ValueError(f"at lies outside the range of {name}, where the data say nothing.")
    notes = moved_by_instruments(setup, standardized(basis(covariate), weights), "along")
    notes += cautions(setup.problem, question)

    fit = CrossFit.of(setup, question)
    with one_blas_thread():
        line = _unit_line(equation, question)
        slope = setup.problem.conditions[0].calls[-1].coefficient
        draws = [_project(each, equation, slope, line, basis(covariate)) for each in fit.draws]
    sizes, influence, shares = (np.mean(part, axis=0) for part in zip(*draws, strict=True))
    pairs, rows = zip(clusters.ways, influence, strict=True), basis(x)
    covariance = clusters.combined([way.covariance([(slice(None), own)]) for way, own in pairs])
    covariance += fit.doubt  # the terms sum to one, so this is a doubt about the curve's level
    spectrum, axes = np.linalg.eigh(covariance)
    local = np.sum(rows @ clusters.covariance([(slice(None), shares)]) * rows, axis=1)
    strengths = np.minimum(1 / local.clip(min=1e-300), fit.strength)
    if setup.staged.strength >= STRONG_F:
        warn_if_weak(strengths.min(), f"{name} = {x[strengths.argmin()]:.4g}", stacklevel=2)
    band = Band.of(
        setup,
        (name, label),
        x,
        rows @ np.column_stack([sizes, axes * np.sqrt(spectrum.clip(min=0))]),
        level,
        covariate,
        weights,
        weak=strengths < STRONG_F,
    )
    about = f"This estimates the mean effect at each {name}, as a spline of {len(sizes)} terms."
    stated = [about, f"It assumes: {' '.join(assumptions(setup))}", *band.notes, *notes]
    return evolve(band, notes=stated)


def _equation(setup: Setup, question: Question) -> Equation:
    equations = setup.problem.equations or []
    if len(equations) != 1 or not setup.staged.measured or not equations[0].weights.all():
        raise ValueError("effect_curve needs one instrumented equation, as in MinimaxIV().")
    if (question.moved & ~equations[0].endogenous).any() or not question.moved.any():
        raise ValueError("effect_curve needs an endogenous column to move.")
    return equations[0]


def _covariate(setup: Setup, table: Table, along: Any, equation: Equation) -> tuple[str, Array]:
    """Its name, and its values on the rows in use."""
    if isinstance(along, str):
        along = Table(table.label, (along,), [table.numbers(along)])
    own = setup.data.table(along, "along")
    covariate = own.vector()
    order = np.argsort(covariate)

    def follows(values: Array) -> bool:
        steps = np.diff(values[order])
        return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))

    refuse_outcome(setup, follows, "along")
    if any(map(follows, equation.regressors[:, equation.endogenous].T)):
        raise ValueError("along is an endogenous column. Use the slope of confidence_band.")
    return own.name_of(0, "covariate"), covariate


def _default_terms(setup: Setup, weights: Array) -> int:
    """Somewhat more than would predict best, so that the bands need not allow for smoothing."""
    stage, clusters = setup.staged.measured[0], setup.problem.clusters
    most = setup.staged.strength * stage.freedom[-1] ** 0.5 / _F_PER_TERM
    rows = effective_rows(weights) ** 0.2 + 4
    return int(max(min(rows, most, clusters.fewest / _CLUSTERS_PER_TERM), 2))


def _spline(covariate: Array, weights: Array, count: int) -> Any:
    """B-splines with knots at quantiles. They are cubic if there are enough, and sum to one."""
    distinct = len(np.unique(covariate))
    if count < 2 or distinct < 2:
        raise ValueError("n_terms must be at least 2, and along must vary.")
    count = min(count, distinct)
    degree, low, high = min(count - 1, 3), covariate.min(), covariate.max()
    shares = np.linspace(0, 1, count - degree + 1)[1:-1]
    inner = np.unique(np.quantile(covariate, shares, method="inverted_cdf", weights=weights))
    knots = np.r_[
        [low] * (degree + 1), inner[(low < inner) & (inner < high)], [high] * (degree + 1)
    ]
    return lambda values: BSpline.design_matrix(values, knots, degree).toarray()


def _unit_line(equation: Equation, question: Question) -> Array:
    """On each row, the line in the moved columns whose mean effect is one, less the controls."""
    moved = question.moved
    gains = sum((equation.weights * c) @ X[:, moved] for X, c in question.probes)
    left = Partialling.of_controls(equation).remove(equation.regressors[:, moved])
    spreads = equation.weights @ left**2
    return np.asarray(left @ (gains / spreads) / np.sum(gains**2 / spreads))


def _project(
    found: Calibrated, equation: Equation, slope: Array | float, line: Array, basis: Array
) -> tuple[Array, Array, Array]:
    """The spline's coefficients, each row's influence on them for each way of clustering, and each
    row's share of the first stage's noise.

    They are those of ĝ's own effects, plus those of a last linear step, in which the `line` times
    each spline term is instrumented by the representer times that term. The residual holds g times
    `slope`.
    """
    weights, fixed_effects = equation.weights, equation.fixed_effects
    partialling = Partialling.of_controls(equation, basis)
    tilted = evolve(partialling, fixed_effects=fixed_effects.tilted(slope)[0])
    regressors = tilted.remove(line[:, None] * basis) * -np.reshape(slope, (-1, 1))
    tests = tilted.remove((found.representers[0] / weights)[:, None] * basis)
    solver = (tests * weights[:, None]) @ np.linalg.pinv(regressors.T * weights @ tests)
    residual = partialling.remove(found.residuals.T)[:, 0]
    step = residual @ solver
    plain = (basis * weights[:, None]) @ np.linalg.pinv(basis.T * weights @ basis)
    own = found.values @ plain
    left, spread = residual - regressors @ step, found.values - basis @ own
    fitted = np.hstack([equation.controls, equation.learned.predictions, basis, tests])
    fitted = fixed_effects.remove(fitted)
    fitted = fitted @ orthonormalizer(fitted, weights)
    influence = [
        solver * left_out(left[:, None], fitted.__getitem__, fixed_effects, way)
        + plain * spread[:, None]
        for way in equation.clusters.ways
    ]
    line = line * -slope
    noise = line - tests @ np.linalg.lstsq(tests * weights[:, None] ** 0.5, line * weights**0.5)[0]
    return own + step, np.array(influence), solver * noise[:, None]
