"""Orthonormal coordinates for features that may be collinear, or in any units."""

from __future__ import annotations

import numpy as np

from saddleplay.arrays import Array


def orthonormalizer(features: Array, weights: Array) -> Array:
    """A (k, rank) matrix T such that features @ T is orthonormal under the row weights."""
    weighted = features * np.sqrt(weights)[:, None]
    lengths = np.sqrt(np.einsum("ij,ij->j", weighted, weighted))
    lengths[lengths == 0] = 1.0
    _, singular, rotation = np.linalg.svd(np.linalg.qr(weighted, "r") / lengths, False)
    kept = singular > 1e-10 * singular[0]
    return rotation[kept].T / singular[kept] / lengths[:, None]


def whiten(gram: Array, squares: Array | None = None) -> Array:
    """T with Tᵀ·gram·T the identity, without the directions that are rounding beside `squares`."""
    squares = gram.diagonal() if squares is None else squares
    units = 1 / np.sqrt(np.where(squares > 1e-20 * squares.max(), squares, np.inf))
    spectrum, axes = np.linalg.eigh(gram * units * units[:, None])
    kept = spectrum > 1e-9
    return axes[:, kept] * units[:, None] / np.sqrt(spectrum[kept])
