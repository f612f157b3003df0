"""The curves in the controls that predict an instrument or an endogenous column.

Once an instrument's regression on the controls is itself a control, the instrument is unrelated to
whatever else the controls do to the outcome.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from attrs import frozen
from scipy.linalg import block_diag
from scipy.special import chdtri

from iv.first_stage.strength import effective_rows
from iv.inputs.equation import Equation
from iv.sieve.regression import beyond_lines, fitted_curves, standardized
from oracles import Array, Function
from oracles.classes.indexes import directions
from saddleplay.slices import some_rows

_SEARCHED_ROWS = 200_000
_MOST_TARGETS, _MOST_COLUMNS = 6, 12
_REACH, _BINS = 2.5, 16  # in standard deviations, and the bins across that


@frozen(eq=False)
class Powers:
    """Squares and cubes of some standardised columns, held constant beyond the sample's range."""

    columns: Array
    exponents: Array
    mean: Array
    spread: Array
    low: Array
    high: Array

    @staticmethod
    def of(regressors: Array, columns: Array, weights: Array) -> Powers:
        """Both powers of each of these columns."""
        columns = columns.repeat(2)
        values, exponents = regressors[:, columns], 2 + np.arange(len(columns)) % 2
        mean = weights @ values
        spread = np.sqrt(weights @ (values - mean) ** 2)
        return Powers(columns, exponents, mean, spread, values.min(axis=0), values.max(axis=0))

    def __call__(self, regressors: Array) -> Array:
        standard = (regressors[:, self.columns].clip(self.low, self.high) - self.mean) / self.spread
        return standard * standard * np.where(self.exponents == 3, standard, 1.0)

    def select(self, terms: Array) -> Powers:
        """Only these terms."""
        fields = self.columns, self.exponents, self.mean, self.spread, self.low, self.high
        return Powers(*(each[terms] for each in fields))


@frozen(eq=False)
class ControlCurves:
    """Regressors ↦ their `powers`, and some `regressions` on regressors @ `projection`."""

    powers: Powers
    projection: Array | None = None
    regressions: Sequence[Function] = ()

    def __call__(self, regressors: Array) -> Array:
        columns = regressors if self.projection is None else regressors @ self.projection
        fitted = [each.predict(columns) for each in self.regressions]
        return np.column_stack([self.powers(regressors), *fitted])


def confounding_curves(equation: Equation, thorough: bool) -> ControlCurves:
    """Squares and cubes. If `thorough`, also regressions on the controls, or indexes of them,
    that still show a bend or an interaction. A quick search comes first, since a randomised
    instrument shows none."""
    rows = some_rows(equation.weights, _SEARCHED_ROWS)
    regressors, controls = equation.regressors[rows], np.flatnonzero(~equation.endogenous)
    weights = equation.weights[rows] / equation.weights[rows].sum()
    excluded = equation.instruments[rows][:, equation.excluded]
    targets = np.hstack([excluded, regressors[:, equation.endogenous]])
    powers = Powers.of(regressors, controls[has_many_values(regressors[:, controls])], weights)
    both = beyond_lines(regressors[:, controls], np.hstack([powers(regressors), targets]), weights)
    terms, unexplained = np.hsplit(both, [len(powers.columns)])
    # Against a bar that noise almost never clears.
    strengths = _robust_squares(terms, unexplained, weights).max(axis=1)
    chosen = (strengths > 2 * np.log(effective_rows(weights))) & (weights @ terms**2 > 1e-10)
    powers = powers.select(chosen)
    if not thorough:
        return ControlCurves(powers)

    instruments, treatments = np.hsplit(unexplained, [excluded.shape[1]])
    few = _few_targets(instruments, treatments, weights)
    candidates, projection = _with_indexes(regressors, controls, targets @ few, weights)
    unexplained = standardized(unexplained @ few, weights)
    left = beyond_lines(terms[:, chosen], unexplained, weights)
    if not len(suspects := _suspects(candidates, left, weights)):
        return ControlCurves(powers)
    regressions = fitted_curves(candidates[:, suspects], unexplained, weights)
    return ControlCurves(powers, projection[:, suspects], regressions)


def has_many_values(columns: Array) -> Array:
    """The mask of the columns with more than two values."""
    return ((columns > columns.min(axis=0)) & (columns < columns.max(axis=0))).any(axis=0)


def _robust_squares(terms: Array, targets: Array, weights: Array) -> Array:
    """The t² of each term with each target, robust so that one far-out row cannot pass."""
    weighted = terms.T * weights
    return (weighted @ targets) ** 2 / np.maximum(weighted**2 @ targets**2, 1e-300)


def _few_targets(instruments: Array, treatments: Array, weights: Array) -> Array:
    """The matrix that reduces many treatments to their leading components, and many instruments to
    the first stages of those."""
    root = np.sqrt(weights)[:, None]
    Z, X = instruments * root, treatments * root
    of_Z, of_X = (np.diag(1 / np.linalg.norm(each, axis=0).clip(min=1e-150)) for each in (Z, X))
    if len(of_X) > _MOST_TARGETS:
        of_X = of_X @ np.linalg.svd(X @ of_X, False)[2][:_MOST_TARGETS].T
    if len(of_Z) > _MOST_TARGETS:
        of_Z = of_Z @ np.linalg.lstsq(Z @ of_Z, X @ of_X)[0]
    return block_diag(of_Z, of_X)


def _with_indexes(
    regressors: Array, controls: Array, targets: Array, weights: Array
) -> tuple[Array, Array]:
    """The controls and then their indexes, and the matrix that takes the regressors to those."""
    own = regressors[:, controls]
    indexes = directions(own, targets, weights, focus=np.zeros(len(controls), bool))
    projection = np.zeros((regressors.shape[1], len(controls) + len(indexes)))
    projection[controls] = np.column_stack([np.eye(len(controls)), *indexes])
    return np.column_stack([own, *(own @ each for each in indexes)]), projection


def _suspects(controls: Array, targets: Array, weights: Array) -> Array:
    """The positions of the controls whose bins, or products with another, predict a target."""
    varying = np.flatnonzero(np.ptp(controls, axis=0))
    values = standardized(controls[:, varying], weights).clip(-_REACH, _REACH)
    bins = ((values + _REACH) * (_BINS - 1) / (2 * _REACH)).round().astype(np.uint8)
    # The chance of any false alarm falls as the rows grow.
    chance = effective_rows(weights) ** -0.5 / targets.shape[1] / max(len(varying), 1)
    bin_bar, pair_bar = chdtri([_BINS, 1], [chance, chance / max(len(varying), 1)])
    scores = np.zeros(len(varying))
    for target in targets.T:
        pairs = _robust_squares(values * target[:, None], values, weights)
        scores = np.maximum(scores, pairs.max(axis=1, initial=0) / pair_bar)
        pulls = weights * target
        squared_pulls = pulls**2
        for j, codes in enumerate(bins.T):
            sums, squares = np.bincount(codes, pulls), np.bincount(codes, squared_pulls)
            scores[j] = max(scores[j], np.sum(sums**2 / np.maximum(squares, 1e-300)) / bin_bar)
    best = np.argsort(-scores, kind="stable")[:_MOST_COLUMNS]
    return varying[np.sort(best[scores[best] > 1])]
