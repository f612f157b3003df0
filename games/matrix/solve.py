"""`solve_matrix`: predictive regret matching+ on both sides, with an exact finish."""

import warnings
from typing import Any

import numpy as np
from attrs import evolve

from games.bilinear import BilinearLoss, as_coupling
from games.game import ZeroSumGame
from games.matrix.finish import SMALL, plan_finish
from games.result import Result
from games.weights import Polynomial
from oracles import Simplex
from players import PredictiveRegretMatchingPlus


def solve_matrix(
    A: Any, tol: float = 1e-6, *, rounds: int = 100_000, exact_finish: bool = True
) -> Result:
    """Solve minₓ max_y xᵀAy over probability vectors, for a dense or sparse A of shape (m, n).

    The result's gap is certified, in A's units, and at most `tol` times the range of A's entries;
    if `rounds` run out first, a warning says so. Two predictive regret-matching players alternate
    until the supports have nearly settled. Then, with `exact_finish`, the game on those supports
    is solved exactly, and `result.restarted_from` says how.

    >>> result = solve_matrix([[4, 1], [1, 2]])
    >>> result.x.round(6), round(result.value, 6), result.certified
    (array([0.25, 0.75]), 1.75, True)
    """
    if hasattr(A, "matvec"):
        raise TypeError(
            "solve_matrix reads A's entries. Give a LinearOperator to ZeroSumGame instead."
        )
    if tol is None or not tol >= 0:
        raise ValueError(f"tol must be at least 0, but is {tol!r}.")
    matrix = as_coupling(A)
    low, high = float(matrix.min()), float(matrix.max())
    if high - low > 1e290:
        raise ValueError("The payoffs span more than 1e290, which would overflow. Rescale them.")
    # A common offset would drown the differences that decide the game.
    offset = low if isinstance(matrix, np.ndarray) and abs(low) > 100 * (high - low) else 0.0
    matrix = _best_storage(matrix - offset if offset else matrix)
    finish = plan_finish(matrix, high - low or 1.0, tol) if exact_finish else None
    game = ZeroSumGame(
        BilinearLoss(matrix),
        PredictiveRegretMatchingPlus(Simplex(matrix.shape[0])),
        PredictiveRegretMatchingPlus(Simplex(matrix.shape[1])),
        weights=Polynomial(2),
        alternate=True,
        restart=finish,
        track_regret=False,
    )
    # A game that is solved whole gets that solution even if its opening is within the tolerance.
    polish = finish is not None and finish.patience == 1
    result = game.play(rounds, tol * (high - low), min_rounds=1 + polish)
    if not result.converged:
        warnings.warn(result.message, RuntimeWarning, stacklevel=2)
    shifted = {name: getattr(result, name) + offset for name in ("value", "lower", "upper")}
    return evolve(result, run=None, **shifted)


def _best_storage(matrix: Any) -> Any:
    dense = isinstance(matrix, np.ndarray)
    cells = matrix.shape[0] * matrix.shape[1]
    if cells <= SMALL or (np.count_nonzero(matrix != 0) if dense else matrix.nnz) > cells / 25:
        return matrix if dense else matrix.toarray()
    from scipy.sparse import csr_array

    return csr_array(matrix)
