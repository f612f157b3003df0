"""A bilinear game as a linear programme, for HiGHS."""

from typing import Any

import numpy as np

from oracles import Array, SolverError, Treeplex

_PRESOLVED = 500  # entries, below which presolving takes longer than solving


def solve_programme(
    matrix: Any,
    scale: float,
    sets: tuple[Treeplex, Treeplex],
    target: float,
    method: str,
    seconds: float = np.inf,
) -> tuple[Array, Array]:
    """Both strategies of minₓ max_y xᵀ·matrix·y, for a CSR matrix with entries of about this
    `scale`, to a gap of about `target` times that. They meet their equations only up to HiGHS's
    tolerance.

    With {E·x = e} and {F·y = f} as the sets, it minimises fᵀv subject to matrixᵀ·x ≤ Fᵀ·v (Koller,
    Megiddo and von Stengel). The multipliers are y.
    """
    import highspy

    (m, n), (own, other) = matrix.shape, (each.equations for each in sets)
    free, fixed = len(other.totals), len(own.totals)
    rows = np.concatenate([matrix.indices, other.columns, n + own.rows])
    columns = np.concatenate(
        [np.arange(m).repeat(np.diff(matrix.indptr)), m + other.rows, own.columns]
    )
    order = np.lexsort((rows, columns))
    accuracy, solver = min(max(target, 1e-10), 1e-7), highspy.Highs()
    for option, value in {
        "output_flag": False,
        "solver": method,
        "presolve": "on" if matrix.nnz > _PRESOLVED else "off",
        "primal_feasibility_tolerance": accuracy,
        "dual_feasibility_tolerance": accuracy,
        "small_matrix_value": 1e-12,
        "time_limit": seconds,
    }.items():
        solver.setOptionValue(option, value)
    solver.passModel(
        *(m + free, n + fixed, len(rows), 1, 1, 0.0),  # by columns, minimising, with no offset
        np.append(np.zeros(m), other.totals),
        np.repeat([0.0, -np.inf], [m, free]),
        np.full(m + free, np.inf),
        np.append(np.full(n, -np.inf), own.totals),
        np.append(np.zeros(n), own.totals),
        np.searchsorted(columns[order], np.arange(m + free)),
        rows[order],
        np.concatenate([matrix.data / scale, -other.signs, own.signs])[order],
        np.zeros(m + free, np.int32),  # no integer variables
    )
    solver.run()
    if (status := solver.getModelStatus()) != highspy.HighsModelStatus.kOptimal:
        raise SolverError(f"HiGHS could not solve the game: {solver.modelStatusToString(status)}.")
    solution = solver.getSolution()
    return np.maximum(solution.col_value[:m], 0.0), np.maximum(
        np.negative(solution.row_dual[:n]), 0.0
    )
