import numpy as np
import pytest

from games.testing import check_oracle, check_player
from oracles import CappedSimplex, Entropy, Linear, Permutations, Quadratic
from oracles.sets.programs import minimize_once
from players import Hedge


@pytest.mark.parametrize(
    "oracle", [CappedSimplex(5, 0.3), CappedSimplex(3, [0.1, 2, 0.5]), Permutations(3)]
)
def test_the_contract_of_an_oracle(oracle):
    check_oracle(oracle, examples=25)


@pytest.mark.parametrize("seed", range(6))
def test_projections_are_cvxpys(seed):
    rng = np.random.default_rng(seed)
    oracle = CappedSimplex(20, rng.uniform(0.02, 0.2, 20) if seed % 2 else 0.1)
    slopes = rng.normal(size=20)
    for objective in (
        Entropy(0.3, slopes),
        Quadratic(rng.uniform(1, 30, 20), slopes),
        Linear(slopes),
    ):
        exact = minimize_once(objective, oracle.describe, "the test")
        assert oracle.minimize(objective) == pytest.approx(exact, abs=1e-4)


@pytest.mark.parametrize("faint", [1e-300, 1e-14, 1e-6])
def test_a_faint_regulariser_gives_the_value_at_risk(faint):
    slopes, oracle = np.array([3.0, 1.0, 2.0, 4.0]), CappedSimplex(4, 0.4)
    for objective in Entropy(faint, slopes), Quadratic(faint, slopes):
        assert oracle.minimize(objective) == pytest.approx([0.2, 0.4, 0.4, 0], abs=1e-9)


def test_caps_that_sum_to_one_leave_one_point():
    for kind in Entropy, Quadratic:
        assert CappedSimplex(7, 1 / 7).minimize(kind(1.0, np.arange(7.0))) == pytest.approx(1 / 7)
    with pytest.raises(ValueError, match="empty"):
        CappedSimplex(7, 0.1)


def test_hedge_keeps_its_bound_under_caps():
    check_player(Hedge(CappedSimplex(4, 0.4)), examples=5)
