"""Standardised and orthonormal coordinates, for columns that may be collinear or in any units.

Row weights sum to one.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

import numpy as np

from saddleplay.arrays import Array
from saddleplay.slices import chunks
from saddleplay.threads import in_parallel


def effective_rows(weights: Array) -> float:
    """Kish's effective sample size."""
    return 1 / float(weights @ weights)


def standardizer(X: Array, weights: Array) -> tuple[Array, Array]:
    """Each column's mean, and one over its spread, which is zero for a constant column."""
    first = X[weights.argmax()]  # subtracting a row leaves a constant column exactly zero
    mean = first + weights @ (X - first)
    spread = np.sqrt(weights @ (X - mean) ** 2)
    return mean, 1 / np.where(spread > 0, spread, np.inf)


def standardized(X: Array, weights: Array) -> Array:
    """The columns that vary, with mean zero and variance one."""
    mean, unit = standardizer(X, weights)
    return ((X - mean) * unit)[:, unit > 0]


def midranks(column: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The distinct values, the share of the weight below the middle of each, and each row's
    number among them."""
    values, codes = np.unique(column, return_inverse=True)
    mass = np.bincount(codes, weights)
    return values, mass.cumsum() - mass / 2, codes


def triangle(matrix: Callable[[slice], Array], weights: Array, width: int) -> Array:
    """The R of a tall matrix's weighted QR decomposition, found a chunk of rows at a time. It has
    the columns' inner products, and no more rows than there are columns."""

    def factor(rows: slice) -> Array:
        return np.asarray(np.linalg.qr(matrix(rows) * np.sqrt(weights[rows])[:, None], "r"))

    roots = in_parallel(factor, chunks(len(weights), width))
    return reduce(lambda a, b: np.asarray(np.linalg.qr(np.vstack([a, b]), "r")), roots)


def orthonormalizer(
    features: Array, weights: Array | None = None, lengths: Array | None = None
) -> Array:
    """A (k, rank) matrix T such that features @ T is orthonormal under any row weights.

    Directions that are rounding beside the columns' `lengths`, by default their own, are left out.
    """
    if weights is not None:
        features = triangle(features.__getitem__, weights, features.shape[1])
    lengths = np.linalg.norm(features, axis=0) if lengths is None else lengths
    lengths = np.where(lengths > 0, lengths, np.inf)
    _, singular, rotation = np.linalg.svd(features / lengths, False)
    kept = singular > 1e-10
    return rotation[kept].T / singular[kept] / lengths[:, None]


def whiten(gram: Array, squares: Array | None = None) -> Array:
    """T with Tᵀ·gram·T the identity, without the directions that are rounding beside `squares`.

    It is `orthonormalizer` for features known only by their inner products, to half the digits.
    """
    squares = gram.diagonal() if squares is None else squares
    units = 1 / np.sqrt(np.where(squares > 1e-20 * squares.max(initial=0), squares, np.inf))
    spectrum, axes = np.linalg.eigh(gram * units * units[:, None])
    kept = spectrum > 1e-9
    return axes[:, kept] * units[:, None] / np.sqrt(spectrum[kept])
