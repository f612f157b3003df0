"""`solve_matrix`: dynamics, with an exact finish."""

import warnings
from typing import Any

import numpy as np
from attrs import evolve

from games.bilinear import BilinearLoss, as_coupling
from games.game import ZeroSumGame
from games.matrix.finish import SMALL, ExactFinish
from games.matrix.sparse import sparse_game
from games.rebalancing import CHECK_EVERY
from games.result import Result
from games.weights import Polynomial
from oracles import Array, Linear, Simplex
from players import FollowTheLeader, PredictiveRegretMatchingPlus

_PENALTY = 100  # a range this many times the bracket of the value is set by penalties
_SPARSE_PENALTY = 1000  # times the mean entry in play, which heavy tails alone seldom reach


def solve_matrix(
    A: Any, tol: float = 1e-6, *, rounds: int = 100_000, exact_finish: bool = True
) -> Result:
    """Solve minₓ max_y xᵀAy over probability vectors, for a dense or sparse A of shape (m, n).

    The result's gap is certified, in A's units, and at most `tol` times the range of A's entries;
    if `rounds` run out first, a warning says so. On a dense game, two predictive regret-matching
    players alternate until the supports have nearly settled, and a double oracle finishes. On a
    sparse one, two Halpern players race HiGHS. With no `exact_finish` the players go on alone.
    Otherwise `result.restarted_from` says how.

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
    spread, (worst, best) = high - low or 1.0, _guarantees(matrix)
    # Pure strategies bracket the value. Entries far outside that bracket, such as penalties on
    # forbidden moves, would make a tolerance on the full range meaningless.
    bracket = float(worst.min() - best.max())
    if exact_finish and not bracket:
        game = _from_saddle(matrix, int(worst.argmin()), int(best.argmax()))
        result = evolve(game.play(1, tol * (high - low)), restarted_from="a pure saddle point")
    elif isinstance(matrix, np.ndarray):
        is_whole = exact_finish and (matrix.size <= SMALL or bracket < spread / _PENALTY)
        patience = 1 if is_whole else max(min(matrix.shape) // 6, 30)
        size = bracket if bracket < spread / _PENALTY else spread
        finish = ExactFinish(matrix=matrix, spread=size, tol=tol, patience=patience)
        # A game that is solved whole gets that solution even if its opening is within the
        # tolerance.
        game = _dense_game(matrix, finish if exact_finish else None)
        result = game.play(rounds, tol * (high - low), min_rounds=1 + is_whole)
    else:
        result = _solve_sparse(matrix, spread, tol, rounds, exact_finish)
    if not result.converged:
        warnings.warn(result.message, RuntimeWarning, stacklevel=2)
    shifted = {name: getattr(result, name) + offset for name in ("value", "lower", "upper")}
    return evolve(result, run=None, **shifted)


def _solve_sparse(matrix: Any, size: float, tol: float, rounds: int, races: bool) -> Result:
    """Zeros can make the bracket narrow, so only a solution shows which entries matter. If those
    are far smaller than `size`, the game is solved again on their scale."""
    game = sparse_game(matrix, size, tol, rounds, races)
    result = game.play(rounds, tol * size, check_every=CHECK_EVERY)
    entries = matrix.tocoo()
    chances = result.x[entries.row] * result.y[entries.col] * (entries.data != 0)
    typical = chances @ np.abs(entries.data) / (chances.sum() or 1.0)
    if result.converged and result.gap > tol * typical > 0 and typical < size / _SPARSE_PENALTY:
        return _solve_sparse(matrix, typical, tol, rounds, races)
    return result


def _dense_game(matrix: Array, finish: ExactFinish | None) -> ZeroSumGame:
    return ZeroSumGame(
        BilinearLoss(matrix),
        PredictiveRegretMatchingPlus(Simplex(matrix.shape[0])),
        PredictiveRegretMatchingPlus(Simplex(matrix.shape[1])),
        weights=Polynomial(2),
        alternate=True,
        restart=finish,
        track_regret=False,
    )


def _from_saddle(matrix: Any, *places: int) -> ZeroSumGame:
    """Two leaders that open with this row and this column."""
    first, second = (
        FollowTheLeader(Simplex(size), opening=Linear(-np.eye(1, size, at)[0]))
        for size, at in zip(matrix.shape, places, strict=True)
    )
    return ZeroSumGame(BilinearLoss(matrix), first, second, track_regret=False)


def _guarantees(matrix: Any) -> tuple[Array, Array]:
    """The most that each row can lose, and the least that each column can gain."""
    worst, best = matrix.max(axis=1), matrix.min(axis=0)
    return (worst, best) if isinstance(matrix, np.ndarray) else (worst.toarray(), best.toarray())


def _best_storage(matrix: Any) -> Any:
    dense = isinstance(matrix, np.ndarray)
    cells = matrix.shape[0] * matrix.shape[1]
    if cells <= SMALL or (np.count_nonzero(matrix != 0) if dense else matrix.nnz) > cells / 25:
        return matrix if dense else matrix.toarray()
    from scipy.sparse import csr_array

    return csr_array(matrix)
