import time

import numpy as np

from games import BilinearLoss, ZeroSumGame, solve_matrix
from games.race import Clock, Race
from oracles import Simplex, SolverError
from players import Hedge

A = np.random.default_rng(0).normal(size=(5, 5))


def play(solve, likely, tol=1e-6):
    race = Race(solve=solve, clock=Clock(likely), tol=tol, rounds=2000)
    return ZeroSumGame(BilinearLoss(A), Hedge(Simplex(5)), Hedge(Simplex(5)), restart=race).play(
        2000, tol
    )


def test_the_solver_wins_where_the_dynamics_are_slow():
    exact = solve_matrix(A)
    result = play(lambda seconds: (exact.x, exact.y), 0.006)
    assert (result.converged, result.restarted_from) == (True, "HiGHS's solution")


def test_a_solver_that_runs_out_of_time_is_tried_ever_more_seldom():
    limits = []

    def hang(seconds):
        limits.append(seconds)
        time.sleep(seconds)
        raise SolverError("Time limit reached.")

    assert play(hang, 1e-3).rounds == 2000
    assert limits
    assert np.all(np.diff(np.log(limits)) >= np.log(4) - 1e-9)


def test_an_answer_that_misses_the_tolerance_is_not_taken():
    tries = []
    result = play(lambda seconds: tries.append(seconds) or (np.eye(5)[0],) * 2, 1e-3)
    assert (result.restarted_from, len(tries)) == (None, 1)
