"""One linear system: endogenous columns, controls and excluded instruments, on the same rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from attrs import evolve, field, frozen

from iv.model.clusters import Clusters
from iv.model.collinearity import Collinearity
from iv.model.encoder import Encoder
from iv.model.fixed_effects import FixedEffects
from oracles import Array, Function
from oracles.classes.blocks import Block


@frozen(eq=False)
class ControlFunctions:
    """What regressions on the controls found beyond lines, as `iv.first_stage.controls` explains.

    `predictions` (n, k) are out of sample, and the k `models` give them on new rows of controls.
    `blocks` span what the sieve chose. The trees found more if `rough`. `unmoved` describes rows
    where no instrument varies.
    """

    predictions: Array
    models: Sequence[Function] = ()
    blocks: Sequence[Block] = ()
    rough: bool = False
    determine_instruments: bool = False
    unmoved: str | None = None


@frozen(eq=False, kw_only=True)
class Equation:
    """E[outcome − g(regressors) | instruments] = 0, on n rows.

    `instruments` begins with the controls. `weights` is the moment's, and `support` covers every
    row on which g is read; both sum to one. Redundant controls and instruments are gone, and
    `independent` marks the regressors that are no linear function of those before them. There is
    no `collinearity` if the columns are too many for a first stage.

    An `implied` equation stands in for a condition of any other form, only to measure its strength.
    The first stage fills in `learned`, and `curves`, which are further excluded instruments.
    """

    outcome: Array
    regressors: Array
    instruments: Array
    endogenous: Array
    independent: Array
    weights: Array
    support: Array
    clusters: Clusters
    fixed_effects: FixedEffects
    collinearity: Collinearity | None
    encoder: Encoder
    implied: bool = False
    learned: ControlFunctions = field()
    curves: Array = field()

    @learned.default
    def _nothing(self) -> ControlFunctions:
        return ControlFunctions(self.regressors[:, :0])

    @curves.default
    def _none(self) -> Array:
        return self.regressors[:, :0]

    @property
    def excluded(self) -> Array:
        """The mask of the instruments that are not controls."""
        return np.arange(self.instruments.shape[1]) >= np.count_nonzero(~self.endogenous)

    @property
    def controls(self) -> Array:
        """The regressors that are not endogenous."""
        return self.instruments[:, : np.count_nonzero(~self.endogenous)]

    @property
    def absorbed(self) -> Array:
        """The mask of the regressors that the fixed effects leave constant."""
        mask = ~self.independent & bool(self.fixed_effects)
        mask[mask] = np.ptp(self.fixed_effects.remove(self.regressors[:, mask]), axis=0) == 0
        return mask

    def take(self, rows: Array) -> Equation:
        """On some row numbers. What was checked or learned on all the rows stays as it is."""
        weights = shares(self.weights[rows])
        return evolve(
            self,
            outcome=self.outcome[rows],
            regressors=self.regressors[rows],
            instruments=self.instruments[rows],
            weights=weights,
            support=shares(self.support[rows]),
            clusters=self.clusters.take(rows),
            fixed_effects=self.fixed_effects.take(rows, weights),
            learned=evolve(self.learned, predictions=self.learned.predictions[rows]),
            curves=self.curves[rows],
        )


def shares(weights: Array) -> Array:
    """The weights of a part of the rows, scaled to sum to one."""
    if not weights.any():
        raise ValueError("A fold holds no row of one of the subsets. Use fewer folds.")
    return weights / weights.sum()
