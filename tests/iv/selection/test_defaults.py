"""What the self-tuning estimators find, with every class."""

import numpy as np
import pandas as pd
import pytest

import iv
import oracles
from benchmarks.designs import nested, single
from benchmarks.iv_bias import curved_control, mean_slope
from benchmarks.wider_designs import control_interaction, curved_confounding, single_index, wider
from games import verify
from oracles import Kernel

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
CLASSES = [
    oracles.Splines(),
    oracles.Splines(interactions=True, penalty=0.03),
    oracles.Kernel(),
    oracles.Kernel(rank="exact", length_scale=1),
    oracles.Sparse(),
    oracles.Sparse(radius=2),
    oracles.Monotone(),
    oracles.Convex(),
    oracles.Lipschitz(constant=3),
    oracles.BoundedVariation(),
    oracles.StumpHull(),
    oracles.Leaves(n_trees=20),
    oracles.Splines() + oracles.Kernel(),
]
every_class = pytest.mark.parametrize("kind", CLASSES, ids=lambda kind: type(kind).__name__)


@every_class
@pytest.mark.parametrize("role", ["learner", "adversary"])
def test_every_class_plays_either_side_of_either_estimator(kind, role):
    for estimator, design in (
        (iv.MinimaxIV, single("1z", "step", 0, 800)),
        (iv.NestedMinimaxIV, nested("sigmoid", 0, 800, 1)),
    ):
        model = estimator(**{role: kind})
        assert design.error(model) < 0.5 * design.truth.var()
        assert model.result_.certified


@every_class
def test_every_class_plays_against_trees(kind):
    design = single("1z", "step", 0, 800)
    for model in iv.EnsembleIVL2(learner=kind), iv.EnsembleIV(adversary=kind):
        assert design.error(model.set_params(random_state=0)) < design.truth.var()


@pytest.mark.parametrize("kind", [oracles.Leaves(n_trees=20), oracles.StumpHull()], ids=repr)
def test_frozen_trees_get_a_certificate_that_cvxpy_confirms(kind):
    solution = iv.EnsembleIV(learner=kind, adversary=kind).play(
        **single("1z", "abs", 0, 500).arguments
    )
    assert solution.result.certified
    assert solution.result.gap < 1e-7
    assert verify(solution.game, solution.result)


@pytest.mark.parametrize(("n_trees", "max_depth"), [(40, 2), (400, 2), (400, 5)])
def test_more_trees_do_not_slide_the_fit_toward_ols(n_trees, max_depth):
    hidden, noise, *Z = np.random.default_rng(0).normal(size=(5, 2000))
    x = 0.8 * Z[0] + hidden
    critic = oracles.Leaves(n_trees=n_trees, max_depth=max_depth)
    model = iv.MinimaxIV(learner=oracles.Features(), adversary=critic)
    model.fit(x, x + hidden + noise / 2, instruments=np.transpose(Z))
    assert np.diff(model.predict([0, 1])) == pytest.approx(1, abs=0.08)  # OLS gives 1.6


def test_a_sparse_model_with_more_columns_than_rows():
    rng = np.random.default_rng(0)
    Z, hidden = rng.normal(size=(200, 400)), rng.normal(size=(200, 1))
    X = Z + hidden / 2 + 0.3 * rng.normal(size=Z.shape)
    y, sparse = 2 * X[:, 0] - 2 * X[:, 1] + hidden[:, 0], oracles.Sparse()
    model = iv.MinimaxIV(learner=sparse, adversary=sparse).fit(X, y, instruments=Z)
    slopes = model.predict(np.eye(400)) - model.predict(np.zeros((1, 400)))
    assert np.linalg.norm(slopes - np.pad([2, -2], (0, 398))) < 0.5
    assert model.result_.converged
    with pytest.raises(ValueError, match="column 3 of X is among the instruments"):
        model.fit(X, y, instruments=np.column_stack([Z, X[:, 3]]))


def test_a_shape_holds_in_the_named_column_whatever_the_data_say():
    z, hidden, age = np.random.default_rng(0).normal(size=(3, 2000))
    X = pd.DataFrame({"age": age, "price": z + hidden / 2})
    model = iv.MinimaxIV(
        endogenous="price", learner=oracles.Monotone(columns="price", increasing=False)
    )
    model.fit(X, X.price**2 - X.price + age**2 + hidden, instruments=z)
    grid = np.linspace(-6, 6, 200)
    assert np.diff(model.predict(pd.DataFrame({"age": 0, "price": grid}))).max() <= 1e-9
    assert np.diff(model.predict(pd.DataFrame({"age": [0, 2], "price": 0}))) == pytest.approx(
        4, abs=0.5
    )


def test_the_summary_names_the_columns_that_interact_and_folds_the_lines():
    model, design = iv.MinimaxIV(), wider(control_interaction, 0)
    assert design.error(model) < 0.02
    table = model.summary().table
    assert any({"x0", "x2"} <= set(columns.split(", ")) for columns in table["columns"][1:])
    assert table["term"].count("line") == 1
    assert "closed form" in model.summary().facts["Game"]


def test_a_curve_along_an_index_is_found():
    assert wider(single_index, 0).error(iv.MinimaxIV()) < 0.005


