"""Questions that the data can answer only by assumption, or that may not be the ones meant."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from itertools import chain

import numpy as np

from iv.first_stage.overlap import OverlapWarning
from iv.inference.question import Question
from iv.model.problem import Problem
from iv.regression.partialling import Partialling
from oracles import Array
from saddleplay.linalg import orthonormalizer, standardizer
from saddleplay.slices import some_rows

_MOST_OUTSIDE = 0.2  # of the rows. A shift of one step takes a top-coded tenth past the range
_MOST_COLUMNS, _MOST_SUSPECTS, _ROWS = 100, 5, 2000
_SMOOTH = 0.01  # an unrelated column gives two, and one with a correlation of 0.99 gives 0.04
_EXACT = 1e-5  # of a column's spread, which allows for one that was stored as float32


def cautions(problem: Problem, question: Question) -> list[str]:
    """Warns of each, and returns them for the summary."""
    found = [
        (_extrapolation(problem, question), OverlapWarning),
        (_left_behind(problem, question), UserWarning),
    ]
    for note, kind in found:
        if note:
            warnings.warn(note, kind, stacklevel=5)
    return [note for note, _ in found if note]


def _extrapolation(problem: Problem, question: Question) -> str | None:
    if not problem.is_flexible:
        return None
    X, moved = problem.domains[question.target].stacked[0], question.moved
    low, high = X[:, moved].min(axis=0), X[:, moved].max(axis=0)
    beyond = (((P[:, moved] < low) | (P[:, moved] > high)).any(axis=1) for P, _ in question.probes)
    share = np.average(np.any(list(beyond), axis=0), weights=problem.weights * question.population)
    if share <= _MOST_OUTSIDE:
        return None
    return (
        f"For {share:.0%} of the rows, this asks for the function beyond the range of the data."
        " There the estimate only extends the fit, and the interval does not allow for that."
    )


def _left_behind(problem: Problem, question: Question) -> str | None:
    moved, names = question.moved, problem.domains[question.target].encoder.names
    X = question.points[some_rows(question.population, _ROWS)]
    if moved.sum() != 1 or not 1 < len(moved) <= min(_MOST_COLUMNS, len(X) / 10):
        return None
    x, others = X[:, moved], X[:, ~moved]
    for k in chain(_curves_in(x, others), _products_with(x, others)):
        name, own = np.array(names)[~moved][k], names[moved.argmax()]
        return (
            f"{name} is a function of {own}, but this effect holds it fixed. To move them together,"
            " write it as a term of a formula."
        )
    return None


def _curves_in(x: Array, others: Array) -> Iterator[int]:
    """The columns that hardly change from one row to the next, once the rows are sorted by x. Ties
    are broken at random, since the rows may have come sorted."""
    order = np.lexsort((np.random.default_rng(0).random(len(x)), x[:, 0]))
    for k, column in enumerate(others.T):
        ranks = np.unique(column, return_inverse=True)[1][order]
        if np.mean(np.diff(ranks) ** 2) < _SMOOTH * ranks.var():
            yield k


def _products_with(x: Array, others: Array) -> Iterator[int]:
    """The columns that are a quadratic in x, with coefficients that are lines in the rest."""
    x = (x - x.mean()) / (x.std() or 1.0)

    def terms(columns: Array) -> Array:
        return np.hstack([x, x**2, x * columns, x**2 * columns])

    def left(column: Array, on: Array) -> float:
        return float(Partialling.unweighted(on).remove(column).std() / (column.std() or np.inf))

    # One regression finds the suspects: the columns in any combination that those terms explain.
    weights = np.full(len(x), 1 / len(x))
    mean, unit = standardizer(others, weights)
    standard = (others - mean) * unit
    root = orthonormalizer(standard, weights)
    remainder = Partialling.unweighted(terms(standard)).remove(standard @ root) * len(x) ** -0.5
    _, singular, axes = np.linalg.svd(remainder, False)
    suspects = np.flatnonzero(np.abs(root @ axes[singular < _EXACT].T).sum(axis=1) > 1e-3)
    for k in sorted(suspects, key=lambda k: -len(np.unique(others[:, k])))[:_MOST_SUSPECTS]:
        column, rest = standard[:, [k]], np.delete(standard, k, axis=1)
        if left(column, np.hstack([rest, terms(rest)])) < _EXACT < left(column, rest):
            yield int(k)
