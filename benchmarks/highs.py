"""HiGHS as a peer, through highspy, on one thread and at each of its settings."""

import time
from typing import NamedTuple

import highspy
import numpy as np
from scipy import sparse

PIVOTING = [
    {"solver": solver, "presolve": presolve, "run_crossover": "off"}
    for solver in ("ipm", "simplex")
    for presolve in ("off", "on")
]
FIRST_ORDER = [{"solver": solver, "presolve": "off"} for solver in ("pdlp", "hipdlp")]


class Answer(NamedTuple):
    seconds: float
    x: np.ndarray
    y: np.ndarray
    iterations: int


def programme(costs, A, row_limits, lower):
    """min costs·x, subject to row_limits[0] ≤ A·x ≤ row_limits[1] and x ≥ lower."""
    A, model = sparse.csc_array(A), highspy.HighsLp()
    model.num_row_, model.num_col_ = A.shape
    model.col_cost_, model.col_lower_, model.col_upper_ = costs, lower, np.full(len(lower), np.inf)
    model.row_lower_, model.row_upper_ = row_limits
    model.a_matrix_.start_, model.a_matrix_.index_, model.a_matrix_.value_ = (
        A.indptr,
        A.indices,
        A.data,
    )
    return model


def game_programme(A, E, e, F, f):
    """minₓ max_y xᵀAy over {x ≥ 0, E·x = e} and {y ≥ 0, F·y = f}."""
    m, n = A.shape
    rows = sparse.block_array(
        [[sparse.csr_array(A.T), -sparse.csr_array(F.T)], [sparse.csr_array(E), None]]
    )
    limits = np.r_[np.full(n, -np.inf), e], np.r_[np.zeros(n), e]
    return programme(np.r_[np.zeros(m), f], rows, limits, np.repeat([0, -np.inf], [m, len(f)]))


def run(model, limit=np.inf, **options):
    """The time leaves out building the model."""
    start, solver = time.perf_counter(), highspy.Highs()
    for name, value in {"output_flag": False, "time_limit": float(limit), **options}.items():
        solver.setOptionValue(name, value)
    solver.passModel(model)
    solver.run()
    solution, iterations = solver.getSolution(), solver.getInfo().pdlp_iteration_count
    seconds = time.perf_counter() - start
    return Answer(seconds, np.array(solution.col_value), -np.array(solution.row_dual), iterations)


def fastest(model, settings, is_solved, limit):
    """The least seconds of the settings that solve it within `limit`, and that setting's name. A
    first-order method gets ever tighter tolerances, and only its last run counts."""
    best, name = np.inf, "none"
    for options in settings:
        tolerances = (1e-5, 1e-6, 1e-7, 1e-8) if options in FIRST_ORDER else (None,)
        for tolerance in tolerances:
            own, allowed = (
                options | ({"kkt_tolerance": tolerance} if tolerance else {}),
                min(best, limit),
            )
            answer = run(model, allowed, **own)
            if answer.seconds > allowed:
                break
            if is_solved(answer):
                repeats = int(min(0.3 / answer.seconds, 30))
                seconds = np.median(
                    [answer.seconds] + [run(model, **own).seconds for _ in range(repeats)]
                )
                best, name = min((best, name), (float(seconds), options["solver"]))
                break
    return best, name