def test_three_columns_that_act_together_are_fitted():
    X, noise = np.hsplit(np.random.default_rng(0).normal(size=(2000, 4)), [3])
    bump = 4 * np.exp(-np.sum(X**2, axis=1) / 2)
    model = iv.MinimaxIV(endogenous=[]).fit(X, bump + noise[:, 0] / 2)
    assert np.mean((model.predict(X) - bump) ** 2) < 0.02


def test_a_linear_truth_costs_little_beyond_two_stage_least_squares():
    designs = [wider(curved_confounding, seed) for seed in range(12)]
    own, linear = (np.array([d.error(m) for d in designs]) for m in (iv.MinimaxIV(), iv.LinearIV()))
    assert np.median(own / linear) < 1.2
    assert own.mean() < 2.5 * linear.mean()


def test_a_curve_in_a_control_does_not_act_as_an_instrument():
    slopes = []
    for seed in range(6):
        z, hidden, control = np.random.default_rng(seed).normal(size=(3, 3000))
        X = np.column_stack([0.15 * z + 0.5 * control**2 + hidden, control])
        # Leaving the square out of g, with a slope of 1.5, would fit its moment as well.
        y = X[:, 0] + 0.25 * control**2 + hidden
        slopes.append(mean_slope(iv.MinimaxIV(endogenous=[0]).fit(X, y, instruments=z), X))
    assert np.mean(slopes) == pytest.approx(1, abs=0.15)
    X, y, z = curved_control(np.random.default_rng(0), 3000, 1)
    assert mean_slope(iv.MinimaxIV(endogenous=[0]).fit(X, y, instruments=z), X) == pytest.approx(
        1, abs=0.1
    )


def test_rows_beyond_the_pilot_still_lower_the_error():
    small, large = (
        np.mean([single("1z", "sin", seed, n).error(iv.MinimaxIV()) for seed in range(3)])
        for n in (10_000, 300_000)
    )
    assert large < small / 5


def test_moments_that_nothing_satisfies_do_not_make_the_curve_wild():
    z, other, hidden, site = np.random.default_rng(0).normal(size=(4, 3000))
    X, grid = np.c_[z + other + hidden / 2, site > 0], np.c_[np.linspace(-2, 2), np.zeros(50)]
    cases = [
        (oracles.Splines(), X[:, 0] * (1 + X[:, 1])),  # the class lacks the interaction
        (None, X[:, 0] + other),  # an instrument is invalid
    ]
    for learner, g in cases:
        model = iv.MinimaxIV(endogenous=[0], learner=learner)
        model.fit(X, g + hidden, instruments=np.c_[z, other])
        assert np.abs(model.predict(grid) - 1.5 * grid[:, 0]).max() < 1


def test_many_fixed_effects_are_not_shrunk():
    rng, group = np.random.default_rng(0), np.arange(600) // 4
    effect, (z, hidden) = rng.normal(size=150)[group], rng.normal(size=(2, 600))
    X = pd.DataFrame({"x": z + 2 * effect + hidden, "group": pd.Categorical(group)})
    model = iv.MinimaxIV(endogenous="x").fit(X, X.x + 2 * effect + hidden, instruments=z + effect)
    assert np.mean(model.predict(X.assign(x=X.x + 1)) - model.predict(X)) == pytest.approx(
        1, abs=0.12
    )


@pytest.mark.parametrize("seed", range(6))
def test_a_sparse_fit_keeps_a_strong_signal(seed):
    rng = np.random.default_rng(seed)
    W, (hidden, _, noise) = rng.normal(size=(500, 100)), rng.normal(size=(3, 500))
    z = W[:, 0] + noise / 2
    X, sparse = np.c_[z + W[:, 0] + hidden / 2, W], oracles.Sparse()
    model = iv.MinimaxIV(endogenous=[0], learner=sparse, adversary=sparse)
    assert mean_slope(
        model.fit(X, X[:, 0] + 0.3 * W[:, 0] + hidden, instruments=z), X
    ) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize(
    "adversary",
    [oracles.Splines(), oracles.Forest(n_trees=8, max_depth=3, min_leaf=5)],
    ids=["sieve", "trees"],
)
def test_a_bound_costs_a_sieve_only_where_it_binds(adversary):
    z, hidden = np.random.default_rng(0).normal(size=(2, 1500))
    x = z + hidden / 2
    model = iv.EnsembleIV(learner=oracles.Splines(), adversary=adversary, bound=3, random_state=0)
    assert model.fit(x, np.sin(x) + hidden / 2, instruments=z).predict([1]) == pytest.approx(
        0.84, abs=0.15
    )
    model.set_params(bound=0.7, tol=0.5).fit(x, np.sin(x) + hidden / 2, instruments=z)
    assert np.abs(model.predict(x)).max() <= 0.7 + 1e-6


def test_a_kernels_length_scales_do_not_depend_on_the_order_of_the_rows():
    z, hidden, *others = np.random.default_rng(0).normal(size=(4, 1500))
    X = np.column_stack([z + hidden, *others])
    y, order = np.sin(X[:, 0] * X[:, 1]) + hidden, np.random.default_rng(1).permutation(1500)
    model = iv.MinimaxIV(endogenous=[0], learner=Kernel(), adversary=Kernel())
    first = model.fit(X, y, instruments=z).predict(X)
    assert model.fit(X[order], y[order], instruments=z[order]).predict(X) == pytest.approx(
        first, abs=1e-5
    )
