"""The critics, the learners' terms and the weight matrix of a game between sieves."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from iv.first_stage.stage import FirstStage
from iv.model.problem import EncodedCondition, Problem
from iv.regression.partialling import Partialling
from iv.regression.revision import next_stage
from iv.selection.critic_basis import CriticBasis
from iv.selection.critics import choose_critic, control_parts
from iv.selection.noise import MomentNoise
from iv.selection.prior import best_prior
from iv.selection.projection import Projection
from iv.selection.selected import Selection, as_stated
from oracles import Array, Function
from oracles.actions import Mixture
from oracles.classes.blocks import Block, Sample, by_block
from oracles.classes.indexes import FEWEST_COLUMNS, directions, index_blocks

PILOT_ROWS = 30_000
"""The blocks are placed and screened on at most this many rows. Those that stay see every row."""
_CRITIC_ROWS = 12_000  # a critic keeps more than it finds, so it needs fewer
_MOST_ROUNDS = 6
_SETTLED = 0.2  # a fall in the noise's log variance that would hardly change the fit


def select(
    problem: Problem,
    stages: Sequence[FirstStage | None],
    scale: float,
    defer: bool,
    pilot_rows: int = PILOT_ROWS,
) -> Selection:
    """For a standardised problem, and its conditions' first stages. If it may `defer` them, the
    curves in the controls alone are left to `control_curves`."""
    few = _pilot(problem, pilot_rows)
    critics = [_critic(few, m, stage, scale) for m, stage in enumerate(stages)]
    sieves = [domain.unknown.learner for domain in problem.domains]
    samples = [_sample(few, function, scale) for function in range(len(sieves))]

    def offered(j: int) -> list[Block]:
        blocks = sieves[j].blocks(samples[j])
        if defer:
            return blocks[:1] + [b for b in blocks[1:] if b.limit or b.reads(samples[j].focus)]
        return blocks + control_parts(blocks, samples[j]) * _separates(problem)

    if not is_chosen(problem):
        learners = [sieve.blocks(sample) for sieve, sample in zip(sieves, samples, strict=True)]
        projections = [
            Projection.of(problem, each, CriticBasis.of(each, problem.clusters, own), learners)
            for each, own in zip(problem.conditions, critics, strict=True)
        ]
        return as_stated(problem, learners, projections)

    bases_on_few = _bases(few, critics)
    learners = [offered(j) for j in range(len(sieves))]
    selection = _maximize(few, bases_on_few, learners, None)
    while True:
        samples, pilot = _next_samples(samples, selection), selection.functions(selection.pilot())
        revising = [sieve.revises(sample) for sieve, sample in zip(sieves, samples, strict=True)]
        if not any(revising):
            break
        learners = [offered(j) if again else learners[j] for j, again in enumerate(revising)]
        selection = _maximize(few, bases_on_few, learners, pilot)
    if few is problem:
        return selection
    if pilot_rows >= PILOT_ROWS:  # fewer rows could miss a term that all of them show
        learners = _promising(selection, samples)
    return _maximize(problem, _bases(problem, critics), learners, pilot)


def select_again(problem: Problem, earlier: Selection, pilot: Sequence[Function]) -> Selection:
    """With the critics and the offered terms of a problem that differs only in its residuals."""
    return _maximize(problem, [each.basis for each in earlier.projections], earlier.learners, pilot)


def is_chosen(problem: Problem) -> bool:
    """Whether the data choose a penalty, or the critic of an instrumented equation."""
    sieves = problem.classes if problem.equations else problem.classes[: len(problem.domains)]
    return any(sieve.fixed_penalty is None for sieve in sieves)


def defers(problem: Problem) -> bool:
    """Whether the function's curves in the controls can be a regression of their own."""
    return _separates(problem) and problem.domains[0].unknown.learner.fixed_penalty is None


def _separates(problem: Problem) -> bool:
    """Whether the controls' moments are kept apart. A fixed critic is part of the stated objective,
    and the conic solve that a bound needs cannot resolve rows of such different weights. Under a
    coefficient that varies, a curve in the controls moves the instruments' moments too."""
    (domain, *_), (condition, *others) = problem.domains, problem.conditions
    mixed = condition.stated is not None and domain.endogenous.any() and not domain.endogenous.all()
    return (
        bool(mixed and not (others or domain.unknown.bound))
        and condition.adversary.fixed_penalty is None
        and np.isscalar(condition.calls[-1].coefficient)
    )


