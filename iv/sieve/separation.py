"""Fitting the terms that involve X apart from those of the controls alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from iv.problem import Problem
from iv.sieve.projection import Projection
from iv.sieve.stages import by_block, components_of, ranks_of
from oracles import Array
from oracles.classes.blocks import Block, expand


class Separation(NamedTuple):
    """Keeps the controls from acting as instruments.

    A curve in a control may predict X and go unnoticed in y. If g leaves it out, its moment then
    pulls X's effect toward OLS. So the terms that involve X answer only to the moments along
    `excluded`, which are orthogonal to the critic's functions of the controls alone, along `known`.
    The controls' own `features` and `components` are then fitted to what is left.

    A control that a kernel joins to X stays on X's side, where that kernel answers for its curves.
    """

    known: Array
    excluded: Array
    features: Array
    components: Array

    @staticmethod
    def of(problem: Problem, blocks: Sequence[Block], projection: Projection) -> Separation | None:
        """None unless this is one equation in which terms of the controls may be left out."""
        restriction, endogenous = problem.restrictions[0], problem.domains[0].endogenous
        single = len(problem.restrictions) == len(problem.domains) == 1
        if not (single and restriction.equation and endogenous.any()):
            return None
        # A fixed critic is part of the stated objective, and the conic solve that a bound needs
        # cannot resolve rows of such different weights.
        if restriction.adversary.fixed_penalty is not None or problem.domains[0].unknown.bound:
            return None
        components, joined = components_of(blocks), endogenous.copy()
        for each in components:
            if each.kind == "kernel" and endogenous[list(each.columns)].any():
                joined[list(each.columns)] = True
        own = _avoiding(blocks, joined)
        if not any(each.cost and alone for each, alone in zip(components, own, strict=True)):
            return None
        critic, instruments = projection.critic, restriction.excluded.copy()
        instruments[~restriction.excluded] = joined[~endogenous]
        tested = np.repeat(_avoiding(critic, instruments), ranks_of(critic))
        axes, singular, _ = np.linalg.svd(expand(projection.embedding, critic)[:, tested])
        known, excluded = np.hsplit(axes, [np.count_nonzero(singular > 1e-6 * singular[0])])
        pairs = zip(blocks, by_block(own, blocks), strict=True)
        features = np.concatenate([~block.directions(~mask).any(axis=1) for block, mask in pairs])
        return Separation(known, excluded, features, own) if excluded.size else None


def _avoiding(blocks: Sequence[Block], columns: Array) -> Array:
    return np.array([not columns[list(each.columns)].any() for each in components_of(blocks)])
