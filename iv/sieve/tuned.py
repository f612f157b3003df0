"""A problem's moments under a chosen prior: the rows of its game."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from attrs import evolve, frozen

from iv.problem import Problem
from iv.sieve.evidence import Evidence, Posterior
from iv.sieve.projection import Projection, Spread
from iv.sieve.stages import coefficients, components_of, function_of
from oracles import Array
from oracles.classes.blocks import Block
from saddleplay.slices import spans

T = TypeVar("T")


class Search(NamedTuple):
    """A finished search, with the slopes that it ended on."""

    evidence: Evidence
    slopes: Array
    posterior: Posterior


@frozen(eq=False)
class Tuned:
    """The blocks of each function, the moments, and what the data chose.

    `rows` are the weighted moments as [outcome, effects], and `halves` weighted them. A component's
    penalty is temperature·priority² / variance, where the log likelihood is −objective over twice
    the temperature.
    """

    learners: Sequence[Sequence[Block]]
    projections: Sequence[Projection]
    halves: Sequence[Array]
    rows: Array
    temperature: float
    variances: Array
    priorities: Array
    spreads: Sequence[Spread] = ()
    search: Search | None = None

    @property
    def blocks(self) -> list[Block]:
        """Every function's blocks, end to end."""
        return [block for blocks in self.learners for block in blocks]

    def pilot(self) -> list[Array]:
        """Each block's posterior mean, which ignores any limit. Without a search there is none."""
        if self.search is None:
            return []
        return coefficients(self.blocks, self.variances, self.search.posterior.mean[:, 0])

    def residuals(self, problem: Problem) -> tuple[list[Array], Array]:
        """Each restriction's residual at the pilot fit, and that fit's coefficients end to end."""
        pilot = self.pilot()
        functions = list(map(function_of, self.learners, self.by_function(pilot)))
        return problem.residuals(functions), np.concatenate(pilot)

    def by_function(self, values: Sequence[T]) -> list[Sequence[T]]:
        """Split one entry per block."""
        return [values[own] for own in spans(map(len, self.learners))]


def as_stated(
    problem: Problem, learners: Sequence[Sequence[Block]], projections: Sequence[Projection]
) -> Tuned:
    """With every penalty fixed, the objective is the declared one."""
    halves = [np.eye(len(p.moments)) if p.damping is None else p.damping for p in projections]
    rows = np.vstack([half @ p.moments for half, p in zip(halves, projections, strict=True)])
    variances = np.array(
        [each.variance for each in components_of(with_penalties(problem, learners, 1.0))]
    )
    return Tuned(learners, projections, halves, rows, 1.0, variances, np.ones(len(variances)))


def with_penalties(
    problem: Problem, learners: Sequence[Sequence[Block]], temperature: float
) -> list[Block]:
    """All the blocks. A function with a penalty of its own keeps it while any others are tuned."""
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
