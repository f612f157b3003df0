"""Confidence bands for a curve and for its slope."""

from __future__ import annotations

from typing import Any

import numpy as np
from attrs import evolve

from iv.first_stage.strength import STRONG_F
from iv.inference.band import Band, grid
from iv.inference.functionals import treatment
from iv.inference.refit import averages_along, refit
from iv.inference.setup import Setup
from iv.report.tables import check_level
from iv.selection.select import defers, select
from saddleplay.tables.table import Table
from saddleplay.threads import one_blas_thread


def confidence_band(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    column: Any = None,
    at: Any = None,
    level: float = 0.95,
    **keywords: Any,
) -> Band:
    """x ↦ the mean over the rows of g(X with `column` at x), and its slope, with bands.

    The estimator has one equation and smooth classes. `at` holds the points; by default up to 50,
    from the column's 5th to its 95th percentile. Further keywords are the data of `fit`,
    `sample_weight`, `clusters` and `random_state`.

    A fit that is best for prediction smooths too much for a band. So the centre is a refit, with no
    shape limit, whose prior on the column is as wide as the evidence allows.
    Its variance is the jackknife's plus that of the smoothing bias under that prior.

    >>> from iv import MinimaxIV
    >>> z, confounder = np.random.default_rng(0).normal(size=(2, 2000))
    >>> x = 2 * z + confounder
    >>> band = confidence_band(MinimaxIV(), x, np.sin(x) + confounder, instruments=z)
    >>> lower, upper = band.uniform
    >>> bool(np.all((lower < np.sin(band.x)) & (np.sin(band.x) < upper)))
    True
    """
    check_level(level)
    if unused := {"by", "n_folds", "n_repeats", "riesz"} & keywords.keys():
        raise TypeError(f"confidence_band does not take {sorted(unused)}.")
    setup = Setup.of(estimator, X, y, keywords | {"n_folds": 1})
    setup.require_one_target("A band")
    problem, settings = setup.problem, setup.estimator.settings(setup.problem)
    domain = problem.domains[0]
    learner = domain.unknown.learner
    single = len(problem.conditions) == len(problem.domains) == len(domain.points) == 1
    if not (single and settings.on_moments and learner.is_continuous):
        raise ValueError(
            "A band needs one condition, one unknown and smooth classes, as in MinimaxIV() or"
            " LinearIV(). Otherwise use an effect such as average_derivative."
        )
    table, key = treatment(setup, column)
    table = table.take(problem.counted)
    weights = domain.supports[0]
    values, weights = table.numbers(key)[weights > 0], weights[weights > 0]
    x = grid(values, weights) if at is None else Table.read(at, "at").vector()
    step = 1e-4 * np.ptp(values)
    with one_blas_thread():
        levels, scale = settings.standardization(problem)
        staged = setup.staged
        if (
            problem.equations
            and not problem.is_flexible
            and any(map(setup.estimator.leaves_out, staged.measured))
        ):
            staged = staged.jackknifed()
        standard = staged.problem.standardized(levels, scale)
        moved = [
            k
            for k, (origin, _) in enumerate(domain.encoder.keys)
            if origin in table.dependents(key)
        ]
        defer = defers(problem) and bool(domain.endogenous[moved].all())
        selection = select(standard, staged.stages, scale, defer)
        sizes, root = refit(selection, moved)
        both, points = np.column_stack([sizes, root]), np.r_[x - step, x, x + step]
        low, middle, high = np.split(
            averages_along(setup, selection, both, table, key, moved, points), 3
        )
    name, weak = table.name_of(key), setup.staged.strength < STRONG_F
    outcome = setup.data.whole(y, "y").name_of(0, "Outcome") if y is not None else "Curve"
    outcome = setup.estimator.quantity(outcome)
    middle[:, 0] += levels[0] / scale
    curve, slope = (
        Band.of(setup, (name, label), x, scale * own, level, values, weights, weak)
        for label, own in [(outcome, middle), (f"Slope of {outcome}", (high - low) / (2 * step))]
    )
    return evolve(curve, slope=slope)
