"""The sandwich covariances of two-stage least squares, and of its first stages."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from attrs import frozen
from scipy.linalg import solve_triangular

from iv.affine import Design, triangle
from iv.first_stage.strength import effective_rows
from iv.inference.anderson_rubin import AndersonRubin
from iv.inference.clusters import Clusters
from iv.inputs.equation import Equation
from oracles import Array
from saddleplay.slices import chunks


class FirstStageFit(NamedTuple):
    """One endogenous column's F, its robust Wald statistic per instrument, and its partial R²."""

    f: float
    robust_f: float
    partial_r2: float


@frozen(eq=False)
class LeastSquares:
    """An equation's linear algebra, on `design` = [1, instruments, regressors, outcome].

    `basis` takes the design to orthonormal instruments, of which the first `known` span the
    constant and the controls. `small` has the design's weighted inner products.
    """

    equation: Equation
    design: Design
    small: Array
    basis: Array
    known: int

    @staticmethod
    def of(equation: Equation, outcome: Array | None) -> LeastSquares:
        """The outcome is needed for all but the first stages."""
        stage = equation.first_stage
        assert stage is not None
        parts = [
            equation.instruments,
            equation.regressors,
            *([] if outcome is None else [outcome[:, None]]),
        ]
        design = Design.of(parts, equation.weights)
        small = triangle([design], equation.weights)
        own = np.append(0, 1 + np.flatnonzero(equation.independent[1]))
        basis = np.zeros((design.width, len(own)))
        basis[own] = solve_triangular(np.linalg.qr(small[:, own], "r"), np.eye(len(own)))
        return LeastSquares(equation, design, small, basis, 1 + int(stage.new_controls.sum()))

    def _place(self, columns: Array | int) -> Array:
        return np.asarray(1 + self.equation.instruments.shape[1] + columns)

    def _projected(self, combinations: Array) -> Array:
        return (self.small @ self.basis).T @ self.small @ combinations

    def _contributions(self, tests: Array, residuals: Array) -> Iterator[tuple[slice, Array]]:
        """Each row's weight, times each of the `tests`, times each of the `residuals`. Both are
        matrices of combinations of the design's columns."""
        weights = self.equation.weights
        for rows in chunks(len(weights)):
            chunk = self.design.rows(rows, len(weights[rows]))
            errors, values = chunk @ residuals * weights[rows, None], chunk @ tests
            yield rows, np.hstack([values * error[:, None] for error in errors.T])

    def _reduced_form(self, places: Array, clusters: Clusters) -> tuple[Array, Array]:
        """Some columns' slopes on the excluded instruments, end to end, and their covariance."""
        picked = np.eye(self.design.width)[:, places]
        fitted = self._projected(picked)
        added = self._contributions(self.basis[:, self.known :], picked - self.basis @ fitted)
        return fitted[self.known :].T.ravel(), clusters.covariance(added)

    def first_stages(self, clusters: Clusters) -> dict[int, FirstStageFit]:
        """For each endogenous regressor, by its position."""
        stages, spare = {}, effective_rows(self.equation.weights) - self.basis.shape[1]
        for column in np.flatnonzero(
            self.equation.endogenous & self.equation.independent[0]
        ).tolist():
            place = self._place(np.array([column]))
            own, covariance = self._reduced_form(place, clusters)
            values = self.small[:, place[0]]
            left = np.sum(
                (values - self.small @ self.basis @ ((self.small @ self.basis).T @ values)) ** 2
            )
            wald = float(own @ np.linalg.pinv(covariance, hermitian=True) @ own)
            explained = float(own @ own)
            stages[column] = FirstStageFit(
                float(explained / len(own) / left * spare),
                wald / len(own),
                float(explained / (explained + left)),
            )
        return stages

    def coefficients(self, line: Array, clusters: Clusters) -> tuple[Array, Array]:
        """The intercept and the independent regressors' coefficients, and their covariance.

        `line` is the fitted function, as its value at the regressors' mean and its slopes.
        """
        everything = np.append(0, self._place(np.arange(len(line) - 1)))
        own = everything[np.append(True, self.equation.independent[0])]
        picked = np.eye(self.design.width)[:, own]
        lengths = np.linalg.norm(self.small[:, own], axis=0)
        values = self.small[:, everything] @ line
        sizes = np.linalg.lstsq(self.small[:, own] / lengths, values)[0] / lengths
        residual = np.eye(self.design.width)[-1] - picked @ sizes
        residual[0] += self.design.mean[-1]
        solver = np.linalg.pinv(self._projected(picked) / lengths) / lengths[:, None]
        covariance = clusters.covariance(
            self._contributions(self.basis @ solver.T, residual[:, None])
        )
        uncenter = np.eye(len(own))
        uncenter[0, 1:] = -self.design.mean[own[1:] - 1]
        return uncenter @ sizes, uncenter @ covariance @ uncenter.T

    def anderson_rubin(self, column: int, clusters: Clusters) -> AndersonRubin:
        """The test of the coefficient on the one endogenous regressor."""
        places = np.array([self.design.width - 1, self._place(column)])
        units = np.linalg.norm(self.small[:, places], axis=0).clip(min=1e-300)
        fitted, covariance = self._reduced_form(places, clusters)
        scales = units.repeat(len(fitted) // 2)
        return AndersonRubin(
            fitted / scales, covariance / scales / scales[:, None], units[0] / units[1]
        )
