"""`solve_matrix` to a certified gap of 1e-6, against both HiGHS methods and nashpy, on one thread.

Give shapes such as 300x2000, or 2000x2000:uniform for one family, to time only those.
"""

import sys
from functools import partial

import nashpy
import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from threadpoolctl import threadpool_limits

from benchmarks.matrices import FAMILIES
from benchmarks.timing import header, row, timed
from games import solve_matrix

SHAPES = ["5x5", "50x50", "200x200", "100x3000", "1000x1000", "2000x2000:uniform"]


def highs(A, method, limit=np.inf):
    rows, columns = A.shape
    return linprog(
        np.r_[np.zeros(rows), 1],
        A_ub=sparse.hstack([sparse.csr_array(A.T), -np.ones((columns, 1))]),
        b_ub=np.zeros(columns),
        A_eq=[np.r_[np.ones(rows), 0]],
        b_eq=[1],
        bounds=[(0, None)] * rows + [(None, None)],
        method=method,
        options={"time_limit": limit},
    )


def main(shapes: list[str]) -> None:
    header("Family", "Shape", "saddleplay (ms)", "Best HiGHS (ms)", "Speed-up", "nashpy (ms)")
    solve_matrix(np.eye(200) + np.eye(200, k=1))  # loads scipy, as the peers have
    for shape, _, only in (each.partition(":") for each in shapes):
        for name in [only] if only else FAMILIES:
            A = FAMILIES[name](np.random.default_rng(2027), *map(int, shape.split("x")))
            with threadpool_limits(1):
                ours, result = timed(partial(solve_matrix, A), 0.3)
                interior, solution = timed(partial(highs, A, "highs-ipm"), 0.3)
                # The simplex method matters only if it wins, so it is cut off soon after it loses.
                simplex, _ = timed(partial(highs, A, "highs-ds", 1.5 * interior + 0.1), 0.3)
                nash = ""
                if name == "uniform" and A.size <= 10**6:
                    nash = 1e3 * timed(nashpy.Game(-A).linear_program, 0.3)[0]
            assert result.converged
            assert abs(result.value - solution.fun) <= 2e-6 * (A.max() - A.min())
            best = min(interior, simplex)
            row(name, shape, 1e3 * ours, 1e3 * best, best / ours, nash)


if __name__ == "__main__":
    main(sys.argv[1:] or SHAPES)
