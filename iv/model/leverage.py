"""Residuals as they would be had the fit not seen their cluster.

A fit bends toward the rows that it sees, most toward a large cluster or a heavy row, so their
residuals understate their noise. A sandwich on these residuals is the jackknife that leaves out one
cluster at a time. With no clusters it is known as HC3.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from iv.model.clusters import Clusters
from iv.model.fixed_effects import FixedEffects
from oracles import Array
from saddleplay.slices import chunks

# An indicator of one cluster has a leverage of exactly one there, and no residual to restore.
_BELOW_ONE = 1 - 1e-7


def left_out(
    residuals: Array, basis: Callable[[Any], Array], fixed_effects: FixedEffects, clusters: Clusters
) -> Array:
    """(I − H)⁻¹·residuals within each cluster, where H is its block of the projection on a basis.

    `basis` gives some rows of a matrix that is orthonormal under the fixed effects' weights. The
    `residuals` are (n, k).
    """
    weights, restored = fixed_effects.weights * _BELOW_ONE, np.empty(residuals.shape)
    if clusters.codes is None:
        for part in chunks(len(weights)):
            values = basis(part)
            leverages = weights[part] * np.vecdot(values, values)
            restored[part] = residuals[part] / (1 - leverages)[:, None]
    for rows in clusters.batches:
        values = basis(rows.ravel()).reshape(*rows.shape, -1)
        weighted, own = (values * weights[rows, None]).mT, residuals[rows]
        size, width = values.shape[1:]
        if size <= width:
            restored[rows] = np.linalg.solve(np.eye(size) - values @ weighted, own)
        else:  # the same by Woodbury's identity, with the smaller matrix
            moved = np.linalg.solve(np.eye(width) - weighted @ values, weighted @ own)
            restored[rows] = own + values @ moved
    return restored * np.reshape(fixed_effects.deflation(clusters), (-1, 1)) ** -0.5
