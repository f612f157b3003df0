"""Splines in one column, and the priors that make them smooth, kinked or stepped."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from attrs import evolve, frozen

from oracles.actions import Array
from oracles.classes.blocks import COST, Block, Sample, Trait
from oracles.classes.maps import FeatureMap
from saddleplay.linalg import midranks

# Where the evidence is even, a smoother curve errs far less in what the instruments cannot see.
_ROUGH_COST = 1.5
_ROUNDING = 0.5  # in standard deviations. A smooth prior needs many terms for one such corner


@frozen(eq=False)
class Spline(FeatureMap):
    """Splines in one column, with one set of B-spline `coefficients` per feature.

    Beyond the end knots they stay level, or go on as lines if `extended` (for degree one).
    """

    column: int
    knots: Array
    degree: int
    coefficients: Array
    extended: bool = False

    def __call__(self, X: Array) -> Array:
        from scipy.interpolate import BSpline

        x = X[:, self.column]
        x = x if self.extended else x.clip(self.knots[0], self.knots[-1])
        return BSpline.construct_fast(self.knots, self.coefficients, self.degree)(x)

    def times(self, matrix: Array) -> Spline:
        return evolve(self, coefficients=np.ascontiguousarray(self.coefficients @ matrix))


@frozen(eq=False)
class Column:
    """One column's B-splines, with what the priors need to know of the sample.

    A spline's coefficients are about its values at the `sites`. The priors are Gaussian processes
    over those, on the column's own scale or on its normal `scores`, which suit skewed data.
    """

    basis: Spline
    gram: Array
    sites: Array
    scores: Array

    @staticmethod
    def of(sample: Sample, column: int, size: int, degree: int = 3) -> Column | None:
        """About `size` B-splines, or one per value if there are fewer. None if it is constant."""
        from scipy.special import ndtr, ndtri

        values, ranks, inverse = midranks(sample.X[:, column], sample.weights)
        if len(values) < 2:
            return None
        mass = np.bincount(inverse, sample.weights)
        if len(values) <= size:
            breaks, degree = values, 1
        else:
            # Between equal counts and equal widths, so that the tails get knots too.
            reach = ndtri(1 - min(5 / sample.rows, 0.1)) / 1.5
            levels = ndtr(1.5 * ndtri(np.linspace(ndtr(-reach), ndtr(reach), size - degree + 1)))
            inner = values[np.searchsorted(ranks, levels[1:-1]).clip(0, len(values) - 1)]
            breaks = np.unique([values[0], *inner, values[-1]])
        knots = np.pad(breaks, degree, "edge")
        basis = Spline(column, knots, degree, np.eye(len(breaks) + degree - 1))
        rows = evolve(basis, column=0)(values[:, None])
        sites = np.convolve(knots[1:-1] - values[0], np.full(degree, 1 / degree), "valid")
        scores = ndtri(np.interp(sites, values - values[0], ranks).clip(1e-9, 1 - 1e-9))
        gram = (rows.T * mass) @ rows
        sites = sites - gram.sum(axis=0) @ sites
        return Column(basis, gram, sites / (sites @ gram @ sites) ** 0.5, scores)

    @property
    def curved(self) -> bool:
        """Whether any function of the column is not a line. Values that differ by rounding
        alone give sites, but no curve."""
        return len(self.sites) > 2 and bool(self.bends.size)

    def without_line(self, coefficients: Array) -> Array:
        """What is left of some splines after their best line."""
        line = np.column_stack([np.ones(len(self.sites)), self.sites])
        return coefficients - line @ (line.T @ self.gram @ coefficients)

    @cached_property
    def _metric(self) -> Array:
        return np.linalg.cholesky(self.gram + 1e-12 * np.eye(len(self.gram)))

    def modes(self, covariance: Array) -> Array:
        """A process's curved principal components on the sample, largest first, whose variances
        sum to one."""
        covariance = self.without_line(self.without_line(covariance).T)
        spectrum, axes = np.linalg.eigh(self._metric.T @ covariance @ self._metric)
        kept = np.flatnonzero(spectrum > max(1e-5 * spectrum[-1], 1e-12))[::-1]
        total = spectrum[kept].sum()
        return covariance @ self._metric @ axes[:, kept] / np.sqrt(spectrum[kept] * total)

    @cached_property
    def bends(self) -> Array:
        """The modes of the cubic smoothing spline's prior, in the scores."""
        distance = np.abs(self.scores[:, None] - self.scores)
        return self.modes((1 + distance / 2) * np.exp(-distance / 2))

    def block(self, single: bool = True) -> Block:
        """Four degrees of smoothness, and if `single`, one kink, step or rounded kink at each
        site."""
        distance = np.abs(self.scores[:, None] - self.scores)
        smooth = self.modes(np.exp(-((self.sites[:, None] - self.sites) ** 2) / 18))
        own = (self.basis.column,)
        parts: list[Any] = [
            ("smooth", own, smooth, COST),
            ("wavy", own, self.modes(np.exp(-(distance**2) / 1.5)), COST),
            ("bent", own, self.bends, COST, Trait.CATCH_ALL),
            ("rough", own, self.modes(np.exp(-distance / 2)), COST + _ROUGH_COST),
        ]
        if single and len(self.sites) > 4:
            offsets = self.sites[:, None] - self.sites[2:-2]
            steps = np.hstack([np.sign(offsets), np.sign(offsets + 1e-12)])
            breaks = {"kink": np.abs(offsets), "step": steps, "elbow": np.hypot(offsets, _ROUNDING)}
            for kind, shapes in breaks.items():
                shapes = self.without_line(shapes)
                shapes /= np.sqrt(np.einsum("ij,ij->j", shapes, self.gram @ shapes)) + 1e-12
                cost = COST + np.log(shapes.shape[1])
                parts += [(kind, own, shape[:, None], cost, Trait.BREAKPOINT) for shape in shapes.T]
        return Block.of(self.basis, parts)
