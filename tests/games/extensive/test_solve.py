import pickle
from functools import cache

import numpy as np
import pytest

from games import ExtensiveGame, Polynomial, Uniform, solve_extensive, verify
from games.testing import check_game
from players import (
    DiscountedRegretMatching,
    PredictiveRegretMatchingPlus,
    RegretMatching,
    RegretMatchingPlus,
)

pyspiel = pytest.importorskip("pyspiel")
from benchmarks.extensive import GAMES, nash_conv  # noqa: E402

load = cache(ExtensiveGame.from_openspiel)


@pytest.mark.parametrize(
    ("name", "value"), zip(GAMES.values(), [-1 / 18, -0.085606, 0, -0.027132], strict=True)
)
def test_the_known_values(name, value):
    result = solve_extensive(load(name))
    assert (result.certified, result.converged) == (True, True)
    assert result.lower - 1e-6 <= value <= result.upper + 1e-6
    assert result.value == pytest.approx(value, abs=2e-6)
    if name != "liars_dice":  # on which OpenSpiel takes half a minute
        assert nash_conv(name, result.policies) <= 1e-6


@pytest.mark.parametrize("name", list(GAMES.values())[:3])
def test_the_gap_of_the_dynamics_alone_is_openspiels(name):
    result = solve_extensive(load(name), 1e-2, exact_finish=False)
    assert 1e-4 < result.gap == pytest.approx(nash_conv(name, result.policies), abs=1e-12)
    assert load(name).evaluate(result.policies) == pytest.approx(
        (result.lower, result.upper, result.value)
    )


@pytest.mark.parametrize("name", ["kuhn_poker", "leduc_poker"])
@pytest.mark.parametrize(
    ("solver", "local", "weights"),
    [
        ("CFRPlusSolver", RegretMatchingPlus, Polynomial(1)),
        ("CFRSolver", RegretMatching, Uniform()),
    ],
)
def test_each_iterate_is_openspiels(name, solver, local, weights):
    tree, peer = load(name), getattr(pyspiel, solver)(pyspiel.load_game(name))
    game, result = tree.self_play(local, weights), None
    for _ in range(25):
        peer.evaluate_and_update_policy()
        result, theirs = game.play(1, resume=result), peer.tabular_average_policy().policy_table()
        for policy in tree.policies(result.x, result.y):
            ours = [share for own in policy.values() for share in own.values()]
            expected = [
                dict(theirs[state])[action] for state, own in policy.items() for action in own
            ]
            np.testing.assert_allclose(ours, expected, atol=1e-7)


@pytest.mark.parametrize(
    "local", [RegretMatchingPlus, PredictiveRegretMatchingPlus, DiscountedRegretMatching]
)
def test_the_pairings_keep_the_theorems_and_agree_with_cvxpy(local):
    game = load("kuhn_poker").self_play(local, Polynomial(2))
    check_game(game, examples=4)
    result = game.play(2000, 1e-3)
    assert result.converged
    assert verify(game, result)


def test_running_out_of_rounds_warns():
    with pytest.warns(RuntimeWarning, match="Did not converge"):
        assert not solve_extensive(load("leduc_poker"), rounds=5, exact_finish=False).converged


def test_a_result_can_be_pickled():
    result = solve_extensive(load("kuhn_poker"))
    assert pickle.loads(pickle.dumps(result)).policies == result.policies


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("kuhn_poker(players=3)", "3 players"),
        ("matrix_pd", "not zero-sum"),
        ("liars_dice_ir", "imperfect recall"),
        ("chess", "The limit is 20,000,000 nodes, and the game has about"),
    ],
)
def test_other_games_are_refused_by_name(name, cause):
    with pytest.raises(ValueError, match=cause):
        ExtensiveGame.from_openspiel(name)
