"""How far to trust a fitted representer, judged on the rows that it did not see.

Where the instruments barely tell a curve from a line, the exact representer is enormous, and a
fitted one is mostly noise. So it is scaled to cancel, as well as it can, the bias that a few smooth
curves would cause if the fit had missed them. That reads no outcome. The noise in those curves'
moments shrinks a wild representer to nothing, and leaves a sound one as it is.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from iv.model.problem import Probe, Problem
from iv.regression.partialling import Partialling
from oracles import Array
from saddleplay.design_matrix import at
from saddleplay.linalg import standardizer
from saddleplay.slices import chunks, some_rows

_MOST_MOVED, _MOST_OTHERS = 4, 12
_SCALED_ROWS = 5000  # enough for a curve's spread
_MOST_STRETCH = 1.5  # a penalty leaves a sound representer up to a quarter too small


@frozen(eq=False)
class SmoothCurves:
    """Bounded curves in the `focus` columns, and their products with the others. Each is scaled so
    that what lines leave of it has a variance of one."""

    mean: Array
    unit: Array
    focus: Array
    others: Array
    scales: Array | float = 1.0

    @staticmethod
    def of(X: Array, weights: Array, focus: Array) -> SmoothCurves:
        """`focus` is a mask of X's columns."""
        mean, unit = standardizer(X, weights)
        columns = np.flatnonzero(focus)[:_MOST_MOVED], np.flatnonzero(~focus)[:_MOST_OTHERS]
        few = X[some_rows(weights, _SCALED_ROWS)]
        spreads = Partialling.unweighted(few).remove(SmoothCurves(mean, unit, *columns)(few)).std(0)
        return SmoothCurves(mean, unit, *columns, 1 / np.where(spreads > 1e-6, spreads, np.inf))

    def __call__(self, X: Array) -> Array:
        squashed = np.tanh((X - self.mean) * self.unit / 3)
        own, others = squashed[:, self.focus], squashed[:, np.append(self.focus, self.others)]
        products = (own[:, :, None] * others[:, None]).reshape(len(X), -1)
        return np.asarray(np.hstack([products, own**3, own**4]) * self.scales)


def curve_biases(
    problem: Problem,
    target: int,
    probes: Sequence[Probe],
    population: Array,
    representers: Array,
) -> tuple[Array, Array]:
    """For each test curve of each function, the functional's value on it, and then what each of k
    weighted `representers` (k, conditions, n) adds to that. An exact one leaves nothing."""
    values, added = [], []
    for j, domain in enumerate(problem.domains):
        (X,), (weights,), own = domain.points, domain.supports, probes if j == target else ()
        focus = np.any([domain.endogenous, *((p.points != X).any(axis=0) for p in own)], axis=0)
        curves = SmoothCurves.of(X, weights, focus if focus.any() else ~focus)
        pulls = sum(
            representers[:, m] * call.coefficient
            for m, each in enumerate(problem.conditions)
            for call in each.calls
            if call.function == j
        )
        parts = chunks(len(X))
        added.append(sum(np.asarray(pulls)[:, rows] @ curves(X[rows]) for rows in parts))
        applied = (population[r] * at(c, r) @ curves(P[r]) for P, c in own for r in parts)
        values.append(sum(applied, np.zeros(np.shape(added[-1])[1])))
    return np.concatenate(values), np.hstack(added)


def stretches(remaining: Array, added: Array) -> Array:
    """The multiple of each row of `added` that best cancels the biases `remaining`."""
    sizes = np.sum(added**2, axis=1).clip(min=1e-300)
    return np.asarray(np.clip(-(added @ remaining) / sizes, 0, _MOST_STRETCH))
