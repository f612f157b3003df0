import numpy as np
import pytest

from games.testing import check_oracle
from oracles import Entropy, Linear, PairingError, Product, Quadratic, Simplex, Simplices, Treeplex
from oracles.sets.programs import minimize_once


def random_tree(rng, decisions):
    sizes = rng.integers(1, 5, decisions)
    return Treeplex(sizes, [rng.integers(-1, start) for start in sizes.cumsum() - sizes])


@pytest.mark.parametrize("oracle", [Treeplex([2, 3, 1, 2], [-1, 0, 0, 3]), Simplices([2, 1, 3])])
def test_the_contract_of_an_oracle(oracle):
    check_oracle(oracle, examples=25)


@pytest.mark.parametrize("seed", range(8))
def test_responses_and_projections_are_cvxpys(seed):
    rng = np.random.default_rng(seed)
    tree = random_tree(rng, 30)
    slopes, curvature = rng.normal(size=tree.size), 10 ** rng.uniform(-2, 2, tree.size)
    for oracle in tree, tree.policies:
        for objective in Linear(slopes), Quadratic(curvature, slopes), Quadratic(1, slopes.round()):
            exact = minimize_once(objective, oracle.describe, "the test")
            assert oracle.minimize(objective) == pytest.approx(exact, abs=2e-4)


@pytest.mark.parametrize("curvature", [1e-300, 1e-12])
def test_a_faint_curvature_gives_the_best_response(curvature):
    rng = np.random.default_rng(0)
    tree = random_tree(rng, 30)
    slopes = rng.normal(size=tree.size)
    for oracle in tree, tree.policies:
        assert oracle.minimize(Quadratic(curvature, slopes)) == pytest.approx(
            oracle.minimize(Linear(slopes))
        )


def test_simplices_have_a_softmin_each():
    losses, both = np.array([0.0, 1.0, 2000.0, 2001.0, 2003.0]), Product(Simplex(2), Simplex(3))
    each = [Simplex(len(own)).minimize(Entropy(0.5, own)) for own in both.split(losses)]
    assert Simplices([2, 3]).minimize(Entropy(0.5, losses)) == pytest.approx(np.concatenate(each))


@pytest.mark.parametrize(
    ("sizes", "parents"), [([2, 0], [-1, 0]), ([2, 2], [-1, 2]), ([2], [-2]), ([], [])]
)
def test_a_bad_tree_is_refused(sizes, parents):
    with pytest.raises(ValueError, match="must"):
        Treeplex(sizes, parents)


def test_an_objective_of_another_size_is_refused():
    with pytest.raises(PairingError, match="5 coordinates"):
        Simplices([2, 3]).minimize(Linear(np.ones(4)))
