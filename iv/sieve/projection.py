"""One restriction's moments against its critic: all that a game between sieves needs of the rows.

With Q an orthonormal basis of the critic's span, the moments of coefficients β are
Qᵀ·r = outcome + effects @ β. Their noise Qᵀ·ε has the variance Var(ε) / n in every direction.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from iv.affine import at
from iv.first_stage.strength import effective_rows
from iv.problem import Problem, Restriction
from iv.sieve.stages import components_of, ranks_of
from iv.sieve.variates import Tests, sampled, smoother_root, tests_of
from oracles import Array
from oracles.classes.blocks import Block, expand
from oracles.classes.maps import FeatureMap
from saddleplay.linalg import whiten
from saddleplay.slices import chunks, spans
from saddleplay.threads import in_parallel

_LEAST_NOISE = 1e-8


class Spread(NamedTuple):
    """The variance of a residual, as its own part and the part that v explains."""

    own: float = 1.0
    shared: float = 0.0


@frozen(eq=False)
class Projection:
    """`moments` is [outcome, effects], of shape (rank, 1 + features), and `corrected` is that less
    the control variates. stage @ stage.T is the first stage's smoother, in Q's coordinates.

    `embedding` takes the critic's coefficients to those coordinates, and `whitener` back. `errors`
    takes the `tests` to the variates' standardised noise, and `loadings` takes (1, β) to r's
    covariance with that. `probed` is the covariance of the functional on Q. `squares` is the mean
    square of the effect of each of the learners' directions.
    """

    critic: Sequence[Block]
    tests: Tests
    weights: Array
    moments: Array
    corrected: Array
    stage: Array
    errors: Array
    loadings: Array
    whitener: Array
    embedding: Array
    probed: Array | None
    damping: Array | None
    squares: Array

    @staticmethod
    def of(
        problem: Problem,
        restriction: Restriction,
        critic: Sequence[Block],
        learners: Sequence[Sequence[Block]],
        correct: bool,
    ) -> Projection:
        """`correct` asks for the control variates."""
        weights, width = restriction.weights, sum(block.width for block in critic)
        tests = tests_of(problem, restriction, critic, correct)
        blocks = [block for own in learners for block in own]
        places = spans([1, *(block.width for block in blocks)])[1:]

        def sums(rows: slice) -> list[Array]:
            root = np.sqrt(weights[rows])[:, None]
            scaled, added = tests(rows), effects(problem, restriction, learners, rows)
            scaled *= root
            added *= root
            own = (added[:, place] for place in places)
            return [scaled.T @ scaled, scaled.T @ added, *(each.T @ each for each in own)]

        gram, cross, *squares = reduce(_added, in_parallel(sums, chunks(len(weights))))
        whitener = whiten(gram[:width, :width])
        embedding = whitener.T @ gram[:width, :width]
        moments, probed = whitener.T @ cross[:width], None
        if restriction.probes:
            mean, probed = _functional(restriction, tests.features.times(whitener))
            moments[:, 0] += mean
        corrected, stage, errors = moments, moments[:, :0], np.zeros((len(gram), 0))
        if len(gram) > width:
            fitted, sizes = whitener.T @ gram[:width, width:], gram.diagonal()[width:]
            standard = whiten(gram[width:, width:] - fitted.T @ fitted, sizes)
            errors = np.vstack([-whitener @ fitted @ standard, standard])
            stage = smoother_root(critic, embedding, fitted, sizes, restriction.rows)
            corrected = (
                moments - (fitted - stage @ (stage.T @ fitted)) @ standard @ errors.T @ cross
            )
        damping = _damping(critic, embedding, restriction.adversary.fixed_penalty)
        pairs = zip(blocks, squares, strict=True)
        totals = [expand(expand(square, [block]).T, [block]).diagonal() for block, square in pairs]
        return Projection(
            critic,
            tests,
            weights,
            moments,
            corrected,
            stage,
            errors,
            errors.T @ cross,
            whitener,
            embedding,
            probed,
            damping,
            np.concatenate(totals),
        )

    @property
    def rows(self) -> float:
        """The effective sample size."""
        return effective_rows(self.weights)

    def spread(self, residual: Array, coefficients: Array) -> Spread:
        """From the residual at some coefficients."""
        point, square = np.append(1.0, coefficients), float(self.weights @ residual**2)
        if self.probed is not None:
            return Spread(max(square, _LEAST_NOISE))
        shared = float(np.sum((self.loadings @ point) ** 2))
        own = square - float(np.sum((self.moments @ point) ** 2)) - shared
        spare = max(1 - (len(self.moments) + len(self.loadings)) / self.rows, 0.1)
        return Spread(max(own, _LEAST_NOISE) / spare, shared / spare)

    def covariance(self, spread: Spread) -> Array:
        """The covariance of the corrected moments at the truth, if the noise has one variance."""
        # The first stage may be a little off in any direction, by less than its own fit can show.
        doubt = 0.3 * (2 / len(self.moments)) ** 0.5
        shared = (1 - doubt) * self.stage @ self.stage.T + doubt * np.eye(len(self.moments))
        total = spread.own * np.eye(len(self.moments)) + spread.shared * shared
        return (total if self.probed is None else total + self.probed) / self.rows

    def influence(
        self, residual: Array, coefficients: Array, pieces: Sequence[Any]
    ) -> Iterator[tuple[Any, Array]]:
        """What each row adds to the corrected moments' noise, before the `whitener`."""
        slopes = self.errors @ (self.loadings @ np.append(1.0, coefficients))
        # The smoother's rank is low, so this is far cheaper than a product with all of it.
        into, back = self.whitener @ self.stage, self.stage.T @ self.embedding

        def added(rows: Any) -> tuple[Any, Array]:
            tests, weights = self.tests(rows), self.weights[rows, None]
            features, shared = tests[:, : len(self.whitener)], (tests @ slopes)[:, None]
            own = features * (weights * (residual[rows, None] - shared))
            own += (features @ into * (weights * shared)) @ back
            return rows, own

        return in_parallel(added, pieces)

    def robust(self, spread: Spread, residual: Array, coefficients: Array) -> Array:
        """`covariance`, raised along the directions where the rows' own noise is larger.

        It is never lowered: a direction that rests on a few rows can look quiet by chance.
        """
        root = np.linalg.cholesky(self.covariance(spread))
        pieces = sampled(self.weights)
        share = self.rows * sum(float(self.weights[rows] @ self.weights[rows]) for rows in pieces)
        observed = (
            sum(own.T @ own for _, own in self.influence(residual, coefficients, pieces)) / share
        )
        inverse = np.linalg.solve(root, self.whitener.T)
        spectrum, axes = np.linalg.eigh(inverse @ observed @ inverse.T)
        root = root @ axes * np.sqrt(spectrum.clip(min=1))
        return root @ root.T


