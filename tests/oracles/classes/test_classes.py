"""Each class's projection against cvxpy's, with the constraint stated on the values themselves."""

import cvxpy as cp
import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, SplineTransformer, StandardScaler

import oracles
from oracles import Box, DenseQuadratic, Features, L1Ball, Linear, Product, Quadratic, Space
from oracles.classes.blocks import Sample
from oracles.sets.programs import minimize_once

SHAPES = {
    oracles.Monotone(size=30): lambda v, gaps: [cp.diff(v) >= 0],
    oracles.Monotone(size=30, increasing=False): lambda v, gaps: [cp.diff(v) <= 0],
    oracles.Convex(size=30): lambda v, gaps: [cp.diff(cp.diff(v) / gaps) >= 0],
    oracles.Convex(size=30, concave=True): lambda v, gaps: [cp.diff(cp.diff(v) / gaps) <= 0],
    oracles.Lipschitz(size=30, constant=0.7): lambda v, gaps: [cp.abs(cp.diff(v)) <= 0.7 * gaps],
    oracles.BoundedVariation(size=30, total=2.5): lambda v, gaps: [cp.tv(v) <= 2.5],
    oracles.StumpHull(cuts=200, radius=1.25): lambda v, gaps: [cp.tv(v) <= 2.5],
}


@pytest.fixture
def without_cvxpy(monkeypatch):
    def refuse(*_):
        raise AssertionError("the fast projection fell back on cvxpy")

    monkeypatch.setattr("oracles.sets.programs.Programs.minimize", refuse)


@pytest.mark.usefixtures("without_cvxpy")
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: type(shape).__name__)
def test_a_shapes_projection_equals_cvxpys(shape, seed):
    rng = np.random.default_rng(seed)
    x, weights = np.cumsum(rng.random(25) + 0.1), rng.random(25) + 0.1
    target, v = np.sin(x / 2) * 2 + rng.normal(size=25), cp.Variable(25)
    cp.Problem(cp.Minimize(weights @ (v - target) ** 2), SHAPES[shape](v, np.diff(x))).solve(
        cp.CLARABEL
    )
    oracle = shape.on(x[:, None])
    fit = oracle.minimize(Quadratic.around(target, weights))
    assert oracle.exact
    assert fit.values == pytest.approx(v.value, abs=2e-4)
    assert fit.predict(x[:, None]) == pytest.approx(fit.values)


def test_the_monotone_projection_is_isotonic_regression():
    x, y = np.arange(40.0), np.random.default_rng(0).normal(size=40).cumsum()
    fit = oracles.Monotone(size=40).on(x[:, None]).minimize(Quadratic.around(y))
    assert fit.values == pytest.approx(IsotonicRegression().fit_transform(x, y))


@pytest.mark.usefixtures("without_cvxpy")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("radius", [0.3, 100])
@pytest.mark.parametrize("kind", ["linear", "diagonal", "tall", "wide"])
def test_the_l1_ball_equals_cvxpy(kind, radius, seed):
    rng, ball = np.random.default_rng(seed), L1Ball(12, radius)
    matrix = rng.normal(size=(30 if kind == "tall" else 5, 12))
    objective = {
        "linear": Linear(matrix[0]),
        "diagonal": Quadratic(rng.random(12) + 0.1, matrix[0]),
    }.get(kind, Quadratic.around(rng.normal(size=len(matrix))).pull_back(matrix))
    best = ball.minimize(objective)
    assert np.abs(best).sum() <= radius * (1 + 1e-9)
    assert objective.value(best) == pytest.approx(
        objective.value(minimize_once(objective, ball.describe, "")), abs=1e-7
    )


@pytest.mark.usefixtures("without_cvxpy")
@pytest.mark.parametrize("limits", [[Box(2, 0, np.inf), Box(3, -0.1, 0.2)], [L1Ball(5, 0.5)]])
def test_free_and_limited_blocks_together_equal_cvxpy(limits):
    rng, product = np.random.default_rng(0), Product(Space(2), *limits, Space(1))
    matrix = rng.normal(size=(20, 8))
    objective = DenseQuadratic(matrix.T @ matrix, 5 * rng.normal(size=8))
    assert product.minimize(objective) == pytest.approx(
        minimize_once(objective, product.describe, ""), abs=1e-5
    )


def test_the_exact_kernel_has_the_gaussian_gram_matrix():
    X = np.random.default_rng(0).normal(size=(60, 2)) * [1, 50]
    (block,) = oracles.Kernel(length_scale=[1, 3], rank="exact").curves(Sample.plain(X, None))
    features = block.features(X)
    assert features @ features.T == pytest.approx(
        rbf_kernel(X / X.std(axis=0) / [1, 3], gamma=0.5), abs=1e-6
    )


def test_leaves_span_a_given_forests_own_predictions():
    rng = np.random.default_rng(0)
    other, X = rng.normal(size=(2, 400, 2))
    forest = RandomForestRegressor(3, max_depth=2, random_state=0).fit(other, other[:, 0] ** 2)
    oracle = oracles.Leaves(forest=forest, rank=12, penalty=1e-12).on(X)
    assert oracle.minimize(Quadratic.around(forest.predict(X))).values == pytest.approx(
        forest.predict(X), abs=1e-5
    )


@pytest.mark.parametrize(
    "kind", [oracles.Splines(interactions=True), oracles.Kernel(), oracles.Leaves()], ids=repr
)
def test_a_bound_holds_on_the_sample(kind):
    X = np.random.default_rng(0).normal(size=(200, 2))
    values = kind.on(X, bound=2).minimize(Linear(-X[:, 0])).values
    assert 0.5 < np.abs(values).max() <= 2 + 1e-9


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: oracles.Splines(penalty=-1), "penalty"),
        (lambda: oracles.Kernel(rank=0), "rank must be"),
        (lambda: oracles.Kernel(length_scale=[1, 2, 3]).on(np.eye(2)), "3 entries"),
        (lambda: oracles.Monotone(columns="price").on(np.eye(2)), "'price', which is not a column"),
        (lambda: oracles.Splines(penalty=1) + oracles.Kernel(), "the same penalty"),
    ],
)
def test_a_bad_parameter_is_named(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()


@pytest.mark.parametrize(
    ("last", "continuous"),
    [
        (SplineTransformer(), True),
        (SplineTransformer(degree=0), False),
        (KBinsDiscretizer(), False),
    ],
)
def test_a_pipeline_is_continuous_if_all_its_steps_are(last, continuous):
    inner = make_column_transformer((last, [0]), remainder="passthrough")
    assert Features(make_pipeline(StandardScaler(), inner)).is_continuous is continuous
