"""The learners' prior, chosen by the marginal likelihood of the projected moments."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from attrs import evolve, frozen

from iv.problem import Domain, Problem
from iv.sieve.critics import choose_critic
from iv.sieve.evidence import Evidence, Posterior
from iv.sieve.projection import Projection, Spread
from iv.sieve.stages import by_block, coefficients, components_of, function_of, next_stage
from oracles import Array
from oracles.product import spans
from oracles.sieves.blocks import Block, Sample, expand

PILOT_ROWS = 30_000
"""The blocks are placed and screened on at most this many rows. Those that stay see every row."""
_MOST_ROUNDS = 5


@frozen(eq=False)
class Tuned:
    """The blocks of each function, the moments, and what the data chose.

    `halves` are the roots of each restriction's weighting matrix. Penalties and weights are in the
    objective's units, in which the log likelihood is −objective / (2·temperature).
    """

    learners: Sequence[Sequence[Block]]
    projections: Sequence[Projection]
    halves: Sequence[Array]
    temperature: float
    variances: Array
    spreads: Sequence[Spread] = ()
    evidence: Evidence | None = None
    posterior: Posterior | None = None

    @property
    def blocks(self) -> list[Block]:
        """Every function's blocks, end to end."""
        return [block for blocks in self.learners for block in blocks]

    @property
    def rows(self) -> Array:
        """The weighted moments as [outcome, effects], one row each."""
        pairs = zip(self.halves, self.projections, strict=True)
        return np.vstack([half @ projection.corrected for half, projection in pairs])

    def pilot(self) -> list[Array] | None:
        """Each block's posterior mean, which ignores any limit."""
        if self.posterior is None:
            return None
        return coefficients(self.blocks, self.variances, self.posterior.mean[:, 0])

    def residuals(self, problem: Problem) -> tuple[list[Array], Array]:
        """Each restriction's residual at the pilot fit, and that fit's coefficients end to end."""
        pilot = self.pilot() or []
        functions = list(map(function_of, self.learners, self.by_function(pilot)))
        return problem.residuals(functions), np.concatenate(pilot)

    def by_function(self, values: Sequence[Array]) -> list[Sequence[Array]]:
        """Split one entry per block."""
        return [values[own] for own in spans(map(len, self.learners))]


def tune(problem: Problem, scale: float, correct: bool = True) -> Tuned:
    """For a standardised problem. `correct` allows the control variates."""
    few = problem
    if len(problem) > PILOT_ROWS:
        few = problem.take(_pilot_rows(problem))
    critics = [choose_critic(few, each, scale) for each in few.restrictions]
    sieves = [domain.unknown.learner for domain in problem.domains]
    samples = [_sample(domain, scale) for domain in few.domains]
    learners = [sieve.blocks(sample) for sieve, sample in zip(sieves, samples, strict=True)]
    if all(sieve.fixed_penalty is not None for sieve in sieves):
        return _as_stated(problem, critics, learners)

    tuned = _maximize(few, critics, learners, [Spread()] * len(critics), correct)
    while True:
        samples = _next_samples(samples, tuned)
        revising = [sieve.revises(sample) for sieve, sample in zip(sieves, samples, strict=True)]
        if not any(revising):
            break
        for j in np.flatnonzero(revising):
            learners[j] = sieves[j].blocks(samples[j])
        tuned = _maximize(few, critics, list(learners), tuned.spreads, correct)
    if few is problem:
        return tuned
    return _maximize(problem, critics, _promising(tuned, samples), tuned.spreads, correct)


def _pilot_rows(problem: Problem) -> Array:
    """A fixed random share of each subset, and the rows that hold a column's extremes, so that a
    rare indicator still varies."""
    rng, chosen = np.random.default_rng(0), []
    for restriction in problem.restrictions:
        used = np.flatnonzero(restriction.weights)
        chosen.append(rng.choice(used, min(len(used), PILOT_ROWS), replace=False))
    matrices = [each.given for each in problem.restrictions]
    for matrix in matrices + [X for domain in problem.domains for X in domain.points]:
        for column in range(matrix.shape[1]):
            values = matrix[:, column]
            chosen.append(np.array([values.argmin(), values.argmax()]))
    return np.unique(np.concatenate(chosen))


def _sample(domain: Domain, scale: float) -> Sample:
    X, weights = domain.stacked
    return Sample(
        X[weights > 0], weights[weights > 0], domain.endogenous, domain.reader.keys, scale
    )


