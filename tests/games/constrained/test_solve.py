import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

from benchmarks.programmes import random_programme
from games import (
    LagrangianLoss,
    QuadraticLoss,
    Restart,
    ZeroSumGame,
    primal_dual,
    solve_constrained,
    solve_exactly,
)
from games.testing import check_loss
from oracles import Box, DenseQuadratic, Entropy, PairingError, Quadratic, Simplex, Smooth, Space
from players import Extragradient, OptimisticGradientDescent

rng = np.random.default_rng(0)
N = 12
ROOT, A, E = rng.normal(size=(20, N)), rng.normal(size=(6, N)), rng.normal(size=(2, N))
H, q, b, d = ROOT.T @ ROOT, 5 * rng.normal(size=N), rng.random(6), E @ rng.dirichlet(np.ones(N))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("decades", [0, 5])
def test_a_linear_programme_in_any_units(seed, decades):
    c, A, b = random_programme(seed, 30, 50, decades=decades)
    exact = linprog(*random_programme(seed, 30, 50))
    given = sparse.csr_array(A) if seed % 2 else A
    result = solve_constrained(c, Box(50, 0, np.inf), A_ub=given, b_ub=b, rounds=5000)
    assert [result.objective, result.dual_bound] == pytest.approx([exact.fun] * 2, rel=1e-4)
    assert np.all(A @ result.x - b <= 1e-5 * np.abs(A) @ result.x)
    assert result.violation == pytest.approx(max((A @ result.x - b).max(), 0))
    assert result.multipliers @ b == pytest.approx(-exact.fun, rel=1e-4)


@pytest.mark.parametrize("kind", [OptimisticGradientDescent, Extragradient])
def test_default_rates_survive_restarts(kind):
    c, A, b = random_programme(0, 30, 50)
    players = kind(Box(50, 0, 10)), kind(Box(30, 0, 10))
    result = ZeroSumGame(QuadraticLoss(A.T, p=c, q=b), *players, restart=Restart()).play(
        20_000, 1e-5
    )
    assert result.converged
    assert result.value == pytest.approx(linprog(c, A, b).fun, abs=1e-5)


@pytest.mark.parametrize(
    ("objective", "domain", "constraints"),
    [
        (DenseQuadratic(H, q), Space(N), {"A_ub": A, "b_ub": b, "A_eq": E, "b_eq": d}),
        (q, Space(N), {"constraints": [Quadratic(2.0, np.zeros(N), -4)]}),
        (q, Box(N), {"A_ub": A, "b_ub": b, "constraints": [DenseQuadratic(H, np.zeros(N), -1)]}),
        (Entropy(), Simplex(N), {"A_eq": E, "b_eq": d}),
        (Entropy(), Box(N, 0, np.inf), {"A_eq": E, "b_eq": d}),
    ],
)
def test_curved_problems_agree_with_cvxpy(objective, domain, constraints):
    result = solve_constrained(objective, domain, rounds=10_000, **constraints)
    exact = solve_exactly(primal_dual(LagrangianLoss(objective, **constraints), domain))
    assert [result.objective, result.dual_bound] == pytest.approx([exact.value] * 2, rel=1e-4)
    assert result.x == pytest.approx(exact.x, abs=2e-3)
    assert result.multipliers == pytest.approx(exact.y, abs=2e-3)
    assert result.dual_bound <= exact.value + 1e-7 or not result.bound_is_proven


def test_a_step_that_overflows_is_taken_back():
    objective, x = (
        Smooth(lambda x: np.exp(x).sum() + 1e4 * q @ x, lambda x: np.exp(x) + 1e4 * q),
        cp.Variable(N),
    )
    result = solve_constrained(objective, Box(N, -5, np.inf), A_ub=A, b_ub=b + 20)
    best = cp.Problem(
        cp.Minimize(cp.sum(cp.exp(x)) / 1e4 + q @ x), [A @ x <= b + 20, x >= -5]
    ).solve()
    assert result.objective == pytest.approx(1e4 * best, rel=1e-4)
    assert not result.bound_is_proven


def test_limits_that_stand_for_infinity_loosen_nothing():
    result = solve_constrained(q, Box(N), A_ub=np.vstack([A, ROOT]), b_ub=np.append(b, [1e9] * 20))
    assert result.violation < 1e-4
    assert result.bound_is_proven
    assert result.dual_bound == pytest.approx(linprog(q, A, b, bounds=(-1, 1)).fun, rel=1e-5)


@pytest.mark.parametrize(("sign", "cause"), [(1, "no solution"), (-1, "no minimum")])
def test_an_impossible_problem_says_so(sign, cause):
    with pytest.warns(RuntimeWarning, match=cause):
        result = solve_constrained(q, Box(N, 0, np.inf), A_ub=[[sign] * N], b_ub=[-1], rounds=2000)
    assert not result.converged


def test_the_loss_is_convex_concave():
    loss = LagrangianLoss(DenseQuadratic(H, q), A_ub=A, b_ub=b, constraints=[Quadratic(1.0, q)])
    check_loss(loss, Box(N), Box(7, 0, 3), examples=10)


@pytest.mark.parametrize(
    ("constraints", "cause"),
    [
        ({}, "needs a constraint"),
        ({"A_ub": A}, "Give both"),
        ({"A_ub": A, "b_ub": d}, "6 rows, but b_ub has 2"),
        ({"A_eq": E[:, 1:], "b_eq": d}, "12 coordinates"),
        ({"A_ub": A, "b_ub": b * np.nan}, "finite"),
        ({"constraints": [Quadratic(-1.0, q)]}, "Constraint 0 has the negative curvature"),
    ],
)
def test_bad_input_names_the_cause(constraints, cause):
    with pytest.raises((ValueError, PairingError), match=cause):
        solve_constrained(q, Space(N), **constraints)
