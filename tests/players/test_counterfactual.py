from functools import partial

import numpy as np
import pytest

import players as p
from games.testing import check_player
from oracles import Linear, PairingError, Simplex, Simplices, Treeplex

TREE = Treeplex([2, 3, 2, 2], [-1, 0, 0, 3])
LOSSES = [Linear(each) for each in np.random.default_rng(0).normal(size=(30, TREE.size))]
SEPARABLE = [
    p.RegretMatching,
    p.RegretMatchingPlus,
    p.PredictiveRegretMatchingPlus,
    p.DiscountedRegretMatching,
    partial(p.OptimisticHedge, rate=0.3),
    partial(p.GradientDescent, rate=0.3),
]


def plans(local):
    moves = p.play_online(p.CounterfactualRegret(TREE, local), LOSSES).moves
    return np.array([np.asarray(move.action) for move in moves])


@pytest.mark.parametrize("local", SEPARABLE)
def test_one_pass_equals_a_player_at_each_decision(local):
    assert local(Simplex(2)).separable
    assert plans(local) == pytest.approx(plans(lambda own: p.Team(local(own))), abs=1e-12)


@pytest.mark.parametrize("local", [p.Hedge, p.AdaHedge, p.FixedShare, p.FollowTheLeader, p.AdaGrad])
def test_any_simplex_player_can_sit_at_the_decisions(local):
    assert not local(Simplex(2)).separable
    losses = [Linear(each.linear + np.arange(TREE.size)) for each in LOSSES] * 10
    assert p.play_online(p.CounterfactualRegret(TREE, local), losses).regret < 0.15 * len(losses)


def test_a_subclass_with_a_rule_of_its_own_gets_one_simplex_at_a_time():
    class Greedy(p.RegretMatching):
        def play(self, state, turn):
            return np.eye(self.oracle.size)[state.stored.argmax()]

    assert plans(Greedy)[:, :2].sum(axis=1) == pytest.approx(1)
    assert set(plans(Greedy).ravel()) == {0, 1}


@pytest.mark.parametrize(
    "player",
    [
        p.CounterfactualRegret(TREE),
        p.CounterfactualRegret(TREE, p.Hedge),
        p.RegretMatching(Simplices([2, 2, 2])),
        p.Hedge(Simplices([2, 2, 2])),
    ],
)
def test_the_bounds_withstand_the_search(player):
    check_player(player, max_rounds=30, examples=5)


@pytest.mark.parametrize("local", [p.BestResponse, p.Exp3, p.Hedge(Simplex(2))])
def test_a_player_that_cannot_sit_there_is_refused(local):
    with pytest.raises(PairingError):
        p.CounterfactualRegret(TREE, local)