def _project(
    problem: Problem,
    critics: Sequence[Sequence[Block]],
    learners: Sequence[Sequence[Block]],
    correct: bool,
) -> list[Projection]:
    pairs = zip(problem.restrictions, critics, strict=True)
    return [Projection.of(problem, each, critic, learners, correct) for each, critic in pairs]


def _as_stated(
    problem: Problem, critics: Sequence[Sequence[Block]], learners: Sequence[Sequence[Block]]
) -> Tuned:
    """With every penalty fixed, the objective is the declared one, unweighted and uncorrected."""
    projections = _project(problem, critics, learners, correct=False)
    halves = [np.eye(len(p.moments)) if p.damping is None else p.damping for p in projections]
    variances = [
        1 / penalty if penalty and component.cost is not None else np.inf
        for domain, blocks in zip(problem.domains, learners, strict=True)
        for penalty in [domain.unknown.learner.fixed_penalty]
        for component in components_of(blocks)
    ]
    return Tuned(learners, projections, halves, 1.0, np.array(variances))


def _maximize(
    problem: Problem,
    critics: Sequence[Sequence[Block]],
    learners: Sequence[Sequence[Block]],
    spreads: Sequence[Spread],
    correct: bool,
) -> Tuned:
    """Alternate between the prior and the noise, each fit starting from the last."""
    projections = _project(problem, critics, learners, correct)
    tuned = None
    for _ in range(_MOST_ROUNDS):
        covariances = [own.covariance(each) for own, each in zip(projections, spreads, strict=True)]
        tuned = _weighted(problem, learners, projections, covariances, spreads, tuned)
        residuals, flat = tuned.residuals(problem)
        before = np.cumsum(spreads, axis=1)
        spreads = [own.spread(r, flat) for own, r in zip(projections, residuals, strict=True)]
        if np.abs(np.log(np.cumsum(spreads, axis=1) / before)).max() < 0.3:
            break
    covariances = [
        p.robust(s, r, flat) for p, s, r in zip(projections, spreads, residuals, strict=True)
    ]
    return _weighted(problem, learners, projections, covariances, spreads, tuned)


def _weighted(
    problem: Problem,
    learners: Sequence[Sequence[Block]],
    projections: Sequence[Projection],
    covariances: Sequence[Array],
    spreads: Sequence[Spread],
    start: Tuned | None,
) -> Tuned:
    """The best prior when the moments' noise has these covariances."""
    temperature = float(
        np.mean([sum(s) / p.rows for s, p in zip(spreads, projections, strict=True)])
    )
    halves = []
    for projection, covariance in zip(projections, covariances, strict=True):
        half = np.linalg.inv(np.linalg.cholesky(covariance / temperature))
        halves.append(half if projection.damping is None else half @ projection.damping)
    rows = np.vstack([half @ p.corrected for half, p in zip(halves, projections, strict=True)])
    rows /= np.sqrt(temperature)
    blocks = _with_penalties(problem, learners, temperature)
    evidence = Evidence(blocks, rows[:, 1:].T @ rows[:, 1:])
    slopes = -expand(rows[:, :1].T @ rows[:, 1:], blocks).T
    moved = np.any([projection.moved for projection in projections], axis=0)
    posterior = evidence.maximize(slopes, start and start.variances, allowed=moved)
    return Tuned(
        learners,
        projections,
        halves,
        temperature,
        posterior.variances,
        spreads,
        evidence,
        posterior,
    )


def _with_penalties(
    problem: Problem, learners: Sequence[Sequence[Block]], temperature: float
) -> list[Block]:
    """All the blocks. A function with a penalty of its own keeps it while the others are tuned."""
    blocks = []
    for domain, own in zip(problem.domains, learners, strict=True):
        penalty = domain.unknown.learner.fixed_penalty
        for block in own:
            if penalty is not None:
                variance = temperature / penalty if penalty else np.inf
                fixed = [
                    c if c.cost is None else c._replace(cost=None, variance=variance)
                    for c in block.components
                ]
                block = evolve(block, components=fixed)
            blocks.append(block)
    return blocks


def _next_samples(samples: Sequence[Sample], tuned: Tuned) -> list[Sample]:
    assert tuned.evidence is not None
    assert tuned.posterior is not None
    strengths = by_block(tuned.evidence.strengths(tuned.posterior), tuned.blocks)
    sizes = [own[:, None] for own in tuned.pilot() or []]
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
