"""Questions that the data can answer only by assumption, or that may not be the ones meant."""

from __future__ import annotations

import warnings

import numpy as np

from iv.first_stage.overlap import OverlapWarning
from iv.inference.question import Question
from iv.model.problem import Problem
from iv.regression.partialling import Partialling
from saddleplay.linalg import standardized
from saddleplay.slices import some_rows

_MOST_OUTSIDE = 0.2  # of the rows. A shift of one step takes a top-coded tenth past the range
_MOST_COLUMNS, _ROWS = 100, 2000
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
    """A column that is a power or a logarithm of the one that moves, or its product with
    another."""
    moved, names = question.moved, problem.domains[question.target].encoder.names
    if moved.sum() != 1 or not 1 < len(moved) <= _MOST_COLUMNS:
        return None
    X = question.points[some_rows(question.population, _ROWS)]
    x, others = X[:, moved], X[:, ~moved]
    weights = np.full(len(X), 1 / len(X))
    powers = np.hstack([standardized(x, weights) ** k for k in (1, 2, 3)])
    if x.min() > 0:
        powers = np.hstack([powers, np.log(x)])
    products, spreads = x * others, others.std(axis=0)
    # One regression finds the suspects. A column's own product with x must not be what explains it.
    left = Partialling.unweighted(np.hstack([powers, products])).remove(others).std(axis=0)
    for k in np.flatnonzero(left < _EXACT * spreads) if len(X) > 3 * len(moved) + 12 else ():
        rest = np.hstack([powers, np.delete(products, k, axis=1)])
        if Partialling.unweighted(rest).remove(others[:, [k]]).std() < _EXACT * spreads[k]:
            name = np.array(names)[~moved][k]
            return (
                f"{name} is a function of {names[moved.argmax()]}, but this effect holds it fixed."
                " To move them together, write it as a term of a formula."
            )
    return None
