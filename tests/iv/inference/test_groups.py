"""An effect within a group, or along a covariate, is that group's own."""

import numpy as np
import pandas as pd
import pytest

import iv

N = 3000
z, u, e, w, age = np.random.default_rng(0).normal(size=(5, N))
DATA = pd.DataFrame({"z": z, "w": w, "age": age, "x": z + u, "town": np.arange(N) % 60})
DATA["site"] = pd.Categorical(np.where(age > 0, "south", "north"), ["south", "north"])
DATA["y"] = 2 * DATA.x * (age > 0) + w + u + e / 2
ESTIMATORS = pytest.mark.parametrize(
    "estimator", [iv.LinearIV(), iv.MinimaxIV(), iv.EnsembleIV(random_state=0)], ids=repr
)


def fitted(estimator, data=DATA, controls="w", **keywords):
    return iv.from_formula(f"y ~ {controls} + [x ~ z]", data, estimator, **keywords)


@ESTIMATORS
@pytest.mark.parametrize("controls", ["w", "w + site"])
def test_each_group_gets_its_own_slope(estimator, controls):
    effect = fitted(estimator, controls=controls).average_derivative(by="site", n_repeats=1)
    assert effect.names == ["site=south", "site=north"]
    assert effect.estimate == pytest.approx([2, 0], abs=0.12)
    assert np.all(effect.std_error < 0.05)


def test_a_linear_groups_effect_is_the_fit_on_its_rows():
    effect = fitted(iv.LinearIV(), clusters="town").average_derivative(by="site")
    alone = fitted(iv.LinearIV(), DATA[DATA.site == "north"], clusters="town").estimator
    assert effect.conf_int()[1] == pytest.approx(alone.conf_int()[0])


def test_ranges_of_the_treatment_share_one_curve():
    data = DATA.assign(x=2 * z + u, y=(2 * z + u) ** 2 / 2 + u)
    effect = fitted(iv.MinimaxIV(), data).average_derivative(by=data.x > 0, n_repeats=1)
    assert effect.estimate == pytest.approx(data.x.groupby(data.x > 0).mean().to_numpy(), abs=0.1)
    assert "share one function" in str(effect)


def test_groups_that_follow_the_outcome_or_the_instrument_are_not_silent():
    model = fitted(iv.LinearIV())
    with pytest.raises(ValueError, match="by is computed from the outcome"):
        model.average_derivative(by=DATA.y > 0)
    with pytest.warns(UserWarning, match="The instruments predict by"):
        model.average_derivative(by=DATA.x + e > 0)
    with pytest.raises(ValueError, match="town=0 has only 1 of the clusters"):
        fitted(iv.LinearIV(), DATA.assign(town=DATA.town % 20), clusters="town").average_derivative(
            by="town"
        )


@ESTIMATORS
@pytest.mark.parametrize("controls", ["w", "w + age"])
def test_the_effect_along_a_covariate_follows_its_curve(estimator, controls):
    data = DATA.assign(y=DATA.x * np.tanh(age) + w + u)
    curve = fitted(estimator, data, controls).effect_curve(along="age", n_repeats=1)
    lower, upper = curve.uniform
    assert np.all((lower < np.tanh(curve.x)) & (np.tanh(curve.x) < upper))
    assert np.median(upper - lower) < 0.3


def test_a_straight_effect_curve_is_two_stage_least_squares_with_an_interaction():
    data = DATA.assign(y=DATA.x * age + w + u)
    curve = fitted(iv.LinearIV(), data, "w + age").effect_curve(along="age", at=[0], n_terms=2)
    line = iv.from_formula("y ~ w + age + [x + x:age ~ z + z:age]", data, iv.LinearIV()).estimator
    assert curve.estimate == pytest.approx(line.coef_[0], abs=line.std_errors_[0] / 5)
    assert curve.std_error == pytest.approx(line.std_errors_[0], rel=0.05)


def test_an_effect_curve_has_no_band_where_the_instrument_does_nothing():
    data = DATA.assign(x=z * (age > 0) + u)
    with pytest.warns(iv.WeakInstrumentWarning, match="age = -1"):
        curve = fitted(iv.LinearIV(), data).effect_curve(along="age", at=[-1.5, 1])
    assert np.isinf(curve.std_error).tolist() == [True, False]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"along": "y"}, "computed from the outcome"),
        ({"along": "x"}, "along is an endogenous column"),
        ({"along": "site"}, "must be numeric"),
        ({"column": "w"}, "needs an endogenous column"),
        ({"at": [9]}, "outside the range of age"),
    ],
)
def test_an_effect_curve_names_bad_input(changes, cause):
    with pytest.raises(ValueError, match=cause):
        fitted(iv.LinearIV()).effect_curve(**{"along": "age"} | changes)


def test_groups_that_cross_fixed_effects_keep_the_curve():
    rng, unit, period = np.random.default_rng(0), np.arange(N) // 4, np.arange(N) % 4
    push = rng.exponential(size=N)
    x = push + u / 2
    data = pd.DataFrame({"x": x, "z": push, "unit": unit, "y": x**2 + np.sin(unit) + u})
    data["y"] += x * (period > 1)
    model = fitted(iv.MinimaxIV(), data, "C(unit)")
    effect = model.average_derivative(by=period > 1, n_repeats=1)
    assert effect.estimate == pytest.approx([2, 3], abs=0.25)  # lines would give 4 and 5


def test_groups_before_and_after_in_a_two_way_panel():
    rng, (unit, period) = np.random.default_rng(0), np.divmod(np.arange(2400), 8)
    push, hidden = rng.normal(size=(2, 2400))
    x = push + hidden / 2
    data = pd.DataFrame({"unit": unit, "t": period, "x": x, "z": push, "y": x + hidden})
    model = fitted(iv.MinimaxIV(), data, "C(unit) + C(t)", clusters="unit")
    assert model.average_derivative(by=period > 3).estimate == pytest.approx([1, 1], abs=0.1)


def test_groups_made_from_a_surrogate_are_refused():
    trial, surrogate = np.arange(N) < N / 2, (z > 0) + u
    data = {"surrogates": surrogate, "experimental": trial, "by": surrogate > 0.5}
    with pytest.raises(ValueError, match="by is computed from surrogates"):
        iv.long_term_effect(iv.NestedMinimaxIV(), z > 0, np.where(trial, np.nan, surrogate), **data)


def test_a_group_in_which_the_moved_column_is_constant_gets_no_estimate():
    data = DATA.assign(w=w * (age > 0), y=DATA.x + w * (age > 0) + u)
    with pytest.warns(iv.WeakInstrumentWarning, match="no estimate for the group site=north"):
        effect = fitted(iv.LinearIV(), data).average_derivative("w", by="site")
    assert effect.estimate == pytest.approx([1, np.nan], abs=0.1, nan_ok=True)
    assert effect.conf_int()[1].tolist() == [-np.inf, np.inf]