def effects(
    problem: Problem, restriction: Restriction, learners: Sequence[Sequence[Block]], rows: slice
) -> Array:
    """[outcome, what each learner's feature adds to the residual], on some rows."""
    places = spans(sum(block.width for block in blocks) for blocks in learners)
    outcome = restriction.outcome[rows]
    columns = np.zeros((len(outcome), 1 + places[-1].stop))
    columns[:, 0] = outcome
    for function, slot, coefficient in restriction.readings:
        X, factor = problem.domains[function].points[slot][rows], at(coefficient, rows)
        own, blocks = columns[:, 1:][:, places[function]], learners[function]
        for block, place in zip(blocks, spans(block.width for block in blocks), strict=True):
            own[:, place] += block.features(X) * np.reshape(factor, (-1, 1))
    return columns


def _added(totals: list[Array], more: list[Array]) -> list[Array]:
    return [np.add(total, own, out=total) for total, own in zip(totals, more, strict=True)]


def _functional(restriction: Restriction, basis: FeatureMap) -> tuple[Array, Array]:
    """The mean and the covariance of the restriction's functional on each function of the basis."""
    mean = square = np.zeros(())
    for rows in chunks(len(restriction.weights)):
        root = np.sqrt(restriction.weights[rows])
        applied: Any = sum(
            basis(X[rows]) * (root * at(factor, rows))[:, None] for X, factor in restriction.probes
        )
        mean, square = mean + root @ applied, square + applied.T @ applied
    return mean, square - np.outer(mean, mean)


def _damping(critic: Sequence[Block], embedding: Array, penalty: float | None) -> Array | None:
    """The root of the smoother that a penalised critic puts in place of the projection on Q."""
    if not penalty:
        return None
    components = components_of(critic)
    penalties = np.repeat(
        [1e-12 if c.cost is None else penalty for c in components], ranks_of(critic)
    )
    axes, singular, _ = np.linalg.svd(expand(embedding, critic) / np.sqrt(penalties), False)
    return (axes * (singular / np.sqrt(singular**2 + 1))) @ axes.T
