"""Which of a sieve's functions a critic keeps.

A critic that spans too much reproduces the regressors, and returns OLS. So it keeps the components
that predict the outcome or a regressor, and others only on the columns that those use.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from iv.affine import at
from iv.problem import Problem, Restriction
from iv.sieve.regression import regress, standardized
from iv.sieve.stages import by_block, components_of
from oracles import Array, Sieve
from oracles.classes.blocks import Block, Sample

_MOST_TARGETS = 24
_ROOM, _MOST_ROOM = 3.5, 200
_FEW_COLUMNS = 6


def choose_critic(problem: Problem, restriction: Restriction, scale: float) -> list[Block]:
    """The blocks of the restriction's critic."""
    sieve: Sieve = restriction.adversary
    used = restriction.weights > 0
    given, weights = restriction.given[used], restriction.weights[used]
    sample = Sample(given, weights, restriction.excluded, restriction.keys, scale)
    if sieve.fixed_penalty is not None:
        return sieve.blocks(sample)
    if restriction.probes and given.shape[1] <= _FEW_COLUMNS:
        blocks = sieve.blocks(sample)
        return _keep(blocks, np.zeros(len(components_of(blocks))), sample, restriction)
    return _keep(*regress(sieve, sample, _targets(problem, restriction)), restriction)


def _targets(problem: Problem, restriction: Restriction) -> Array:
    """The outcome and the regressors, standardised. A few regressors add their rounded absolute
    values, since a curve is identified by how the instruments move more than the mean."""
    used = restriction.weights > 0
    weights, parts = restriction.weights[used], []
    for function, slot, coefficient in restriction.readings:
        domain = problem.domains[function]
        own = restriction.equation is not None and function == restriction.readings[-1].function
        columns = standardized(domain.points[slot][used][:, domain.endogenous | (not own)], weights)
        if columns.shape[1] <= 3:
            columns = np.hstack([columns, np.hypot(columns, 1).round(9)])
        parts.append(columns * np.reshape(at(coefficient, used), (-1, 1)))
    outcome = standardized(restriction.outcome[used, None], weights)
    regressors = standardized(np.hstack(parts), weights)
    if regressors.shape[1] > _MOST_TARGETS:
        closeness = np.abs((outcome.T * weights) @ regressors).sum(axis=0)
        regressors = regressors[:, np.argsort(-closeness, kind="stable")[:_MOST_TARGETS]]
    targets = np.hstack([outcome, regressors])
    return targets if targets.size else np.ones((len(weights), 1))


def _keep(
    blocks: Sequence[Block], variances: Array, sample: Sample, restriction: Restriction
) -> list[Block]:
    relevant = sample.relevance >= 1
    if restriction.probes:
        # No regression says what a functional needs, and its own columns matter most.
        relevant = np.ones_like(relevant)
    moved = np.zeros_like(relevant)
    for probe in restriction.probes:
        moved |= (probe.points != restriction.given).any(axis=0)
    masks = [own > 0 for own in by_block(variances, blocks)]
    masks[0][:] = True

    def size(k: int, mask: Array) -> int:
        return min(blocks[k].width, int(np.dot(blocks[k].ranks, mask)))

    def urgency(k: int) -> tuple[Any, ...]:
        columns = list(blocks[k].components[0].columns)
        focused = (moved | sample.focus)[columns].any()
        return masks[k].any(), focused, -len(columns), sample.relevance[columns].sum()

    # The bias that a direction of pure noise adds is negligible while their number is about √n.
    room = min(_ROOM * sample.rows**0.5, _MOST_ROOM)
    order = sorted(range(len(blocks)), key=urgency, reverse=True)
    for whole, k in product((False, True), order):
        wanted = np.array([relevant[list(each.columns)].all() for each in blocks[k].components])
        wanted = masks[k] | wanted & (whole | (np.arange(len(wanted)) == 0))
        if (more := size(k, wanted) - size(k, masks[k])) <= room:
            masks[k], room = wanted, room - more
    return [block.restricted(mask) for block, mask in zip(blocks, masks, strict=True) if mask.any()]
