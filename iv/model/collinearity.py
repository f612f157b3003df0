"""Which columns of an equation are linear functions of the others."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from oracles import Array
from saddleplay.design_matrix import DesignMatrix

_DEPENDENT = 1e-7  # about the rounding of data that were once stored as float32
_ROUNDING = 1e-11


@frozen(eq=False)
class Collinearity:
    """Each mask is over its own group of columns. A column is *new* if it is no linear function of
    a constant and the columns before it, where the controls come before both other groups."""

    new_controls: Array
    new_instruments: Array
    new_endogenous: Array
    nearly_redundant: Array
    """The controls that are not new, yet differ from the others by more than rounding."""
    reproduced: Array
    """The endogenous columns that are exact linear functions of controls and instruments."""
    correlation: float
    """The least canonical correlation of the endogenous columns with the excluded instruments."""

    @staticmethod
    def of(
        matrices: Sequence[Array],
        controls: Array,
        excluded: Array,
        endogenous: Array,
        weights: Array,
    ) -> Collinearity:
        """Three groups of the columns of some matrices, which are numbered end to end."""
        order = 1 + np.concatenate([controls, excluded, endogenous]).astype(int)
        small = DesignMatrix.of(matrices, weights).triangle(weights)[1:, order]
        lengths = np.linalg.norm(small, axis=0)
        ends = np.cumsum([len(controls), len(excluded)])
        W, Z, X = np.hsplit(small / np.where(lengths > 0, lengths, 1.0), ends)
        known, left_controls = _extend(small[:, :0], W)
        exogenous, left_instruments = _extend(known, Z)
        regressors, left_endogenous = _extend(known, X)
        cosines = exogenous[:, known.shape[1] :].T @ regressors[:, known.shape[1] :]
        return Collinearity(
            left_controls > _DEPENDENT,
            left_instruments > _DEPENDENT,
            left_endogenous > _DEPENDENT,
            (left_controls > _ROUNDING) & (left_controls <= _DEPENDENT),
            np.linalg.norm(X - exogenous @ (exogenous.T @ X), axis=0) < _DEPENDENT,
            float(np.linalg.svdvals(cosines).min(initial=1.0)) * (len(cosines) >= cosines.shape[1]),
        )

    @property
    def explained(self) -> Array:
        """The `reproduced` columns that are new."""
        return self.new_endogenous & self.reproduced

    @property
    def identified(self) -> bool:
        """Whether the instruments move every combination of the endogenous columns at all."""
        return self.correlation > _DEPENDENT


def _extend(basis: Array, columns: Array) -> tuple[Array, Array]:
    """Gram-Schmidt on unit columns: the longer orthonormal basis, and what each column had left."""
    left, count = np.zeros(columns.shape[1]), basis.shape[1]
    axes = np.vstack([basis.T, columns.T])
    for position, column in enumerate(columns.T):
        for _ in range(2):  # the second pass removes the rounding of the first
            column = column - (axes[:count] @ column) @ axes[:count]
        left[position] = np.linalg.norm(column)
        if left[position] > _DEPENDENT:
            axes[count], count = column / left[position], count + 1
    return axes[:count].T, left
