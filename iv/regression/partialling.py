"""Partialling out: the residual of a least-squares fit on some columns and fixed effects."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from attrs import frozen

from iv.model.equation import Equation
from iv.model.fixed_effects import FixedEffects
from oracles import Array
from saddleplay.design_matrix import DesignMatrix
from saddleplay.linalg import orthonormalizer
from saddleplay.slices import chunks


@frozen(eq=False)
class Partialling:
    """The projection off a constant, the `columns` of some matrices, and the `fixed_effects`."""

    columns: Sequence[Array]
    fixed_effects: FixedEffects

    @staticmethod
    def of_controls(equation: Equation, *others: Array) -> Partialling:
        """Off all that an equation's controls are known to do, and off any other columns."""
        columns = equation.controls, equation.learned.predictions, *others
        return Partialling(columns, equation.fixed_effects)

    @staticmethod
    def unweighted(columns: Array) -> Partialling:
        """Off the columns of one matrix, with every row alike."""
        return Partialling([columns], FixedEffects.none(np.full(len(columns), 1 / len(columns))))

    @property
    def weights(self) -> Array:
        """Those of the rows."""
        return self.fixed_effects.weights

    @cached_property
    def _basis(self) -> tuple[DesignMatrix, Array]:
        within = [self.fixed_effects.remove(each) for each in self.columns]
        design = DesignMatrix.of(within, self.weights)
        return design, orthonormalizer(design.triangle(self.weights))

    @property
    def rank(self) -> int:
        """The degrees of freedom that it takes."""
        return self._basis[1].shape[1] + self.fixed_effects.count

    def slopes(self, matrix: Array) -> Array:
        """The fit of each column of a matrix: its mean, and then a slope on each of the columns."""
        (design, root), weights = self._basis, self.weights
        sums = sum((design(rows).T * weights[rows]) @ matrix[rows] for rows in chunks(len(weights)))
        return np.asarray(root @ (root.T @ sums))

    def remove(self, matrix: Array) -> Array:
        """What the fit leaves of each column of a matrix."""
        matrix = self.fixed_effects.remove(matrix)
        fitted = self._basis[0].times(self.slopes(matrix), slice(0, len(matrix)))
        return np.subtract(matrix, fitted, out=fitted)
