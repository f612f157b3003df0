"""The generalised method of moments: a tangent's moments, and their efficient weight matrix."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from attrs import evolve, frozen

from iv.first_stage.strength import StagedProblem
from iv.model.linearization import Tangent
from iv.model.problem import Problem
from iv.selection.select import select
from iv.selection.selected import Selection
from iv.solution import Settings
from oracles import Array
from oracles.classes.blocks import Block, Sample
from oracles.classes.sieve import Sieve
from saddleplay.linalg import whiten
from saddleplay.slices import chunks

_CLUSTERS_PER_MOMENT = 3  # with fewer, the inverse of their covariance is mostly noise


@frozen(eq=False)
class Chosen(Sieve):
    """The blocks that a critic kept, with nothing left to choose."""

    kept: Sequence[Block]
    penalty: float = 0.0

    def curves(self, sample: Sample) -> list[Block]:
        return list(self.kept)

    def blocks(self, sample: Sample) -> list[Block]:
        return list(self.kept)


@frozen(eq=False)
class TangentMoments:
    """The moments of a tangent's linear problem, in units of `scale` about its `levels`."""

    tangent: Tangent
    selection: Selection
    levels: Array
    scale: float

    @staticmethod
    def of(tangent: Tangent, staged: StagedProblem, settings: Settings) -> TangentMoments:
        """`staged` has the first stages."""
        levels, scale = settings.standardization(tangent.linear)
        selection = select(tangent.linear.standardized(levels, scale), staged.stages, scale, False)
        return TangentMoments(tangent, selection, levels, scale)

    def with_chosen_critics(self, problem: Problem) -> Problem:
        """A weight matrix needs the same moments in every step."""
        conditions = [
            evolve(each, adversary=Chosen(own.basis.blocks))
            if each.adversary.fixed_penalty is None
            else each
            for each, own in zip(problem.conditions, self.selection.projections, strict=True)
        ]
        return evolve(problem, conditions=tuple(conditions))

    def added(self, columns: Sequence[Any]) -> Iterator[tuple[slice, Array]]:
        """What each row adds to the weighted moments of a column for each condition."""
        selection = self.selection
        parts = list(zip(selection.projections, selection.halves, columns, strict=True))
        for rows in chunks(len(self.tangent.linear)):
            each = [
                (own.basis.orthonormal(rows) @ half.T, own.basis.weights[rows] * column[rows])
                for own, half, column in parts
            ]
            yield rows, np.hstack([tests * values[:, None] for tests, values in each])

    def covariance(self, columns: Sequence[Array]) -> Array:
        """That of those moments, about zero."""
        return self.tangent.linear.clusters.sandwich(lambda _: self.added(columns))

    def whitener(self) -> Array | None:
        """A root of the inverse of the moments' covariance at the tangent's point. None if the
        clusters are too few to estimate that, or if it has no inverse."""
        tangent, count = self.tangent, len(self.selection.rows)
        if count * _CLUSTERS_PER_MOMENT > tangent.linear.clusters.fewest:
            return None
        pairs = zip(tangent.residuals, tangent.divisors, strict=True)
        covariance = self.covariance([residual / divisor for residual, divisor in pairs])
        # A restriction has no noise, and its divisor has given it its weight.
        firm = np.repeat(tangent.restrictions, list(map(len, self.selection.halves)))
        root = whiten(covariance * np.outer(~firm, ~firm) + np.diag(firm / len(tangent.linear)))
        return root.T if root.shape[1] == count else None
