import cvxpy as cp
import numpy as np
import pytest

from oracles import DenseQuadratic, Entropy, Linear, Quadratic
from oracles.objectives import Composed, weighted_sum

rng = np.random.default_rng(0)
ROOT = rng.normal(size=(2, 4))
OBJECTIVES = [
    Linear(rng.normal(size=4), 1.5),
    Quadratic(np.array([0.0, 1.0, 2.0, 3.0]), rng.normal(size=4), -2.0),
    Quadratic(2.0, rng.normal(size=4)),
    DenseQuadratic(ROOT.T @ ROOT, rng.normal(size=4), 0.5),
    Entropy(0.7, rng.normal(size=4), 0.1),
    Composed(Quadratic.around(np.ones(2)), ROOT),
]
POINT = np.array([0.1, 0.2, 0.3, 0.4])


@pytest.mark.parametrize("first", OBJECTIVES)
@pytest.mark.parametrize("second", OBJECTIVES)
def test_sums_and_multiples_agree_in_value_gradient_and_cvxpy(first, second):
    total = np.float64(2) * first + second * 3 + first
    assert total.value(POINT) == pytest.approx(3 * first.value(POINT) + 3 * second.value(POINT))
    differences = [
        (total.value(POINT + h) - total.value(POINT - h)) / 2e-6 for h in 1e-6 * np.eye(4)
    ]
    assert total.gradient(POINT) == pytest.approx(differences, abs=1e-6)
    assert total.expression(cp.Constant(POINT)).value == pytest.approx(total.value(POINT))


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_pull_back_composes_with_the_matrix(objective):
    matrix, beta = np.abs(rng.normal(size=(4, 3))), np.array([0.2, 0.5, 0.1])
    assert objective.pull_back(matrix).value(beta) == pytest.approx(objective.value(matrix @ beta))


def test_a_long_sum_of_diagonal_objectives_is_one_objective():
    total = weighted_sum(OBJECTIVES[:3] * 500, np.ones(1500))
    assert type(total) is Quadratic
    assert total.value(POINT) == pytest.approx(500 * sum(o.value(POINT) for o in OBJECTIVES[:3]))
