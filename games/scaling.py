"""Units for the two sides of a matrix, in which one step size suits every coordinate."""

from typing import Any

import numpy as np

from oracles import Array

_SWEEPS = 10  # as in PDLP
_POWERS = 60
_MARGIN = 1.02  # since the power method approaches the norm from below


def equilibrate(matrix: Any) -> tuple[Array, Array]:
    """Sizes r and c such that matrixᵢⱼ / (rᵢ·cⱼ) has balanced rows and columns, and a norm of at
    most one: Ruiz's sweeps, and then Pock and Chambolle's."""
    from scipy.sparse import coo_array

    entries = coo_array(matrix)
    sizes, places = np.abs(entries.data), entries.coords
    found = [np.ones(count) for count in matrix.shape]
    for combine in [np.maximum] * _SWEEPS + [np.add]:
        totals = [np.zeros(count) for count in matrix.shape]
        for total, at in zip(totals, places, strict=True):
            combine.at(total, at, sizes)
        for own, total, at in zip(found, totals, places, strict=True):
            roots = np.sqrt(np.where(total > 0, total, 1.0))
            own *= roots
            sizes /= roots[at]
    return found[0], found[1]


def strengths(matrix: Any, on_simplices: bool = False) -> tuple[Array, Array]:
    """The least multiple of the equilibrated units' squares at which primal-dual steps are stable.
    `on_simplices`, no step changes a strategy's total, so that direction does not count."""
    rows, columns = equilibrate(matrix)
    sides = [
        (matrix, columns, rows, on_simplices / rows / np.linalg.norm(1 / rows)),
        (matrix.T, rows, columns, on_simplices / columns / np.linalg.norm(1 / columns)),
    ]
    vector, norm = np.random.default_rng(0).normal(size=len(columns)), 0.0
    for step in range(_POWERS):
        factor, before, after, fixed = sides[step % 2]
        vector = factor @ (vector / before) / after
        vector -= fixed * (fixed @ vector)
        norm = float(np.linalg.norm(vector))
        vector /= norm or 1.0
    norm = _MARGIN * norm if norm > 1e-9 else 1.0
    return norm * rows**2, norm * columns**2
