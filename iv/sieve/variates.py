"""Control variates from the first stage.

Much of ε is usually ρᵀv, where v = X − E[X | Z] is the first stage's noise: that is what
confounding means. E[v | Z] = 0 holds by definition, so Qᵀ·v is a control variate. It cannot be seen
along the directions in which the first stage itself was fitted, but along the rest it can, and is
subtracted.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import evolve, frozen

from iv.problem import Problem, Restriction
from iv.sieve.evidence import Evidence, Noise
from iv.sieve.stages import components_of
from oracles import Array
from oracles.classes.blocks import Block, expand
from oracles.classes.maps import FeatureMap, Joined
from saddleplay.linalg import whiten
from saddleplay.slices import chunks, some_rows

_MOST_VARIATES = 20
_MOST_CURVED = 3
_ENOUGH_ROWS = 32_768


@frozen(eq=False)
class Tests:
    """Rows ↦ [the critic's features, the variates].

    The variates are some endogenous `columns`, less their `mean`. With `errors`, which takes those
    and the features to the standardised v, they go on with v² and v³, so that confounding need not
    be linear.
    """

    features: FeatureMap
    given: Array
    points: Array
    columns: Array
    mean: Array
    errors: Array | None = None

    def __call__(self, rows: Any) -> Array:
        both = np.hstack(
            [self.features(self.given[rows]), self.points[rows][:, self.columns] - self.mean]
        )
        if self.errors is None:
            return both
        v = (both @ self.errors).clip(-4, 4)
        return np.hstack([both, v * v - 1, v * (v * v - 3)])

    def gram(self, weights: Array) -> Array:
        """Their weighted inner products on a sample of the rows."""
        scaled = (self(rows) * np.sqrt(weights[rows])[:, None] for rows in sampled(weights))
        return np.asarray(sum(each.T @ each for each in scaled)) / sum(
            weights[rows].sum() for rows in sampled(weights)
        )


def sampled(weights: Array) -> list[Any]:
    """Chunks of enough rows in use to estimate a second moment."""
    if len(weights) <= _ENOUGH_ROWS:
        return chunks(len(weights))
    rows = some_rows(weights, _ENOUGH_ROWS)
    return [rows[own] for own in chunks(len(rows))]


def tests_of(
    problem: Problem, restriction: Restriction, critic: Sequence[Block], correct: bool
) -> Tests:
    """With variates if `correct`, and the restriction is an equation of few enough columns."""
    subject = problem.domains[restriction.readings[-1].function]
    points, columns = subject.points[0], np.flatnonzero(subject.endogenous)
    if not correct or restriction.equation is None or len(columns) > _MOST_VARIATES:
        columns = columns[:0]
    mean = (restriction.weights @ points)[columns]
    tests = Tests(Joined([b.features for b in critic]), restriction.given, points, columns, mean)
    if not 0 < len(columns) <= _MOST_CURVED:
        return tests
    gram, width = tests.gram(restriction.weights), sum(block.width for block in critic)
    whitener = whiten(gram[:width, :width])
    fitted = whitener.T @ gram[:width, width:]
    left = np.maximum(
        (gram[width:, width:] - fitted.T @ fitted).diagonal(), 1e-9 * gram.diagonal()[width:]
    )
    return evolve(
        tests, errors=np.vstack([-whitener @ fitted, np.eye(len(columns))]) / np.sqrt(left + 1e-300)
    )


def smoother_root(
    critic: Sequence[Block], embedding: Array, fitted: Array, squares: Array, rows: float
) -> Array:
    """A root of the one smoother that is flexible enough for every endogenous column."""
    evidence, design = Evidence(critic, rows * embedding.T @ embedding), expand(embedding, critic)
    slopes = rows * design.T @ fitted / np.sqrt(squares)
    posterior = evidence.maximize(slopes, noise=Noise(np.full(len(squares), rows), rows))
    if (pooled := np.array([each.kind == "lines" for each in components_of(critic)])).any():
        # Many weak instruments may look like none, and then nothing would identify the slope.
        generous = evidence.generous(posterior, slopes, drop=1.0)
        posterior = evidence.posterior(np.where(pooled, generous, posterior.variances), slopes)
    return rows**0.5 * design[:, posterior.active] @ posterior.root.T
