"""How far to trust a fitted representer, judged on the rows that it did not see.

Where the instruments barely tell a curve from a line, the exact representer is enormous, and a
fitted one is mostly noise. So it is scaled to cancel, as well as it can, the bias that a few smooth
curves would cause if the fit had missed them. That reads no outcome. The noise in those curves'
moments shrinks a wild representer to nothing, and leaves a sound one as it is. A cautious fit may
also have left out a curve in the instrument, so a few of those then cancel what they can of the
rest.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from iv.first_stage.stage import FirstStage
from iv.inference.calibration.two_stage import TwoStage
from iv.inference.question import Question
from iv.model.problem import Problem
from iv.regression.partialling import Partialling
from oracles import Array
from saddleplay.design_matrix import at
from saddleplay.linalg import standardized, standardizer, whiten
from saddleplay.slices import chunks, some_rows

_MOST_MOVED, _MOST_OTHERS = 4, 12
_CLEAR = 15.0  # beyond twice its mean, a χ² that noise hardly reaches
_NOISE_OVER_CURVE = 40.0
"""The noise's variance over that of a curve that a fit may miss. At 10 the intervals are wider, and
cover a bend no more often."""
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


def balanced(
    problem: Problem, question: Question, calibration: TwoStage, held: list[list[Array]]
) -> tuple[list[list[Array]], float]:
    """Each draw's m(ĝ), residuals and new representers, and the largest bias that one of the curves
    would still cause."""
    plain, residuals, first = held[0]
    further, count = _instrument_curves(calibration.stages), len(held)
    lines, *others = (
        calibration.apply(plain, residuals, each).representers
        for each in [0 * first, *(own[2] for own in held), *further]
    )
    beyond = np.array(others) - lines
    values, added = _biases(problem, question, calibration.population, np.array([lines, *beyond]))
    remaining, (of_draws, of_further) = values + added[0], np.split(added[1:], [count])
    # Halfway between noise that is independent, and noise that is the same within a cluster.
    sums = problem.clusters.totals(beyond[count:].sum(axis=1).T)
    variances = (np.tensordot(beyond[count:], beyond[count:], ([1, 2], [1, 2])) + sums.T @ sums) / 2
    found, biases = [], []
    for draw, factor, effect in zip(held, stretches(remaining, of_draws), of_draws, strict=True):
        left = remaining + factor * effect
        sizes = multiples(left, of_further, variances) if len(further) else np.zeros(0)
        found.append([*draw[:2], factor * draw[2] + np.tensordot(sizes, further, 1)])
        biases.append(left + sizes @ of_further)
    return found, float(np.abs(np.mean(biases, axis=0)).max())


def _biases(
    problem: Problem, question: Question, population: Array, representers: Array
) -> tuple[Array, Array]:
    """For each test curve of each function, the functional's value on it, and then what each of k
    weighted `representers` (k, conditions, n) adds to that. An exact one leaves nothing."""
    values, added = [], []
    for j, domain in enumerate(problem.domains):
        (X,), (weights,), own = (
            domain.points,
            domain.supports,
            question.probes if j == question.target else (),
        )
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


def _instrument_curves(stages: Sequence[FirstStage]) -> Array:
    """Weighted representers (k, conditions, n): a few bounded curves in each leading instrument."""
    found = []
    for m, stage in enumerate(stages):
        weights = stage.equation.weights
        if stage.tests.size and stage.treatments.size:
            own = standardized(stage.instruments(leave_out=True)[:, :1], weights)
            for curve in np.hstack([np.tanh(own), np.tanh(own / 3), np.tanh(own / 3) ** 2]).T:
                found.append(np.outer(np.arange(len(stages)) == m, weights * curve))
    return np.reshape(found, (-1, len(stages), len(stages[0].equation.weights)))


def multiples(remaining: Array, added: Array, variances: Array) -> Array:
    """Of some further representers, to trade the biases `remaining` against their own noise. They
    have the covariance `variances` under noise of unit size, and row k of `added` is what the kth
    adds to each bias. A combination whose additions could be chance is left out."""
    root = whiten(variances)
    axes, singular, curves = np.linalg.svd(root.T @ added, False)
    clear = singular**2 > 2 * added.shape[1] + _CLEAR
    gains = clear * singular / (singular**2 + _NOISE_OVER_CURVE)
    return np.asarray(-root @ axes @ (gains * (curves @ remaining)))
