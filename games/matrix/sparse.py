"""A sparse matrix game: Halpern players in a race with HiGHS."""

from __future__ import annotations

from typing import Any

import numpy as np

from games.bilinear import BilinearLoss
from games.game import ZeroSumGame
from games.matrix.subgame import solve_sparse
from games.race import Clock, Race
from games.rebalancing import Rebalancing, Tuning, Units
from games.scaling import strengths
from games.weights import Last
from oracles import Simplices
from players import HalpernDescent, HalpernResponse

_PER_ENTRY, _PER_FILL = 3e-5, 2e-6
"""HiGHS's likely seconds for each entry of the matrix, and for each that a factorisation adds."""


def sparse_game(matrix: Any, spread: float, tol: float, rounds: int, races: bool) -> ZeroSumGame:
    """For a CSR matrix. `tol` is relative to `spread`, which is the size of the entries that
    matter."""
    tuning = Tuning(Units(*strengths(matrix, on_simplices=True)))
    restart: Any = Rebalancing(first=tuning)
    if races:
        restart = Race(
            solve=lambda seconds: solve_sparse(matrix, spread, tol, seconds),
            clock=Clock(_PER_ENTRY * matrix.nnz + _PER_FILL * _fill(matrix)),
            tol=tol * spread,
            rounds=rounds,
            inner=restart,
        )
    (m, n), (own, other) = matrix.shape, tuning.strengths
    return ZeroSumGame(
        BilinearLoss(matrix),
        HalpernDescent(Simplices([m]), own),
        HalpernResponse(Simplices([n]), other),
        weights=Last(),
        restart=restart,
        track_regret=False,
    )


def _fill(matrix: Any) -> float:
    """The strategies times how far a typical entry lies from the diagonal after reordering."""
    from scipy.sparse import block_array
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    if matrix.nnz <= 5000 + sum(matrix.shape):  # too small, or too close to a forest, to fill in
        return 0.0
    graph = block_array([[None, matrix], [matrix.T, None]], format="csr")
    places = np.argsort(reverse_cuthill_mckee(graph, symmetric_mode=True))
    rows, columns = graph.nonzero()
    side = min(matrix.shape)
    return side * min(float(np.median(np.abs(places[rows] - places[columns]))) / 2, side)
