from itertools import product

import numpy as np
import pytest

from benchmarks.programmes import rankings
from games import (
    BilinearLoss,
    QuadraticLoss,
    double_oracle,
    solve_by_responses,
    solve_matrix,
    verify,
)
from oracles import Ball, Box, Permutations, SolverError

SPLITS = [each for each in product(range(7), repeat=3) if sum(each) == 6]


def blotto(own, other):
    return float(np.sign(np.subtract(other, own)) @ [1, 1, 1.5]) + 0.1 * own[0]


def best_x(mixture):
    return min(SPLITS, key=lambda own: sum(p * blotto(own, other) for p, other in mixture))


def best_y(mixture):
    return max(SPLITS, key=lambda other: sum(p * blotto(own, other) for p, own in mixture))


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_permutations_of_ten_agree_with_cvxpy(scale):
    loss = BilinearLoss(scale * rankings(np.random.default_rng(0)))
    game = double_oracle(loss, Permutations(10), Permutations(10))
    result = game.play(200, 1e-6 * scale)
    assert (result.converged, result.certified) == (True, True)
    assert verify(game, result)
    assert result.minimizer_regret + result.maximizer_regret == pytest.approx(
        result.gap, abs=1e-12 * scale
    )
    for mixture, average in zip(result.mixtures, (result.x, result.y), strict=True):
        assert sum(p * action for p, action in mixture) == pytest.approx(average)


def test_a_curved_game_converges_too():
    loss = QuadraticLoss(np.random.default_rng(0).normal(size=(3, 4)), P=1, Q=0.5, p=1, q=1)
    game = double_oracle(loss, Ball(3), Box(4))
    result = game.play(200, 1e-5)
    assert result.converged
    assert verify(game, result)


@pytest.mark.parametrize("exact", [False, True])
def test_any_objects_can_be_actions(exact):
    result = solve_by_responses(blotto, best_x, best_y, (SPLITS[0],) * 2, exact=exact)
    whole = solve_matrix([[blotto(own, other) for other in SPLITS] for own in SPLITS])
    assert result.value == pytest.approx(whole.value, abs=1e-6)
    assert (result.converged, result.certified) == (True, exact)
    assert sum(p * blotto(own, best_y(result.x)) for p, own in result.x) <= whole.value + 1e-6
    assert len({action for _, action in result.x}) == len(result.x)


@pytest.mark.parametrize("exact", [False, True])
def test_responses_that_go_the_wrong_way_are_caught(exact):
    with pytest.raises(SolverError, match="best_"):
        solve_by_responses(
            lambda x, y: -blotto(x, y), best_x, best_y, (SPLITS[9],) * 2, exact=exact
        )


def test_running_out_of_rounds_warns():
    with pytest.warns(RuntimeWarning, match="Did not converge"):
        solve_by_responses(blotto, best_x, best_y, (SPLITS[0],) * 2, rounds=3)
