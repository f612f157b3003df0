"""Which of a sieve's functions a critic keeps.

A critic that spans too much reproduces the regressors, and returns OLS. So it keeps the components
that predict the outcome or a regressor, and only as many others as the instruments can carry.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from iv.first_stage.stage import FirstStage
from iv.model.problem import EncodedCondition, Problem
from iv.regression.partialling import Partialling
from iv.regression.sieves import regress
from oracles import Array, Sieve
from oracles.classes.blocks import Block, Sample, Trait, by_block, components_of
from saddleplay.linalg import standardized

_MOST_TARGETS = 24
_ROOM, _MOST_ROOM = 2.0, 200
"""Each direction of pure noise biases a slope by about 1/√χ² standard errors, where χ² is the first
stage's. So the spare directions number a multiple of √χ², and the control variates remove most."""
_FEW_COLUMNS = 6
_CEILING, _LOWEST_CEILING = 1 / 3, 8
"""The most functions of the instruments, as a share of the rows or clusters on which they vary, and
as a number that is always allowed. As many as there are rows would reproduce the regressors."""


def choose_critic(
    problem: Problem, condition: EncodedCondition, stage: FirstStage | None, scale: float
) -> list[Block]:
    """The blocks of a condition's critic. The problem has no rows outside its subset."""
    sieve: Sieve = condition.adversary
    weights, equation = condition.weights, condition.stated
    sample = Sample(condition.given, weights, condition.excluded, condition.keys, scale)
    if sieve.fixed_penalty is not None:
        return sieve.blocks(sample)
    if condition.probes and sample.X.shape[1] <= _FEW_COLUMNS:
        blocks = sieve.blocks(sample)
        variances = np.zeros(len(components_of(blocks)))
    else:
        predictions = [] if equation is None else [equation.learned.predictions]
        partialling = Partialling(predictions, condition.fixed_effects)
        fit = regress(
            sieve,
            sample,
            critic_targets(problem, condition),
            partialling,
            problem.clusters,
            sample.focus | (not sample.focus.any()),
        )
        blocks, variances, sample = list(fit.blocks), fit.variances, fit.sample
    relevant, known = sample.relevance >= 1, list[Block]()
    if equation is not None:
        known = [b.among(np.flatnonzero(~condition.excluded)) for b in equation.learned.blocks]
        for component in components_of(known):
            relevant[list(component.columns)] = True
    concentration = ceiling = np.inf
    if stage is not None and stage.tests.size and len(stage.statistics):
        concentration = float(np.max(stage.statistics * stage.freedom))
        ceiling = max(_CEILING * stage.support, _LOWEST_CEILING)
    room = min(_ROOM * min(concentration, 4 * sample.rows) ** 0.5, _MOST_ROOM)
    rooms = [room, min(_ROOM * min(sample.rows, problem.clusters.count) ** 0.5, _MOST_ROOM)]
    if all(domain.unknown.is_parameter for domain in problem.domains):
        rooms = [0.0, 0.0]  # the targets are all that a parameter needs predicted
    kept = _keep(blocks, variances, relevant, rooms, ceiling, sample, condition)
    return [*kept, *control_parts(kept, sample), *known]


def control_parts(blocks: Sequence[Block], sample: Sample) -> list[Block]:
    """For each dense block that joins the focus to the controls, its functions of those alone."""
    dense = [block for block in blocks if Trait.DENSE in block.components[0].traits]
    mixed = [block for block in dense if block.reads(sample.focus) and block.reads(~sample.focus)]
    return [block.held(sample.focus, sample.standardizer()[0]) for block in mixed]


def critic_targets(problem: Problem, condition: EncodedCondition) -> Array:
    """The outcome and the regressors, standardised. A few regressors add their rounded absolute
    values, since a curve is identified by how the instruments move more than the mean."""
    weights, parts = condition.weights, []
    for function, slot, coefficient in condition.calls:
        domain = problem.domains[function]
        own = condition.stated is not None and function == condition.calls[-1].function
        columns = standardized(domain.points[slot][:, domain.endogenous | (not own)], weights)
        if domain.unknown.is_parameter:
            columns = np.ones((len(weights), 1))
        elif columns.shape[1] <= 3:
            columns = np.hstack([columns, np.hypot(columns, 1).round(9)])
        parts.append(columns * np.reshape(coefficient, (-1, 1)))
    outcome = standardized(condition.outcome[:, None], weights)
    regressors = standardized(np.hstack(parts), weights)
    if regressors.shape[1] > _MOST_TARGETS:
        closeness = np.abs((outcome.T * weights) @ regressors).sum(axis=0)
        regressors = regressors[:, np.argsort(-closeness, kind="stable")[:_MOST_TARGETS]]
    targets = np.hstack([outcome, regressors])
    return targets if targets.size else np.ones((len(weights), 1))


def _keep(
    blocks: Sequence[Block],
    variances: Array,
    relevant: Array,
    rooms: list[float],
    ceiling: float,
    sample: Sample,
    condition: EncodedCondition,
) -> list[Block]:
    """The components that are in, and then others on `relevant` columns while there is room. The
    `rooms` are for functions that read an instrument, and for the rest. The former stay under the
    `ceiling`, even if they are in."""
    focus = sample.focus.copy()
    for probe in condition.probes:
        # No regression says what a functional needs, and its own columns matter most.
        relevant = np.ones_like(relevant)
        focus |= (probe.points != condition.given).any(axis=0)
    masks = [own > 0 for own in by_block(variances, blocks)]
    masks[0][:] = True

    def size(k: int, mask: Array) -> int:
        return min(blocks[k].width, int(np.dot(blocks[k].ranks, mask)))

    def urgency(k: int) -> tuple[Any, ...]:
        columns = list(blocks[k].components[0].columns)
        return masks[k].any(), focus[columns].any(), -len(columns), sample.relevance[columns].sum()

    order = sorted(range(len(blocks)), key=urgency, reverse=True)
    for k in sorted(range(1, len(blocks)), key=lambda k: size(k, masks[k])):
        if blocks[k].reads(sample.focus):
            masks[k] &= size(k, masks[k]) <= ceiling
            ceiling -= size(k, masks[k])
    rooms[0] = min(rooms[0], ceiling)
    for whole, k in product((False, True), order):
        wanted = np.array([relevant[list(each.columns)].all() for each in blocks[k].components])
        wanted = masks[k] | wanted & (whole | (np.arange(len(wanted)) == 0))
        own = int(sample.focus.any() and not blocks[k].reads(sample.focus))
        if (more := size(k, wanted) - size(k, masks[k])) <= rooms[own]:
            masks[k], rooms[own] = wanted, rooms[own] - more
    return [block.restricted(mask) for block, mask in zip(blocks, masks, strict=True) if mask.any()]
