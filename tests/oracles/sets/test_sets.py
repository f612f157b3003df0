import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import cvxpy as cp
import numpy as np
import pytest
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import CLARABEL
from sklearn.preprocessing import SplineTransformer

from oracles import (
    Ball,
    Box,
    ConvexSet,
    DenseQuadratic,
    Entropy,
    Features,
    Forest,
    Linear,
    PairingError,
    Product,
    Quadratic,
    Simplex,
    SolverError,
    Space,
    Span,
    UnboundedError,
)

rng = np.random.default_rng(1)
ROOT = rng.normal(size=(6, 5))
OBJECTIVES = [
    Linear(rng.normal(size=5)),
    Quadratic(0.3, rng.normal(size=5)),
    Quadratic(rng.random(5), rng.normal(size=5)),
    Quadratic(np.array([0.0, 1, 0, 2, 1]), rng.normal(size=5)),
    DenseQuadratic(ROOT.T @ ROOT, rng.normal(size=5)),
]
SETS = [
    (Simplex(5), lambda x: [x >= 0, cp.sum(x) == 1]),
    (Box(5, -2, [1, 2, 3, 4, 5]), lambda x: [x >= -2, x <= np.arange(1, 6)]),
    (Ball(5, 2), lambda x: [cp.sum_squares(x) <= 4]),
    (ConvexSet(5, lambda x: [cp.norm1(x) <= 1]), lambda x: [cp.sum(cp.abs(x)) <= 1]),
    (Product(Simplex(3), Ball(2)), lambda x: [x[:3] >= 0, cp.sum(x[:3]) == 1, cp.norm(x[3:]) <= 1]),
    (
        Product(Span(np.ones((2, 1)), Box(1)), Box(3)),
        lambda x: [x[0] == x[1], cp.abs(x) <= 1],
    ),
]


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize(("oracle", "constraints"), SETS)
@pytest.mark.parametrize("scale", [1.0, 1e-9, 1e9])
def test_minimiser_is_feasible_and_matches_cvxpy(oracle, constraints, objective, scale):
    x = cp.Variable(5)
    optimum = cp.Problem(cp.Minimize(objective.expression(x)), constraints(x)).solve(cp.CLARABEL)
    x.value = np.asarray(oracle.minimize(objective * scale))
    assert objective.value(x.value) == pytest.approx(optimum, abs=1e-6)
    assert max(np.max(each.violation()) for each in constraints(x)) < 1e-7


def test_entropy_on_a_simplex_matches_cvxpy():
    objective = Entropy(0.5) + OBJECTIVES[0]
    generic = ConvexSet(5, SETS[0][1]).minimize(objective)
    assert Simplex(5).minimize(objective) == pytest.approx(generic, abs=1e-5)


def test_a_projection_is_compiled_once():
    built = []
    oracle = ConvexSet(2, lambda x: built.append(x) or [cp.norm1(x) <= 1])
    for target in (3.0, -5.0):
        found = oracle.minimize(Quadratic.around(np.array([target, 0.0])))
        assert found == pytest.approx([np.sign(target), 0], abs=1e-6)
    assert len(built) == 1


def test_a_used_oracle_pickles():
    oracle = Ball(5)
    expected = oracle.minimize(OBJECTIVES[-1])
    assert pickle.loads(pickle.dumps(oracle)).minimize(OBJECTIVES[-1]) == pytest.approx(expected)


def test_failed_solves_name_their_status():
    with pytest.raises(SolverError, match="infeasible"):
        ConvexSet(1, lambda x: [x >= 1, x <= 0]).minimize(Linear(np.ones(1)))
    with pytest.raises(UnboundedError, match=r"Linear.*ConvexSet.*unbounded"):
        ConvexSet(1, lambda x: [x <= 0]).minimize(Linear(np.ones(1)))


def test_an_inaccurate_solve_is_an_error(monkeypatch):
    monkeypatch.setitem(CLARABEL.STATUS_MAP, CLARABEL.SOLVED, cp.OPTIMAL_INACCURATE)
    with pytest.raises(SolverError, match="optimal_inaccurate"):
        ConvexSet(1, lambda x: [x >= 0]).minimize(Linear(np.ones(1)))


@pytest.mark.parametrize("oracle", [Space(2), Span(np.eye(2)), Forest().on(np.eye(2))])
def test_a_linear_objective_over_an_unbounded_set_names_both(oracle):
    with pytest.raises(UnboundedError, match=r"Linear.*(Space|Span|Forest)"):
        oracle.minimize(Linear(np.ones(2)))


def test_coupled_blocks_need_exact_factors():
    with pytest.raises(PairingError, match="couples the blocks"):
        Product(Forest().on(np.eye(3)), Box(2)).minimize(OBJECTIVES[-1])


def test_features_give_weighted_least_squares_despite_collinear_columns():
    X = rng.normal(size=(50, 2))
    y, weights = rng.normal(size=50), rng.random(50)
    messy = np.column_stack([X, X.sum(axis=1), np.full(50, 0.1)]) * [1e-8, 1, 1e8, 1] + [
        0,
        1e4,
        0,
        0,
    ]
    fit = Features().on(messy, weights).minimize(Quadratic.around(y, weights))
    design = np.column_stack([np.ones(50), X])
    beta = np.linalg.solve(design.T * weights @ design, design.T * weights @ y)
    assert fit.values == pytest.approx(design @ beta, abs=1e-8)
    assert fit.predict(messy) == pytest.approx(fit.values)


def test_bounded_features_stay_within_the_bound():
    X = np.linspace(-3, 3, 40)[:, None]
    fit = Features(SplineTransformer()).on(X, bound=1).minimize(Quadratic.around(X[:, 0]))
    assert np.abs(fit.values).max() == pytest.approx(1, abs=1e-7)


def test_an_answer_depends_on_no_earlier_solve_and_on_no_other_thread():
    def constraints(x):
        return [cp.norm(x, 3) <= 1, x[0] >= x[1]]

    rng, shared, filters = (
        np.random.default_rng(0),
        ConvexSet(6, constraints),
        list(warnings.filters),
    )
    objectives = [Quadratic(10 ** rng.uniform(-8, 0, 6), rng.normal(size=6)) for _ in range(12)]
    together = list(ThreadPoolExecutor(3).map(shared.minimize, objectives))
    assert np.array_equal(together, [ConvexSet(6, constraints).minimize(o) for o in objectives])
    assert warnings.filters == filters
