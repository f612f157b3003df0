"""Confidence bands for a curve and for its slope."""

from __future__ import annotations

from typing import Any

import numpy as np
from attrs import evolve, frozen
from scipy.special import stdtrit

from iv.first_stage.strength import STRONG_F
from iv.inference.functionals import treatment
from iv.inference.refit import averages_along, refit
from iv.inference.setup import Setup
from iv.report.plots import plot_band
from iv.report.summary import Summarized, Summary
from iv.report.tables import check_level
from iv.selection.select import defers, select
from oracles import Array
from saddleplay.tables.table import Table
from saddleplay.threads import one_blas_thread

_DRAWS = 4000
_WEAK_NOTE = "Where the instruments are weak, no band is drawn. An effect still gets an interval."


@frozen(eq=False, repr=False)
class Band(Summarized):
    """A function of one `column` at the points `x`, with its `std_error`, all of shape (points,).

    `pointwise` and `uniform` are (lower, upper). The first holds the truth at any one point, and
    the second at all of them at once, with probability `level`. A curve's `slope` is another
    `Band`.
    """

    column: str
    label: str
    x: Array
    estimate: Array
    std_error: Array
    level: float
    critical_values: tuple[float, float]
    density: tuple[Array, Array]
    facts: dict[str, Any]
    slope: Band | None = None

    def _ends(self, critical: float) -> tuple[Array, Array]:
        return self.estimate - critical * self.std_error, self.estimate + critical * self.std_error

    @property
    def pointwise(self) -> tuple[Array, Array]:
        """The pointwise band's lower and upper ends."""
        return self._ends(self.critical_values[0])

    @property
    def uniform(self) -> tuple[Array, Array]:
        """The uniform band's lower and upper ends."""
        return self._ends(self.critical_values[1])

    def summary(self) -> Summary:
        """A row for each point."""
        table: dict[str, Any] = {
            "x": self.x,
            "estimate": self.estimate,
            "std. error": self.std_error,
        }
        for name, ends in ("pointwise", self.pointwise), ("uniform", self.uniform):
            table |= {f"{name} lower": ends[0], f"{name} upper": ends[1]}
        notes = [_WEAK_NOTE] * bool(np.isinf(self.std_error).any())
        facts = {"x": self.column, "Level": self.level} | self.facts
        return Summary(self.label, facts, table, notes)

    def plot(self, ax: Any = None) -> Any:
        """Draw the curve, its bands and the data's density, and return matplotlib's axes."""
        return plot_band(self, ax)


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
    Its variance is the sandwich's plus that of the smoothing bias under that prior.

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
    setup = Setup.of(estimator, X, y, keywords)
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
    x = _points(values, weights) if at is None else Table.read(at, "at").vector()
    step = 1e-4 * np.ptp(values)
    with one_blas_thread():
        levels, scale = settings.standardization(problem)
        standard = problem.standardized(levels, scale)
        moved = [
            k
            for k, (origin, _) in enumerate(domain.encoder.keys)
            if origin in table.dependents(key)
        ]
        defer = defers(problem) and bool(domain.endogenous[moved].all())
        selection = select(standard, setup.staged.stages, scale, defer)
        sizes, root = refit(selection, moved)
        both, points = np.column_stack([sizes, root]), np.r_[x - step, x, x + step]
        low, middle, high = np.split(
            averages_along(setup, selection, both, table, key, moved, points), 3
        )
    rng = np.random.default_rng(setup.draws()[0][0].seed)
    edges = np.histogram_bin_edges(x, min(30, len(x)))
    density = np.histogram(values, edges, weights=weights)
    facts = {k: v for k, v in setup.facts.items() if k != "Cross-fitting"}
    outcome = setup.data.whole(y, "y").name_of(0, "Outcome") if y is not None else "Curve"

    def band(label: str, averages: Array, offset: float) -> Band:
        errors = np.linalg.norm(averages[:, 1:], axis=1)
        standard = averages[:, 1:] / np.where(errors > 0, errors, np.inf)[:, None]
        root = np.asarray(np.linalg.qr(standard.T, "r"))
        sups = np.abs(rng.standard_normal((_DRAWS, len(root))) @ root).max(axis=1)
        each = float(stdtrit(problem.clusters.count - 1, (1 + level) / 2))
        inflation = each / float(stdtrit(1e9, (1 + level) / 2))
        critical = each, max(each, inflation * float(np.quantile(sups, level)))
        errors = np.where(setup.staged.strength < STRONG_F, np.inf, scale * errors)
        estimate = offset + scale * averages[:, 0]
        return Band(table.name_of(key), label, x, estimate, errors, level, critical, density, facts)

    slope = band(f"Slope of {outcome}", (high - low) / (2 * step), 0.0)
    return evolve(band(outcome, middle, float(levels[0])), slope=slope)


def _points(values: Array, weights: Array) -> Array:
    low, high = np.quantile(values, [0.05, 0.95], method="inverted_cdf", weights=weights)
    distinct = np.unique(values[(low <= values) & (values <= high)])
    return distinct if len(distinct) <= 50 else np.linspace(low, high, 50)
