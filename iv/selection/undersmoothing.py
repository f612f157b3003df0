"""A fit that is best for prediction smooths too much for an interval, so this smooths less."""

from __future__ import annotations

import numpy as np
from attrs import frozen

from iv.regression.revision import coefficients
from iv.selection.selected import Selection
from oracles import Array
from oracles.classes.blocks import Trait, components_of, expand, ranks_of

_DROP = 1.35
"""Of log evidence: a variance is at the top of its 90% likelihood interval. At 1.0 a uniform band
covers a kink in only 92% of draws, and at 1.92 it is a tenth wider for no need."""


@frozen(eq=False)
class Undersmoothed:
    """The fit under the prior `variances`, with no limit, in the directions that are in.

    Each direction has its `effects` on the weighted moments and its entry in `penalties`. `solver`
    and `shrinker` are the two halves of the pseudo-inverse of those. `bias` is a root of the
    covariance of the smoothing bias under that prior.
    """

    selection: Selection
    variances: Array
    effects: Array
    penalties: Array
    solver: Array
    shrinker: Array
    bias: Array

    @staticmethod
    def of(selection: Selection, touched: Array | bool = True) -> Undersmoothed:
        """With as wide a prior as the evidence allows on the components of the mask `touched`."""
        blocks, rows, variances = selection.blocks, selection.rows, selection.variances
        dispersion = (
            0.0  # a penalty that the user fixed is no prior, so it says nothing of the bias
        )
        if selection.search is not None:
            evidence, slopes, posterior = selection.search
            dispersion, generous = posterior.noise[0], evidence.generous(posterior, slopes, _DROP)
            own = [
                Trait.CATCH_ALL in c.traits or c.linear or v > 0
                for c, v in zip(components_of(blocks), variances, strict=True)
            ]
            # No curve that the evidence cannot see is taken to vary more than the outcome does.
            wider = np.maximum(variances, generous.clip(max=1.0))
            variances = np.where(np.logical_and(own, touched), wider, variances)
        ranks = ranks_of(blocks)
        each, priorities = np.repeat(variances, ranks), np.repeat(selection.priorities, ranks)
        effects, priorities = expand(rows[:, 1:], blocks)[:, each > 0], priorities[each > 0]
        penalties = priorities * np.sqrt(selection.temperature / each[each > 0])
        inverse = np.linalg.pinv(np.vstack([effects, np.diag(penalties)]), 1e-12)
        solver, shrinker = np.hsplit(inverse, [len(rows)])
        bias = shrinker * priorities * np.sqrt(selection.temperature * dispersion)
        return Undersmoothed(selection, variances, effects, penalties, solver, shrinker, bias)

    @property
    def estimate(self) -> Array:
        """The coefficient on each direction."""
        return np.asarray(-self.solver @ self.selection.rows[:, 0])

    def by_block(self, sizes: Array) -> list[Array]:
        """From a row for each direction, to one for each feature of each block."""
        return coefficients(self.selection.blocks, self.variances, sizes)
