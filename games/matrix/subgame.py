"""Exact solutions of the matrix game on a few chosen strategies."""

from contextlib import suppress
from typing import Any

import numpy as np

from games.highs import solve_programme
from oracles import Array, Simplices, SolverError

_PIVOTED = 1500  # entries, up to which the simplex method beats HiGHS's interior-point method


def solve_table(
    table: Array, x: Array, y: Array, target: float, tol: float
) -> tuple[Array, Array, str]:
    """`solve_dense`, or HiGHS where rounding stops that above a gap of `tol`. Also which it was."""
    x, y = solve_dense(table, x, y, target)
    if (gap := _gap(table, np.append(x, y))) > tol:
        from scipy.sparse import csr_array

        with suppress(SolverError):  # the runner measures whichever point it gets
            if _gap(table, np.append(*(found := solve_sparse(csr_array(table), 1.0, tol)))) < gap:
                return *found, "HiGHS's solution"
    return x, y, "an interior-point solution"


def solve_sparse(
    matrix: Any, scale: float, target: float, seconds: float = np.inf
) -> tuple[Array, Array]:
    """Both strategies from HiGHS, for a CSR matrix. It aims at a gap of `target` times `scale`."""
    sets = Simplices(matrix.shape[:1]), Simplices(matrix.shape[1:])
    method = "ipm" if matrix.nnz > _PIVOTED else "simplex"
    x, y = solve_programme(matrix, scale, sets, target, method, seconds)
    return x / x.sum(), y / y.sum()


def solve_dense(matrix: Array, x: Array, y: Array, target: float) -> tuple[Array, Array]:
    """Both strategies from Mehrotra's interior-point method, for entries of order one.

    LP solvers treat every matrix as sparse. Here a step is one dense product and one Cholesky
    factorisation, which is tens of times faster. It starts near the guesses x and y, and stops at
    a gap of `target`, or where rounding ends its progress.
    """
    from scipy.linalg.blas import dsyrk
    from scipy.linalg.lapack import dpotrf

    rows, columns = matrix.shape
    if rows > columns:
        return solve_dense(-matrix.T, y, x, target)[::-1]
    # `mass` is x and y end to end; `slack` is how far each strategy trails a bound on the value.
    mass = np.concatenate([0.9 * z / (z.sum() or 1.0) + 0.1 / len(z) for z in (x, y)])
    x, y = mass[:rows], mass[rows:]
    x /= x.sum()
    y /= y.sum()
    losses, gains = matrix @ y, x @ matrix
    margin = max(gains.max() - losses.min(), 0.0)
    slack = np.concatenate([losses - losses.min(), gains.max() - gains]) + margin
    best, scaled = (margin, mass.copy(), slack.copy()), np.empty_like(matrix)
    for _ in range(60):
        if best[0] <= target or mass @ slack < 0.01 * best[0]:
            break
        root = np.sqrt(y / slack[rows:])
        np.subtract(matrix, (matrix @ root**2 / (root @ root))[:, None], out=scaled)
        scaled *= root
        normal = dsyrk(1.0, scaled.T, trans=1) if scaled.flags.c_contiguous else dsyrk(1.0, scaled)
        normal.flat[:: rows + 1] = normal.diagonal() * (1 + 1e-14) + slack[:rows] / x
        factor, failed = dpotrf(normal, overwrite_a=True, clean=False)
        if failed:
            break
        products = mass * slack
        move, ease, reach = _newton_step(scaled, root, factor, mass, slack, -products)
        reach = min(reach, 1.0)
        progress = (mass + reach * move) @ (slack + reach * ease) / (mass @ slack)
        wanted = progress**3 * (mass @ slack) / len(mass) - products - move * ease
        move, ease, reach = _newton_step(scaled, root, factor, mass, slack, wanted)
        step = min(0.995 * reach, 1.0)
        mass += step * move
        slack += step * ease
        if (gap := _gap(matrix, mass)) < best[0]:
            best = gap, mass.copy(), slack.copy()
    gap, mass, slack = best
    # The method only approaches zero, so remove what it was plainly sending there.
    tidy = np.where(mass < 1e-3 * slack, 0.0, mass)
    if tidy[:rows].any() and tidy[rows:].any() and _gap(matrix, tidy) <= max(gap, target):
        mass = tidy
    return mass[:rows] / mass[:rows].sum(), mass[rows:] / mass[rows:].sum()


def _gap(matrix: Array, mass: Array) -> float:
    x, y = mass[: len(matrix)], mass[len(matrix) :]
    return float((x @ matrix).max() / x.sum() - (matrix @ y).min() / y.sum())


def _newton_step(
    scaled: Array, root: Array, factor: Array, mass: Array, slack: Array, wanted: Array
) -> tuple[Array, Array, float]:
    """The changes in mass and slack that change their products by `wanted`, to first order, and
    the longest step along them that keeps both positive."""
    from scipy.linalg.lapack import dpotrs

    rows = len(factor)
    push = wanted[rows:] / slack[rows:]
    sides = np.ones((2, rows))
    sides[0] = wanted[:rows] / mass[:rows] - scaled @ (push / root)
    free, level = dpotrs(factor, sides.T)[0].T
    rise = -free.sum() / level.sum()
    move_x = free + rise * level
    ease_y = push.sum() / (root @ root) - move_x @ scaled / root
    move_y = push - root**2 * ease_y
    move = np.concatenate([move_x, move_y])
    ease = np.concatenate([scaled @ (move_y / root) - rise, ease_y])
    return move, ease, -1 / min((move / mass).min(), (ease / slack).min(), -1e-9)
