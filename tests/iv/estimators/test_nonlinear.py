"""QuantileIV and PoissonIV against known truths and direct solutions."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import fsolve
from sklearn.linear_model import PoissonRegressor, QuantileRegressor

import iv
from benchmarks import nonlinear_designs as designs
from oracles import Features, Forest, Kernel, Leaves, Monotone

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
GRID = np.linspace(-1.5, 1.5, 30)


def test_a_line_beats_the_exact_estimator():
    fits = [iv.QuantileIV(learner=Features()).fit(**designs.chen_and_lee(k)) for k in range(100)]
    errors = [np.append(fit.intercept_, fit.coef_) - 1 for fit in fits]
    assert np.all(np.sqrt(np.mean(np.square(errors), axis=0)) < designs.CHEN_AND_LEE)


def test_with_nothing_endogenous_it_is_quantile_regression():
    rng = np.random.default_rng(0)
    X, weights = rng.random((3000, 2)), rng.integers(1, 5, 3000)
    y = X @ [1, -2] + (1 + X[:, 0]) * rng.exponential(size=3000) + weights / 4
    peer = QuantileRegressor(quantile=0.3, alpha=0).fit(X, y, weights)
    model = iv.QuantileIV(quantile=0.3, learner=Features(), endogenous=[])
    assert model.fit(X, y, sample_weight=weights).coef_ == pytest.approx(peer.coef_, abs=0.06)


@pytest.mark.parametrize("quantile", [0.1, 0.9])
@pytest.mark.parametrize("learner", [None, Kernel(), Leaves(), Forest(n_trees=4, max_depth=3)])
def test_a_curved_quantile_beats_the_shifted_mean(quantile, learner):
    data, truth = designs.curved(0, 4000), designs.curved_quantile(GRID, quantile)
    mean = iv.MinimaxIV().fit(**data).predict
    shifted = mean(GRID) + np.quantile(data["y"] - mean(data["X"]), quantile)
    model = iv.QuantileIV(quantile=quantile, learner=learner, random_state=0).fit(**data)
    assert np.mean((model.predict(GRID) - truth) ** 2) < np.mean((shifted - truth) ** 2) / 2
    assert not model.result_.certified


def test_a_shape_holds_in_a_quantile():
    model = iv.QuantileIV(learner=Monotone()).fit(**designs.curved(0, 1000))
    assert np.diff(model.predict(GRID * 2)).min() > -1e-6


def test_quantiles_never_cross_and_keep_their_order():
    model = iv.QuantileIV(quantile=[0.9, 0.1, 0.5], learner=Features())
    x = np.linspace(-30, 30, 61)
    values = model.fit(**designs.curved(0, 1000)).predict(x)
    assert np.all(np.diff(values[:, [1, 2, 0]]) >= 0)
    lines = model.intercept_ + np.outer(x, model.coef_)
    assert np.any(np.diff(lines[:, [1, 2, 0]]) < 0)
    assert values[31] == pytest.approx(lines[31])
    assert model.predict(x, unknown="quantile 0.1") == pytest.approx(values[:, 1])


def test_units_and_outliers_do_not_move_a_quantile():
    data = designs.curved(0, 2000)
    plain = iv.QuantileIV(quantile=0.25).fit(**data).predict(GRID)
    moved = iv.QuantileIV(quantile=0.25).fit(**data | {"y": 1e9 + 1e3 * data["y"]}).predict(GRID)
    assert (moved - 1e9) / 1e3 == pytest.approx(plain, abs=0.01)
    wild = np.where(data["y"] > np.quantile(data["y"], 0.97), 1e12, data["y"])
    assert iv.QuantileIV(quantile=0.25).fit(**data | {"y": wild}).predict(GRID) == pytest.approx(
        plain, abs=0.1
    )


def test_a_small_group_far_from_the_rest_is_reached():
    data, far = designs.curved(0, 3000), np.arange(3000) < 150
    data |= {"X": np.column_stack([data["X"], far]), "y": data["y"] + 1000 * far}
    model = iv.QuantileIV(quantile=0.75, learner=Features(), endogenous=[0]).fit(**data)
    assert model.coef_[1] == pytest.approx(1000, abs=0.4)


def test_a_quantile_on_a_mass_point_warns():
    data = designs.treatment(0)
    with pytest.warns(UserWarning, match="mass point"):
        iv.QuantileIV(quantile=0.1, endogenous=["d"]).fit(**data | {"y": data["y"].clip(min=1)})


def test_a_poisson_line_solves_its_moments():
    data = designs.counts(0)
    X, Z = (
        np.column_stack([np.ones(1500), a, data["X"].w]) for a in (data["X"].x, data["instruments"])
    )
    exposure = np.random.default_rng(0).uniform(1, 3, 1500)
    direct = fsolve(lambda b: (data["y"] * np.exp(-X @ b) / exposure - 1) @ Z, np.zeros(3))
    model = iv.PoissonIV(learner=Features(), endogenous=["x"]).fit(**data, exposure=exposure)
    assert np.append(model.intercept_, model.coef_) == pytest.approx(direct, abs=1e-6)
    assert model.predict(data["X"]) == pytest.approx(np.exp(X @ direct), rel=1e-5)


def panel(levels, rows, seed=0):
    rng = np.random.default_rng(seed)
    unit, (z, hidden) = np.arange(levels * rows) % levels, rng.normal(size=(2, levels * rows))
    own = rng.normal(size=levels)[unit]
    X = pd.DataFrame({"x": (z + hidden + own) / 2, "unit": pd.Categorical(unit)})
    return X, rng.poisson(np.exp(1 + X.x / 2 + own + hidden / 3)), z + own


def test_absorbed_effects_are_poisson_regression_on_indicators():
    X, y, _ = panel(60, 40)
    dummies = pd.get_dummies(X, dtype=float)
    peer = PoissonRegressor(alpha=1e-12, solver="newton-cholesky", tol=1e-10).fit(dummies, y)
    model = iv.PoissonIV(learner=Features(), errors="additive", endogenous=[]).fit(X, y)
    assert model.predict(X) == pytest.approx(peer.predict(dummies), rel=1e-4)
    assert len(model.fixed_effects_["unit"]) == 60


def test_absorbed_effects_carry_over_to_curves_and_effects():
    X, y, z = panel(60, 60)
    effect = iv.average_derivative(iv.PoissonIV(endogenous=["x"]), X, y, instruments=z, n_repeats=1)
    assert abs(effect.estimate - 0.5) < 3 * effect.std_error < 0.15


@pytest.mark.parametrize(
    ("model", "change", "message"),
    [
        (iv.QuantileIV(quantile=25), lambda y, X: y, "between 0 and 1"),
        (iv.QuantileIV(quantile=[0.5, 0.5]), lambda y, X: y, "repeats"),
        (iv.PoissonIV(), lambda y, X: y - 1, "negative in"),
        (iv.PoissonIV(), lambda y, X: 0 * y, "never positive"),
        (iv.PoissonIV(errors="both"), lambda y, X: y, "errors must be"),
        (iv.PoissonIV(), lambda y, X: y * (X.unit != 3), "some level of unit"),
        (iv.PoissonIV(errors="additive"), lambda y, X: y * (X.unit != 3), "some level of unit"),
    ],
)
def test_bad_input_names_its_cause(model, change, message):
    X, y, z = panel(60, 40)
    with pytest.raises(ValueError, match=message):
        model.set_params(endogenous=["x"]).fit(X, change(y, X), instruments=z)


def test_small_levels_are_refused():
    X, y, z = panel(300, 4)
    with pytest.raises(ValueError, match=r"unit has 300 levels .* incidental"):
        iv.QuantileIV(endogenous=["x"]).fit(X, y, instruments=z)


@pytest.mark.parametrize("quantile", [0.1, 0.9])
def test_a_tail_of_a_skewed_outcome_has_honest_intervals(quantile):
    model, truth = (
        iv.QuantileIV(quantile=quantile, learner=Features()),
        designs.log_normal_effect(quantile, 2),
    )
    lower, upper = np.transpose(
        [iv.contrast_effect(model, **designs.log_normal(k, 2)).conf_int() for k in range(40)]
    )
    assert np.mean((lower < truth) & (truth < upper)) >= 0.85


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_quantile_with_few_rows_beyond_it_warns():
    with pytest.warns(UserWarning, match="Fewer than 20 rows"):
        iv.QuantileIV(quantile=0.995, learner=Features()).fit(**designs.curved(0, 1000))


def test_a_row_of_no_weight_may_hold_anything():
    data, used = designs.counts(0), np.arange(1500) > 9
    frame = data["X"].assign(y=np.where(used, data["y"], -9), z=data["instruments"], years=2 * used)
    model = iv.PoissonIV(learner=Features())
    fit = iv.from_formula("y ~ w + [x ~ z]", frame, model, sample_weight=used, exposure="years")
    alone = iv.from_formula("y ~ w + [x ~ z]", frame[used], model)
    assert 2 * fit.predict(frame) == pytest.approx(alone.predict(frame), rel=1e-5)
    assert fit.summary().table["g"][1] == pytest.approx(alone.estimator.coef_[0], rel=1e-5)


@pytest.mark.parametrize("errors", ["multiplicative", "additive"])
def test_an_omitted_level_whose_counts_are_all_zero_is_refused(errors):
    rng = np.random.default_rng(0)
    z, level = rng.normal(size=600), np.arange(600) % 3
    X, y = np.column_stack([z, level == 1, level == 2]), rng.poisson(np.exp(z)) * (level > 0)
    with pytest.raises(ValueError, match="200 rows of a group"):
        iv.PoissonIV(endogenous=[0], errors=errors).fit(X, y, instruments=z + rng.normal(size=600))


def test_zeros_that_a_column_and_the_fixed_effects_pick_out_are_refused():
    rng, firm = np.random.default_rng(0), np.arange(3000) % 60
    x, zero = rng.normal(size=3000), (firm == 0) & (np.arange(3000) < 1500)
    X = pd.DataFrame({"x": x, "t": (firm >= 30) | zero, "firm": pd.Categorical(firm)})
    with pytest.raises(ValueError, match="25 rows of a group told apart by t"):
        iv.PoissonIV(endogenous=[]).fit(X, rng.poisson(np.exp(1 + x / 2)) * ~zero)
