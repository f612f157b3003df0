"""Curves in a weighted sum of many columns, which no sum of pairs can express.

If a target is a curve in one such index, its linear slopes are about proportional to the index's
weights (Brillinger), unless the curve is symmetric. Then the target's curvature finds them (Li's
principal Hessian direction). A spline along either direction does the rest.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from attrs import evolve, frozen

from oracles.actions import Array
from oracles.classes.blocks import Block, Sample
from oracles.classes.curves import Column
from oracles.classes.maps import FeatureMap
from oracles.classes.splines import basis_size
from saddleplay.linalg import effective_rows, standardizer

FEWEST_COLUMNS = 3  # a surface serves two
_CLEAR = 9.0  # a slope's t², above which noise seldom rises
_ALIKE = 0.98  # the correlation from which two indexes are one


@frozen(eq=False)
class Along(FeatureMap):
    """X ↦ inner((X − mean) @ direction)."""

    mean: Array
    direction: Array
    inner: FeatureMap

    def __call__(self, X: Array) -> Array:
        return self.inner((X - self.mean) @ self.direction[:, None])

    def times(self, matrix: Array) -> Along:
        return evolve(self, inner=self.inner.times(matrix))


def directions(X: Array, targets: Array, weights: Array, focus: Array) -> list[Array]:
    """The indexes that the `targets` (n, any) point to, in the columns outside `focus` and in all.
    The weights sum to one."""
    if not FEWEST_COLUMNS <= X.shape[1] <= effective_rows(weights) / 4:
        return []
    mean, unit = standardizer(X, weights)
    X, targets = (X - mean) * unit, targets - weights @ targets
    gram = (X.T * weights) @ X
    slopes, variances, _ = _regression(X, gram, targets, weights)
    found: list[Array] = []
    for wanted in [~focus, np.ones_like(focus)][: 1 + focus.any()]:
        if wanted.sum() < FEWEST_COLUMNS:
            continue
        # An instrument that shares the controls' curve hides it, so they are also taken alone.
        own_slopes, own_variances = np.zeros((2, *slopes.shape))
        own_slopes[wanted], own_variances[wanted], residuals = _regression(
            X[:, wanted], gram[np.ix_(wanted, wanted)], targets, weights
        )
        candidates = [
            *map(_sloped, own_slopes.T, own_variances.T),
            *map(_sloped, slopes.T * wanted, variances.T),
            *(_bowed(X, residual, weights, wanted) for residual in residuals.T),
        ]
        for own in (each / np.sqrt(each @ gram @ each) for each in candidates if each is not None):
            found += [own] * all(abs(own @ gram @ other) < _ALIKE for other in found)
    return [each * unit for each in found]


def _regression(X: Array, gram: Array, targets: Array, weights: Array) -> tuple[Array, ...]:
    """The slopes, their variances, and the residuals."""
    inverse = np.linalg.pinv(gram, 1e-10, hermitian=True)
    slopes = inverse @ ((X.T * weights) @ targets)
    residuals = targets - X @ slopes
    variances = np.outer(inverse.diagonal(), weights @ residuals**2) * (weights @ weights)
    return slopes, variances, residuals


def _sloped(slopes: Array, variances: Array) -> Array | None:
    """The slopes, with the doubtful ones shrunk to zero, if enough are clear."""
    squares = np.maximum(slopes**2 / np.maximum(variances, 1e-20), 1e-300)
    if np.count_nonzero(squares > _CLEAR) < FEWEST_COLUMNS:
        return None
    return slopes * (1 - np.log(len(slopes)) / squares).clip(min=0)


def _bowed(X: Array, residual: Array, weights: Array, wanted: Array) -> Array | None:
    """The direction in which the residual curves most, if that is clear and spans many columns."""
    # Clipping keeps a few far rows from either making the curvature or hiding it.
    reach = 2 * np.sqrt(weights @ residual**2)
    values, residual = X[:, wanted].clip(-3, 3), residual.clip(-reach, reach)
    pulls = weights * (residual - weights @ residual)
    spectrum, axes = np.linalg.eigh((values.T * pulls) @ values)
    axis = axes[:, np.abs(spectrum).argmax()]
    bowl = np.abs(values @ axis)
    terms = pulls * (bowl - weights @ bowl)
    # Noise reaches a t² of about twice the number of columns, as it picks its own direction.
    if terms.sum() ** 2 <= (4 * len(axis) + 20) * (terms @ terms) + 1e-20 or np.sum(axis**4) > 0.4:
        return None
    direction = np.zeros(len(wanted))
    direction[wanted] = axis
    return direction


def index_blocks(sample: Sample, indexes: list[Array]) -> list[Block]:
    """A spline along each of these weighted sums of the sample's columns."""
    blocks, mean = [], sample.standardizer()[0]
    for direction in indexes:
        along = Sample.plain((sample.X - mean) @ direction[:, None], sample.weights)
        column: Any = Column.of(along, 0, basis_size(sample))
        if column is not None and column.curved:
            block, own = column.block(single=False), tuple(np.flatnonzero(direction).tolist())
            components = [each._replace(kind="index", columns=own) for each in block.components]
            features = Along(mean, direction, block.features)
            blocks.append(evolve(block, features=features, components=components).costing(1.0))
    return blocks
