"""The learners' prior, chosen by the marginal likelihood of the projected moments."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from iv.problem import Problem
from iv.sieve.critics import choose_critic
from iv.sieve.projection import Projection, Spread
from iv.sieve.regression import beyond_lines
from iv.sieve.stages import by_block, next_stage
from iv.sieve.tuned import Tuned, as_stated
from iv.sieve.weighting import Weighting
from oracles.classes.blocks import Block, Sample
from oracles.classes.indexes import FEWEST_COLUMNS, directions
from saddleplay.slices import some_rows

PILOT_ROWS = 30_000
"""The blocks are placed and screened on at most this many rows. Those that stay see every row."""
_CRITIC_ROWS = 12_000  # a critic keeps more than it finds, so it needs fewer
_MOST_ROUNDS = 5


def tune(problem: Problem, scale: float) -> Tuned:
    """For a standardised problem."""
    few = _pilot(problem, PILOT_ROWS)
    fewer = _pilot(few, _CRITIC_ROWS)
    critics = [choose_critic(fewer, each, scale) for each in fewer.restrictions]
    sieves = [domain.unknown.learner for domain in problem.domains]
    samples = [_sample(few, function, scale) for function in range(len(sieves))]
    learners = [sieve.blocks(sample) for sieve, sample in zip(sieves, samples, strict=True)]
    if all(sieve.fixed_penalty is not None for sieve in sieves):
        return as_stated(problem, learners, _project(problem, critics, learners, correct=False))

    tuned = _maximize(few, critics, learners, [Spread()] * len(critics))
    while True:
        samples = _next_samples(samples, tuned)
        revising = [sieve.revises(sample) for sieve, sample in zip(sieves, samples, strict=True)]
        if not any(revising):
            break
        for j in np.flatnonzero(revising):
            learners[j] = sieves[j].blocks(samples[j])
        tuned = _maximize(few, critics, list(learners), tuned.spreads)
    if few is problem:
        return tuned
    return _maximize(problem, critics, _promising(tuned, samples), tuned.spreads)


def _pilot(problem: Problem, count: int) -> Problem:
    """A fixed random share of each subset, and the rows that hold a column's extremes, so that a
    rare indicator still varies."""
    if len(problem) <= count:
        return problem
    chosen = [some_rows(each.weights, count) for each in problem.restrictions]
    matrices = [each.given for each in problem.restrictions]
    for matrix in matrices + [X for domain in problem.domains for X in domain.points]:
        for column in range(matrix.shape[1]):
            values = matrix[:, column]
            chosen.append(np.array([values.argmin(), values.argmax()]))
    return problem.take(np.unique(np.concatenate(chosen)))


def _sample(problem: Problem, function: int, scale: float) -> Sample:
    domain = problem.domains[function]
    X, weights = domain.stacked
    sample = Sample(
        X[weights > 0], weights[weights > 0], domain.endogenous, domain.reader.keys, scale
    )
    each, *others = problem.restrictions
    factors = [reading.coefficient for reading in each.readings if reading.function == function]
    plain = len(factors) == len(domain.points) == 1 and np.isscalar(factors[0]) and not others
    modest = X.shape[1] >= FEWEST_COLUMNS and each.given.shape[1] <= each.rows / 4
    if not (plain and modest and domain.unknown.learner.takes_indexes):
        return sample
    # The slopes of two-stage least squares, since those of a regression would be confounded.
    shifted = X - X[0]
    projected = shifted - beyond_lines(each.given, shifted, each.weights)
    return evolve(
        sample, indexes=directions(projected, each.outcome[:, None], each.weights, sample.focus)
    )


def _project(
    problem: Problem,
    critics: Sequence[Sequence[Block]],
    learners: Sequence[Sequence[Block]],
    correct: bool,
) -> list[Projection]:
    pairs = zip(problem.restrictions, critics, strict=True)
    return [Projection.of(problem, each, critic, learners, correct) for each, critic in pairs]


def _maximize(
    problem: Problem,
    critics: Sequence[Sequence[Block]],
    learners: Sequence[Sequence[Block]],
    spreads: Sequence[Spread],
) -> Tuned:
    """Alternate between the prior and the noise, each fit starting from the last."""
    projections = _project(problem, critics, learners, correct=True)
    weighting, tuned = Weighting.of(problem, learners, projections), None
    for _ in range(_MOST_ROUNDS):
        covariances = [own.covariance(each) for own, each in zip(projections, spreads, strict=True)]
        tuned = weighting.tune(covariances, spreads, tuned)
        residuals, flat = tuned.residuals(problem)
        before = np.cumsum(spreads, axis=1)
        spreads = [own.spread(r, flat) for own, r in zip(projections, residuals, strict=True)]
        if np.abs(np.log(np.cumsum(spreads, axis=1) / before)).max() < 0.3:
            break
    parts = zip(projections, spreads, residuals, strict=True)
    return weighting.tune(
        [own.robust(spread, r, flat) for own, spread, r in parts], spreads, tuned, final=True
    )


def _next_samples(samples: Sequence[Sample], tuned: Tuned) -> list[Sample]:
    assert tuned.search is not None
    strengths = by_block(tuned.search.evidence.strengths(tuned.search.posterior), tuned.blocks)
    sizes = [own[:, None] for own in tuned.pilot()]
    parts = zip(
        samples, tuned.learners, tuned.by_function(strengths), tuned.by_function(sizes), strict=True
    )
    return [next_stage(sample, own, np.concatenate(s), c) for sample, own, s, c in parts]


def _promising(tuned: Tuned, samples: Sequence[Sample]) -> list[list[Block]]:
    """The blocks that the pilot used, and those on relevant columns, which more rows may want."""
    kept = []
    variances = tuned.by_function(by_block(tuned.variances, tuned.blocks))
    for sample, blocks, own in zip(samples, tuned.learners, variances, strict=True):
        relevant = sample.relevance >= 1
        kept.append(
            [
                block
                for block, used in zip(blocks, own, strict=True)
                if used.any() or block.limit or relevant[list(block.components[0].columns)].all()
            ]
        )
    return kept
