"""Estimators that users declare."""

import runpy
from pathlib import Path

import cvxpy as cp
import numpy as np
import polars as pl
import pytest
from attrs import evolve
from sklearn.base import clone
from sklearn.preprocessing import PolynomialFeatures

from games import verify
from iv import Condition, MomentEstimator, RieszRepresenter, Unknown
from oracles import Box, Features, Forest, Kernel, PairingError, Splines
from players import FollowTheLeader, OptimisticGradientDescent

EXAMPLES = Path(__file__).parents[3] / "examples"
N = 300
rng = np.random.default_rng(0)
x, later, other, z, y, coefficient = rng.normal(size=(6, N))
weights, rows = rng.random(N), np.arange(N) % 3 > 0
CUBICS = Features(PolynomialFeatures(3))


@pytest.mark.parametrize(
    ("name", "points", "truth", "error"),
    [
        ("three_levels", [-2, 1, 3], [2, 1, 3], 0.3),
        ("riesz", [[1, 0.1], [0, 0.1], [1, 0.9]], [1 / 0.3, -1 / 0.7, 1 / 0.7], 0.2),
        ("bellman", [-1, 0, 1], [-4 / 3, 0, 4 / 3], 0.1),
        ("monotone_demand", [1, 3, 5], [6.93, 5, 3.07], 0.2),
    ],
)
def test_a_short_example_finds_its_truth(name, points, truth, error):
    path = EXAMPLES / f"{name}.py"
    assert len([line for line in path.read_text("utf-8").splitlines() if line]) < 15
    model = runpy.run_path(str(path))["model"]
    assert model.predict(points) == pytest.approx(truth, abs=error)
    assert model.result_.certified
    assert model.result_.converged


class Everything(MomentEstimator):
    """Two unknowns in both conditions, two arguments, coefficients, rows, weights and ridges."""

    ridge: float = 0.05
    bound: float | None = None

    def declare(self, X, y, later, other, z, coefficient):
        g, h = (Unknown(name, ridge=self.ridge, bound=self.bound) for name in "gh")
        return [
            Condition(y + coefficient * g(later) - g(X) - h(other), given=X, weights=weights),
            Condition(g(X) / 2 - h(other) + 1, given=z, rows=rows),
        ]


DATA = {"later": later, "other": other, "z": z, "coefficient": coefficient}


class OnTheRows(Everything):
    def settings(self, problem):
        return evolve(super().settings(problem), on_moments=False)


@pytest.mark.parametrize("estimator", [Everything, OnTheRows])
def test_the_fit_minimises_the_declared_objective(estimator):
    a, b = cp.Variable(4), cp.Variable(4)
    g, g_later, h = np.vander(x, 4) @ a, np.vander(later, 4) @ a, np.vander(other, 4) @ b
    total = 0.05 * (cp.sum_squares(g) / 2 + cp.sum_squares(g_later) / 2 + cp.sum_squares(h)) / N
    residuals = y + cp.multiply(coefficient, g_later) - g - h, g / 2 - h + 1
    for residual, given, own in zip(residuals, (x, z), (weights, rows), strict=True):
        root = np.sqrt(own / own.sum())
        total += cp.sum_squares(
            (np.linalg.qr(np.vander(given, 4) * root[:, None])[0].T * root) @ residual
        )
    optimum = cp.Problem(cp.Minimize(total)).solve(cp.CLARABEL)

    model = estimator(learner=CUBICS, adversary=CUBICS).fit(x, y, **DATA)
    assert model.predict(x) == pytest.approx(g.value, abs=1e-4)
    assert model.predict(other, unknown="h") == pytest.approx(h.value, abs=1e-4)
    assert model.result_.upper * model.scale_**2 == pytest.approx(optimum, abs=1e-6)


@pytest.mark.parametrize("kind", [Splines(), Kernel(), Splines(penalty=0.01)], ids=repr)
def test_cvxpy_verifies_a_declared_game(kind):
    solution = Everything(learner=kind, adversary=kind).play(x, y, **DATA)
    assert verify(solution.game, solution.result)


def test_a_class_attribute_is_a_parameter():
    model = clone(Everything(ridge=0.5)).set_params(bound=3)
    assert (model.ridge, model.get_params()["bound"]) == (0.5, 3)


def test_each_part_may_name_its_player():
    box = Features(PolynomialFeatures(1), lambda k: Box(k, -0.5, 0.5))

    class Played(MomentEstimator):
        players: tuple = (None, None)

        def declare(self, X, y):
            g = Unknown(learner=box, player=self.players[0])
            return Condition(y - g(X), given=X, adversary=CUBICS, player=self.players[1])

    model = Played(players=(OptimisticGradientDescent, FollowTheLeader), tol=1e-3, n_iter=5000)
    solution = model.play(x, x + y)
    assert type(solution.game.minimizer.members[0]) is OptimisticGradientDescent
    assert solution.result.converged
    assert solution.curves[0]([-1, 1]) == pytest.approx(
        Played().fit(x, x + y).predict([-1, 1]), abs=0.05
    )


def test_trees_find_a_riesz_representer():
    X = np.random.default_rng(0).normal(size=5000)
    trees = Forest(n_trees=8, max_depth=3, min_leaf=50)
    model = RieszRepresenter(
        functional=lambda g, X: g(X + 0.5) - g(X - 0.5),
        learner=trees,
        adversary=trees,
        random_state=0,
    )
    points = np.array([-1.0, 0.0, 1.0])
    assert model.fit(X).predict(points) == pytest.approx(
        2 * np.sinh(points / 2) * np.exp(-1 / 8), abs=0.25
    )


def test_polars_columns_take_part_in_the_arithmetic():
    model = Everything(learner=CUBICS, adversary=CUBICS)
    series = {name: pl.Series(name, values) for name, values in DATA.items()}
    assert model.fit(pl.Series(x), pl.Series(y), **series).predict(x) == pytest.approx(
        clone(model).fit(x, y, **DATA).predict(x)
    )


@pytest.mark.parametrize(
    ("declare", "error", "cause"),
    [
        (lambda X, y, g: Condition(g(X) * g(X), given=X), ValueError, "normalisation"),
        (lambda X, y, g: Condition(y, given=X), TypeError, "must involve an unknown"),
        (lambda X, y, g: y - g(X), TypeError, "must return a Condition"),
        (
            lambda X, y, g: Condition(y - g(X) - Unknown()(X), given=X),
            ValueError,
            "name of its own",
        ),
        (lambda X, y, g: Condition(y - g(X), given=X[:-1]), ValueError, "given has 299 rows"),
        (lambda X, y, g: Condition(y - g(X), given=X, rows=X), ValueError, "boolean mask"),
        (
            lambda X, y, g: Condition(g(X), given=X, functional=lambda f: f(X) + 1),
            TypeError,
            "must call f",
        ),
        (lambda X, y, g: Condition(y - g(X), given=X, adversary=3), PairingError, "function class"),
    ],
)
def test_a_faulty_declaration_names_its_cause(declare, error, cause):
    class Faulty(MomentEstimator):
        def declare(self, X, y):
            return declare(X, y, Unknown())

    with pytest.raises(error, match=cause):
        Faulty().fit(x, y)


def test_a_misspelt_keyword_lists_the_right_ones():
    with pytest.raises(TypeError, match=r"takes the data \['later', 'other'"):
        Everything().fit(x, y, latter=later)
