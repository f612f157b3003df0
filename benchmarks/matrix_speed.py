"""`solve_matrix` against the fastest of HiGHS's settings, each to a gap of 1e-6, on one thread.

Usage: python -m benchmarks.matrix_speed [dense | sparse]
"""

import sys
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import highs
from benchmarks.matrices import FAMILIES, SPARSE_FAMILIES
from benchmarks.timing import header, row, timed
from games import solve_matrix

SHAPES = [(5, 5), (50, 50), (200, 200), (100, 3000), (1000, 1000)]
SIZES = [2000, 10_000, 50_000]


@threadpool_limits.wrap(1)
def race(A, gap, settings):
    """Our seconds, and HiGHS's speed as a multiple of them. It is cut off at 40 times a dense
    game's, and at twice a large sparse one's."""
    (m, n), spread = A.shape, A.max() - A.min()
    solve_matrix(FAMILIES["banded"](np.random.default_rng(0), 1200, 1200), 1e-4)  # loads numba
    ours, result = timed(partial(solve_matrix, A, gap / spread), 0.3)
    assert result.gap <= gap

    def is_solved(answer):
        x, y = answer.x[:m].clip(0), answer.y[:n].clip(0)
        return x.sum() * y.sum() > 0 and (x @ A).max() / x.sum() - (A @ y).min() / y.sum() <= gap

    factor = 2 if m >= SIZES[0] else 40
    model = highs.game_programme(A, np.ones((1, m)), [1], np.ones((1, n)), [1])
    theirs, name = highs.fastest(model, settings, is_solved, factor * ours + 0.05)
    return ours, f"{theirs / ours:.2g}, {name}" if np.isfinite(theirs) else f"over {factor}"


def dense():
    """Milliseconds to 1e-6 of the range."""
    header("Family", *(f"{m}×{n}" for m, n in SHAPES))
    for name, family in FAMILIES.items():
        games = [family(np.random.default_rng(2027), *shape) for shape in SHAPES]
        times = [
            race(A, 1e-6 * (A.max() - A.min()), highs.PIVOTING + highs.FIRST_ORDER) for A in games
        ]
        row(name, *(f"{float(f'{1e3 * ours:.3g}'):g} ({ratio})" for ours, ratio in times))


def sparse():
    """Seconds to an absolute gap of 1e-6."""
    header("Family", *(f"{n:,}" for n in SIZES))
    for name, family in SPARSE_FAMILIES.items():
        games = (family(np.random.default_rng(2027), n, n) for n in SIZES)
        times = [race(A, 1e-6, highs.FIRST_ORDER + highs.PIVOTING) for A in games]
        row(name, *(f"{ours:.3g} ({ratio})" for ours, ratio in times))


if __name__ == "__main__":
    for section in sys.argv[1:] or ["dense", "sparse"]:
        globals()[section]()