def _pilot(problem: Problem, count: int) -> Problem:
    """A fixed random share of each subset, and the rows that hold a column's extremes, so that a
    rare indicator still varies."""
    if len(problem) <= count:
        return problem
    chosen = [each.fixed_effects.some_rows(count) for each in problem.conditions]
    matrices = [each.given for each in problem.conditions]
    for matrix in matrices + [X for domain in problem.domains for X in domain.points]:
        chosen += [np.array([values.argmin(), values.argmax()]) for values in matrix.T]
    return problem.take(np.unique(np.concatenate(chosen)))


def _critic(problem: Problem, number: int, stage: FirstStage | None, scale: float) -> list[Block]:
    alone = evolve(problem, conditions=(problem.conditions[number],))
    if not (weights := alone.conditions[0].weights).all():
        alone = alone.take(np.flatnonzero(weights))
    alone = _pilot(alone, _CRITIC_ROWS)
    return choose_critic(alone, alone.conditions[0], stage, scale)


def _sample(problem: Problem, function: int, scale: float) -> Sample:
    """For a universal sieve it proposes curves along indexes."""
    domain = problem.domains[function]
    X, weights = domain.stacked
    sample = Sample(
        X[weights > 0], weights[weights > 0], domain.endogenous, domain.encoder.keys, scale
    )
    each, *others = problem.conditions
    factors = [call.coefficient for call in each.calls if call.function == function]
    plain = len(factors) == len(domain.points) == 1 and np.isscalar(factors[0]) and not others
    if not (plain and domain.unknown.learner.is_universal):
        return sample
    if X.shape[1] < FEWEST_COLUMNS or each.given.shape[1] > each.rows / 4:
        return sample
    return evolve(sample, proposals=index_blocks(sample, _indexes(X, each, sample)))


def _indexes(X: Array, condition: EncodedCondition, sample: Sample) -> list[Array]:
    """By the slopes of two-stage least squares, since those of a regression would be confounded."""
    weights, fixed_effects = condition.weights, condition.fixed_effects
    within = fixed_effects.remove(X - X[0])
    projected = within - Partialling([condition.given], fixed_effects).remove(within)
    return directions(
        projected, fixed_effects.remove(condition.outcome[:, None]), weights, sample.focus
    )


def _bases(problem: Problem, critics: Sequence[Sequence[Block]]) -> list[CriticBasis]:
    pairs, separate = zip(problem.conditions, critics, strict=True), _separates(problem)
    return [CriticBasis.of(each, problem.clusters, own, True, separate) for each, own in pairs]


def _maximize(
    problem: Problem,
    bases: Sequence[CriticBasis],
    learners: Sequence[Sequence[Block]],
    pilot: Sequence[Function] | None,
) -> Selection:
    """Alternate between the noise and the prior, from the residuals of some pilot functions."""
    residuals = problem.residuals(pilot or [Mixture()] * len(learners))
    parts = zip(problem.conditions, bases, residuals, strict=True)
    projections = [Projection.of(problem, each, basis, learners, own) for each, basis, own in parts]
    point = np.append(np.zeros(projections[0].moments.shape[1] - 1), 1.0)
    selection, before = None, np.full(1, np.inf)
    for count in range(_MOST_ROUNDS):
        piloted = bool(pilot or count)
        noises = MomentNoise.of_all(projections, point)
        selection = best_prior(problem, learners, noises, selection, piloted)
        sizes = np.log([each.variances.cumsum() for each in noises])
        # A fit that chases moments which nothing satisfies raises the noise, which tames the next.
        if (before - sizes).max() < _SETTLED:
            break
        before = sizes if piloted else before
        point = np.concatenate([[1.0], *selection.pilot(), [0.0]])
    assert selection is not None
    return selection


def _next_samples(samples: Sequence[Sample], selection: Selection) -> list[Sample]:
    assert selection.search is not None
    strengths = by_block(
        selection.search.evidence.strengths(selection.search.posterior), selection.blocks
    )
    sizes = [own[:, None] for own in selection.pilot()]
    parts = zip(
        samples,
        selection.learners,
        selection.by_function(strengths),
        selection.by_function(sizes),
        strict=True,
    )
    return [next_stage(sample, own, np.concatenate(s), c) for sample, own, s, c in parts]


def _promising(selection: Selection, samples: Sequence[Sample]) -> list[list[Block]]:
    """The blocks that the pilot used, and those on relevant columns, which more rows may want."""
    kept = []
    variances = selection.by_function(by_block(selection.variances, selection.blocks))
    for sample, blocks, own in zip(samples, selection.learners, variances, strict=True):
        relevant = sample.relevance >= 1
        kept.append(
            [
                block
                for block, used in zip(blocks, own, strict=True)
                if used.any() or block.limit or relevant[list(block.components[0].columns)].all()
            ]
        )
    return kept
