import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import null_space
from scipy.optimize import isotonic_regression, linprog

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
from games.scaling import strengths
from games.testing import check_loss
from oracles import (
    Box,
    DenseQuadratic,
    Entropy,
    PairingError,
    Permutations,
    Quadratic,
    Simplex,
    Smooth,
    Space,
)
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


@pytest.mark.parametrize("lower", [1e-9, 1e-6, 1])
def test_a_steep_start_does_not_loosen_the_test(lower):
    a = np.array([1e4, 4e4])
    cost = Smooth(lambda x: np.sum(a / x + x), lambda x: 1 - a / x**2)
    result = solve_constrained(cost, Box(2, lower, np.inf), A_ub=[[1, 1]], b_ub=[150])
    assert result.x == pytest.approx([50, 100], rel=1e-4)


def test_dates_do_not_loosen_the_constraints():
    now, after = 1.8e9, {"A_ub": [[1, -1]], "b_ub": [-3000]}
    assert solve_constrained([-1, 1], Box(2, now, now + 9000), **after).objective == pytest.approx(
        3000, abs=1
    )
    with pytest.warns(RuntimeWarning, match="Did not converge"):
        solve_constrained([-1, 1], Box(2, now, now + 600), rounds=1000, **after)


def test_a_disc_far_from_the_origin():
    center = np.array([1e3, 1e4])
    disc = Smooth(lambda x: np.sum((x - center) ** 2) - 1, lambda x: 2 * (x - center))
    result = solve_constrained([0.6, 0.8], Space(2), constraints=[disc])
    assert result.x - center == pytest.approx([-0.6, -0.8], abs=0.02)


@pytest.mark.parametrize("on_simplices", [False, True])
def test_the_steps_are_stable_and_nearly_the_longest(on_simplices):
    for seed in range(200):
        matrix = np.random.default_rng(seed).normal(size=(60, 40)) + seed % 2
        roots = np.sqrt(np.concatenate(strengths(matrix, on_simplices)))
        left, right = (np.diag(1 / own) for own in np.split(roots, [60]))
        if on_simplices:
            left, right = (null_space([own.diagonal()]).T @ own for own in (left, right))
        assert 0.97 < np.linalg.norm(left @ matrix @ right.T, 2) < 1


def test_a_domain_that_only_cvxpy_projects_onto_is_refused():
    with pytest.raises(PairingError, match="call to cvxpy"):
        solve_constrained(np.ones(9), Permutations(3), A_ub=np.ones((1, 9)), b_ub=[5])


@pytest.mark.filterwarnings("ignore:Did not converge")
@pytest.mark.parametrize("offset", [0, 1e4, 1e5])
def test_an_offset_never_passes_for_convergence(offset):
    y, rising = (
        np.random.default_rng(0).normal(size=30) + np.arange(30) / 10,
        -np.diff(np.eye(30), axis=0),
    )
    result = solve_constrained(
        Quadratic(1.0, -y - offset), Space(30), A_ub=rising, b_ub=np.zeros(29), rounds=3000
    )
    assert result.converged or offset
    assert not result.converged or result.x - offset == pytest.approx(
        isotonic_regression(y).x, abs=0.05
    )
