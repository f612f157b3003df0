"""One condition's moments against its critic: all that a game between sieves needs of the rows.

With Q an orthonormal basis of the critic's span, the moments of coefficients β are
Qᵀ·r = outcome + effects @ β.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import frozen

from iv.model.fixed_effects import FixedEffects
from iv.model.problem import EncodedCondition, Problem
from iv.selection.critic_basis import CriticBasis, inner_products, stored
from iv.selection.variates import Columns
from oracles import Array
from oracles.classes.blocks import Block
from saddleplay.design_matrix import at
from saddleplay.slices import spans


@frozen(eq=False)
class Projection:
    """The columns of `effects` are the outcome, what each learner's feature adds to the residual,
    and last any residual of an earlier fit. `cross` has their inner products with the features of
    the `basis`, and `moments` is Qᵀ·effects."""

    basis: CriticBasis
    effects: Columns
    cross: Array
    moments: Array

    @staticmethod
    def of(
        problem: Problem,
        condition: EncodedCondition,
        basis: CriticBasis,
        learners: Sequence[Sequence[Block]],
        residual: Array | None = None,
    ) -> Projection:
        """For the blocks of each of the problem's functions."""
        places = spans(sum(block.width for block in blocks) for blocks in learners)

        def effects(rows: Any) -> Array:
            outcome = condition.outcome[rows]
            columns = np.zeros((len(outcome), 2 + places[-1].stop))
            columns[:, 0], columns[:, -1] = outcome, 0.0 if residual is None else residual[rows]
            for function, slot, coefficient in condition.calls:
                X, factor = problem.domains[function].points[slot][rows], at(coefficient, rows)
                own, blocks = columns[:, 1:][:, places[function]], learners[function]
                for block, place in zip(blocks, spans(each.width for each in blocks), strict=True):
                    own[:, place] += block.features(X) * np.reshape(factor, (-1, 1))
            return columns

        kept = stored(effects, FixedEffects.none(basis.weights))
        cross = inner_products(basis.features, kept, basis.weights)
        moments = basis.rotation.T @ cross
        moments[:, [0, -1]] += basis.functional[0][:, None]
        return Projection(basis, kept, cross, moments)

    @property
    def corrected(self) -> Array:
        """The moments less the control variates."""
        return self.moments - self.basis.variates.correction(self.cross)
