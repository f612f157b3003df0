"""What selection hands to the game: weighted moments, and a penalty for each component."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from attrs import evolve, frozen

from iv.model.problem import Problem
from iv.regression.evidence import Evidence, Posterior
from iv.regression.revision import coefficients, function_of
from iv.selection.critic_basis import CriticBasis
from iv.selection.projection import Projection
from oracles import Array, Function
from oracles.classes.blocks import Block, components_of, expand, ranks_of
from saddleplay.slices import spans

T = TypeVar("T")


class Search(NamedTuple):
    """A finished search, with the slopes that it ended on."""

    evidence: Evidence
    slopes: Array
    posterior: Posterior


@frozen(eq=False)
class Selection:
    """The blocks of each function, the moments, and what the data chose.

    `rows` are the weighted moments as [outcome, effects], and `halves` weighted them. A component's
    penalty is temperature·priority² / variance, where the log likelihood is −objective over twice
    the temperature. The search's own weights were the `whiteners`, which leave noise of unit
    variance.
    """

    learners: Sequence[Sequence[Block]]
    projections: Sequence[Projection]
    halves: Sequence[Array]
    rows: Array
    temperature: float
    variances: Array
    priorities: Array
    search: Search | None = None
    whiteners: Sequence[Array] = ()

    @property
    def blocks(self) -> list[Block]:
        """Every function's blocks, end to end."""
        return [block for blocks in self.learners for block in blocks]

    def pilot(self) -> list[Array]:
        """Each block's posterior mean, which ignores any limit. Without a search there is none."""
        if self.search is None:
            return []
        return coefficients(self.blocks, self.variances, self.search.posterior.mean[:, 0])

    def functions(self, sizes: Sequence[Array]) -> list[Function]:
        """The unknowns with these coefficients on each block."""
        return list(map(function_of, self.learners, self.by_function(sizes)))

    def by_function(self, values: Sequence[T]) -> list[Sequence[T]]:
        """Split one entry per block."""
        return [values[own] for own in spans(map(len, self.learners))]


def as_stated(
    problem: Problem, learners: Sequence[Sequence[Block]], projections: Sequence[Projection]
) -> Selection:
    """With nothing to choose, the objective is the declared one."""
    halves = [damping(each.basis) for each in projections]
    rows = np.vstack([h @ p.moments[:, :-1] for h, p in zip(halves, projections, strict=True)])
    blocks = with_penalties(problem, learners, 1.0)
    variances = np.array([each.variance for each in components_of(blocks)])
    return Selection(learners, projections, halves, rows, 1.0, variances, np.ones(len(variances)))


def damping(basis: CriticBasis) -> Array:
    """The root of the smoother that a penalised critic puts in place of the projection on Q."""
    if not (penalty := basis.condition.adversary.fixed_penalty):
        return np.eye(len(basis))
    critic = basis.blocks
    penalties = [1e-12 if each.cost is None else penalty for each in components_of(critic)]
    scaled = expand(basis.embedding, critic) / np.sqrt(np.repeat(penalties, ranks_of(critic)))
    axes, singular, _ = np.linalg.svd(scaled, False)
    return np.asarray((axes * (singular / np.sqrt(singular**2 + 1))) @ axes.T)


def with_penalties(
    problem: Problem, learners: Sequence[Sequence[Block]], temperature: float
) -> list[Block]:
    """All the blocks. A function with a penalty of its own keeps it while any others are chosen."""
    blocks = []
    for domain, own in zip(problem.domains, learners, strict=True):
        penalty = domain.unknown.learner.fixed_penalty
        for block in own:
            if penalty is not None:
                variance = temperature / penalty if penalty else np.inf
                components = [
                    c if c.cost is None else c._replace(cost=None, variance=variance)
                    for c in block.components
                ]
                block = evolve(block, components=components)
            blocks.append(block)
    return blocks
