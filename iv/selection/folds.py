"""A selection made again without some of the rows, at the cost of those rows alone.

The folds of an effect share the terms on offer, the critic and the weight matrix. Each takes its
own rows out of the moments, and then chooses its terms, penalties and coefficients from nothing.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from attrs import frozen
from scipy.linalg import cho_solve

from iv.model.problem import Problem
from iv.selection.critic_basis import inner_products, stored
from iv.selection.prior import Weighting, prior_for
from iv.selection.projection import Projection
from iv.selection.selected import Selection
from iv.selection.variates import Columns
from oracles import Array
from saddleplay.slices import chunks

_FLOOR = 1e-6  # of a direction's weight, for one that lies wholly in the fold


@frozen(eq=False)
class SharedMoments:
    """One condition's projection, ready for any fold."""

    projection: Projection

    @cached_property
    def effects(self) -> Columns:
        """Less any fixed effects, to which only the whole of the critic's basis is orthogonal."""
        fixed_effects = self.projection.basis.condition.fixed_effects
        own = self.projection.effects
        return stored(own, fixed_effects) if fixed_effects else own

    def without(self, held: Array, outcome: Array) -> tuple[Array, Array]:
        """The corrected moments on the rows not `held`, and what restores their noise to its size
        on all rows. `outcome` replaces the condition's, which may follow an earlier function.

        On an orthonormal basis, moments are also regression coefficients. As those they keep their
        meaning on fewer rows: the controls still have no part in the instruments' moments.
        """
        basis, cross = self.projection.basis, self.projection.cross[:, :-1].copy()
        variates, count = basis.variates, len(basis)
        if not np.array_equal(outcome, basis.condition.outcome):
            cross[:, :1] = inner_products(
                basis.features, outcome[:, None].__getitem__, basis.weights
            )
        outcome = basis.condition.fixed_effects.remove(outcome)
        whole = np.hstack([basis.rotation, variates.errors]).T @ cross
        whole[:count, 0] += basis.functional[0]
        gram, own = np.zeros((len(whole),) * 2), np.zeros(whole.shape)
        for part in chunks(len(held)):
            rows = held[part]
            roots, effects = np.sqrt(basis.weights[rows, None]), self.effects(rows)[:, :-1] * 1.0
            effects[:, 0] = outcome[rows]
            tests = np.hstack([basis.orthonormal(rows), basis.features(rows) @ variates.errors])
            tests *= roots
            gram += tests.T @ tests
            own += (tests * roots).T @ effects
            if basis.condition.probes:
                own[:count, 0] += basis.weights[rows] @ basis.applied(rows) @ basis.rotation

        root = np.linalg.cholesky((1 + _FLOOR) * np.eye(len(gram)) - gram)
        kept = whole + cho_solve((root, True), gram @ whole - own)
        root, moments, loadings = root[:count, :count], kept[:count], kept[count:]
        moved = cho_solve((root, True), -gram[:count, count:])
        rough = variates.unsmoothed(variates.slopes + moved)
        return moments + (moved - rough) @ loadings, root.T


@frozen(eq=False)
class SharedSelection:
    """What the folds of one problem share."""

    selection: Selection
    moments: list[SharedMoments]

    @staticmethod
    def of(selection: Selection) -> SharedSelection:
        """From a selection on all the rows."""
        return SharedSelection(selection, list(map(SharedMoments, selection.projections)))

    def without(self, problem: Problem, held: Array) -> Selection:
        """For the standardised problem on all the rows, of which those `held` count for nothing."""
        selection, pairs = self.selection, zip(self.moments, problem.conditions, strict=True)
        moments, roots = zip(*(own.without(held, each.outcome) for own, each in pairs), strict=True)
        halves = [half @ root for half, root in zip(selection.whiteners, roots, strict=True)]
        weighting = Weighting(selection.projections, halves, selection.temperature)
        return prior_for(problem, selection.learners, weighting, moments, None, piloted=True)
