"""Units for the two sides of a matrix, in which one step size suits every coordinate."""

from typing import Any

import numpy as np

from oracles import Array

_SWEEPS = 10  # as in PDLP
_STEPS = 60
_MARGIN = 1.02  # since the estimate approaches the norm from below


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
    # Golub and Kahan's bidiagonalisation, whose norm nears the matrix's far sooner than powers do.
    last: Any
    vector, last, lengths = np.random.default_rng(0).normal(size=len(columns)), 0.0, [0.0]
    vector -= sides[1][3] * (sides[1][3] @ vector)
    vector /= np.linalg.norm(vector) or 1.0
    for step in range(_STEPS):
        factor, before, after, fixed = sides[step % 2]
        found = factor @ (vector / before) / after - lengths[-1] * last
        found -= fixed * (fixed @ found)
        if (length := float(np.linalg.norm(found))) < 1e-9:
            break
        vector, last, lengths = found / length, vector, [*lengths, length]
    norm = _MARGIN * (np.linalg.eigvalsh(np.diag(lengths, -1))[-1] or 1.0)
    return norm * rows**2, norm * columns**2
