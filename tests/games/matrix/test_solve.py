import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

from benchmarks.matrices import FAMILIES, SPARSE_FAMILIES
from games import solve_matrix

rng = np.random.default_rng(0)


def certified(A, tol=1e-6, **options):
    """Solve, and recompute the certificate from the strategies alone."""
    result = solve_matrix(A, tol, **options)
    A = A.toarray() if sparse.issparse(A) else np.asarray(A, dtype=float)
    assert (result.x.shape + result.y.shape) == A.shape
    for strategy in (result.x, result.y):
        assert strategy.min() >= 0
        assert strategy.sum() == pytest.approx(1, abs=1e-12)
    rounding = 1e-13 * np.abs(A).max()
    gap = (result.x @ A).max() - (A @ result.y).min()
    assert gap <= tol * np.ptp(A) + rounding
    assert result.gap == pytest.approx(gap, abs=rounding)
    assert result.value == pytest.approx(result.x @ A @ result.y, abs=rounding)
    assert (result.certified, result.converged) == (True, True)
    return result


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("shape", [(2, 3), (7, 7), (60, 40), (180, 220), (900, 40), (400, 400)])
@pytest.mark.parametrize("tol", [1e-3, 1e-6, 1e-9])
def test_every_family_is_certified(family, shape, tol):
    certified(FAMILIES[family](np.random.default_rng(1), *shape), tol)


def test_the_value_is_that_of_the_linear_programme():
    A = rng.random((170, 190)) + 1
    total = linprog(-np.ones(170), A_ub=A.T, b_ub=np.ones(190)).fun
    result = certified(A)
    assert result.value == pytest.approx(-1 / total, abs=1e-6)
    assert "interior-point solution" in result.message


def test_a_known_game():
    result = certified([[4, 1], [1, 2]])
    assert [result.value, *result.x, *result.y] == pytest.approx(
        [1.75, 0.25, 0.75, 0.25, 0.75], abs=1e-9
    )


@pytest.mark.parametrize(
    "A",
    [
        np.zeros((3, 4)),
        np.full((3, 2), 0.1),
        np.zeros((200, 200)),
        sparse.csr_array((300, 300)),
        [[7]],
        [[3, 1, 2]],
        [[3], [1], [2]],
        np.ones((2, 2), bool),
        np.tile([[1, 0], [0, 1]], (3, 2)),
        np.eye(300),
        np.array([[200, 3], [1, 250]], np.uint8),
        1e9 + rng.random((20, 20)),
        np.triu(np.ones((200, 200))),
        rng.random((1, 30_000)),
    ],
)
def test_degenerate_matrices(A):
    certified(A)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
@pytest.mark.parametrize("size", [10, 200])
def test_scaling_keeps_the_strategies(scale, size):
    A = rng.integers(-99, 99, (size, size))
    plain, scaled = certified(A), certified(A * scale)
    assert np.r_[scaled.x, scaled.y] == pytest.approx(np.r_[plain.x, plain.y], abs=1e-6)


def test_the_negated_transposed_game_swaps_the_sides():
    A = rng.normal(size=(6, 9))
    plain, swapped = certified(A), certified(-A.T)
    assert swapped.value == pytest.approx(-plain.value, abs=1e-9)
    assert np.r_[swapped.y, swapped.x] == pytest.approx(np.r_[plain.x, plain.y], abs=1e-7)


def test_the_dynamics_alone_converge_or_warn():
    A = rng.random((50, 50))
    assert certified(A, 1e-5, exact_finish=False).restarted_from is None
    with pytest.warns(RuntimeWarning, match="Did not converge"):
        assert not solve_matrix(A, rounds=10, exact_finish=False).converged


@pytest.mark.parametrize(
    ("A", "cause"),
    [([[1, np.nan]], "1 NaN"), ([1, 2], "shape"), (np.zeros((0, 2)), "shape"), ([[1j]], "complex")],
)
def test_bad_matrices_name_the_cause(A, cause):
    with pytest.raises(ValueError, match=cause):
        solve_matrix(A)


@pytest.mark.parametrize(("size", "density"), [(600, 0.03), (600, 0.005), (400, 0.02)])
def test_a_penalty_does_not_loosen_a_sparse_game(size, density):
    draws = np.random.default_rng(0)
    A = sparse.random_array(
        (size, size), density=density, rng=draws, data_sampler=draws.standard_normal
    ).tolil()
    A[3, 5] = 1e9
    result = solve_matrix(A)
    assert (result.x @ A.tocsr()).max() - (A.tocsr() @ result.y).min() < 1e-5


@pytest.mark.parametrize("family", SPARSE_FAMILIES)
def test_sparse_dynamics_need_no_finish(family):
    A = SPARSE_FAMILIES[family](np.random.default_rng(0), 900, 900)
    assert certified(A, exact_finish=False, rounds=15_000).restarted_from == "the last actions"


def test_a_sparse_game_on_which_highs_would_hang():
    A = FAMILIES["sparse"](np.random.default_rng(1), 4000, 4000)
    result = solve_matrix(A)
    assert (result.x @ A).max() - (A @ result.y).min() <= 1e-6 * (A.max() - A.min())


def test_penalties_may_be_most_of_a_sparse_games_entries():
    A = FAMILIES["sparse"](np.random.default_rng(0), 600, 600).tolil()
    A[:12] = 1e9
    result, without = solve_matrix(A), solve_matrix(A[12:])
    assert result.value == pytest.approx(without.value, abs=2e-5)
    assert result.gap < 1e-5
