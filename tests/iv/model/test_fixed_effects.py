"""A control of many levels is absorbed, and gives what its indicators would."""

import multiprocessing
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from linearmodels import IV2SLS

import iv
from benchmarks.iv_trust import panel

DATA = panel(1500, 400).assign(weight=np.random.default_rng(1).lognormal(size=1500))
FORMULA = "y ~ w + C(unit) + [x ~ z]"


def with_indicators(factors, **options):
    indicators = pd.get_dummies(DATA[factors].astype(str), drop_first=True, dtype=float)
    controls = indicators.assign(w=DATA.w, one=1.0)
    return IV2SLS(DATA.y, controls, DATA.x, DATA.z, **options)


@pytest.mark.parametrize("factors", [["unit"], ["unit", "year"]])
@pytest.mark.parametrize("weighted", [False, True])
def test_two_stage_least_squares_equals_linearmodels_on_indicators(factors, weighted):
    assert (DATA.unit.value_counts() == 1).any()
    weights = DATA.weight if weighted else None
    peer = with_indicators(factors, weights=weights).fit(cov_type="clustered", clusters=DATA.unit)
    formula = f"y ~ w + {' + '.join(f'C({name})' for name in factors)} + [x ~ z]"
    plain = iv.LinearIV(cov_type="hc0")
    model = iv.from_formula(formula, DATA, plain, sample_weight=weights, clusters="unit")
    assert model.estimator.coef_ == pytest.approx(peer.params[["x", "w"]].to_numpy())
    assert model.estimator.std_errors_ == pytest.approx(peer.std_errors[["x", "w"]].to_numpy())
    assert model.predict(DATA) == pytest.approx(np.ravel(peer.fitted_values), abs=1e-6)


def test_the_effects_differ_as_the_indicators_coefficients_do():
    effects = iv.from_formula(FORMULA, DATA, iv.LinearIV()).estimator.fixed_effects_["C(unit)"]
    peer, (a, b) = with_indicators(["unit"]).fit().params, list(effects)[5:7]
    assert effects[a] - effects[b] == pytest.approx(peer[f"unit_{a}"] - peer[f"unit_{b}"])


@pytest.mark.parametrize("kind", [iv.MinimaxIV, iv.EnsembleIV, iv.EnsembleIVL2])
def test_a_flexible_fit_finds_a_curve_beside_the_effects(kind):
    data = panel(8000, 1600)
    data["y"] += np.abs(data.x) - data.x
    model = pickle.loads(pickle.dumps(iv.from_formula(FORMULA, data, kind(random_state=0))))
    low, middle, high = (model.predict(data.assign(x=x)) for x in (-2.0, 0.0, 2.0))
    assert [np.mean(low - middle), np.mean(high - middle)] == pytest.approx([2, 2], abs=0.6)
    assert np.std(data.y - model.predict(data)) < 1.1  # without the effects it is over two
    assert model.summary().facts["Fixed effects"].startswith("C(unit) (1,5")


def test_a_nested_fit_absorbs_each_equations_effects():
    data = panel(6000, 300).astype({"unit": "category"})
    shock = np.random.default_rng(2).normal(size=6000)
    bridge = data[["unit"]].assign(a=2 * data.x + shock)
    model = iv.NestedMinimaxIV(endogenous="x", bridge_endogenous="a").fit(
        X := data[["x", "unit"]],
        bridge.a + data.y - data.x - data.w,
        instruments=data.z,
        bridge=bridge,
        bridge_instruments=shock,
    )
    slope = np.mean(model.predict(X.assign(x=X.x + 1)) - model.predict(X))
    assert slope == pytest.approx(2, abs=0.15)


def test_an_effect_holds_its_truth():
    effect = iv.from_formula(FORMULA, DATA, iv.MinimaxIV()).average_derivative(n_repeats=1)
    line = iv.from_formula(FORMULA, DATA, iv.LinearIV()).estimator
    assert effect.estimate == pytest.approx(line.coef_[0], abs=line.std_errors_[0])
    assert effect.std_error == pytest.approx(line.std_errors_[0], rel=0.25)


def test_an_unseen_level_is_an_error():
    with pytest.raises(ValueError, match="unit"):
        iv.from_formula(FORMULA, DATA, iv.LinearIV()).predict(DATA.assign(unit=-1))


def test_an_instrument_that_is_constant_within_units_is_an_error():
    with pytest.raises(ValueError, match="fixed effects"):
        iv.from_formula(FORMULA, DATA.assign(z=np.cos(DATA.unit)), iv.LinearIV())


def _fit_and_report(queue):
    try:
        iv.from_formula(FORMULA, DATA, iv.LinearIV())
    except RuntimeError as error:
        queue.put(str(error))


@pytest.mark.skipif(sys.platform != "linux", reason="forking is Linux's default")
def test_a_fork_says_why_it_cannot_absorb():
    iv.from_formula(FORMULA, DATA, iv.LinearIV())
    context = multiprocessing.get_context("fork")
    queue = context.Queue()
    child = context.Process(target=_fit_and_report, args=(queue,), daemon=True)
    child.start()
    assert "spawn" in queue.get(timeout=60)
    child.join()


LARGE = """
import resource, iv
from benchmarks.iv_trust import panel
resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
data = panel(400_000, 900).astype({"unit": "category"})
X = data[["x", "w", "unit"]]
for kind in iv.LinearIV, iv.MinimaxIV:
    model = kind(endogenous="x").fit(X, data.y, instruments=data.z)
    assert abs((model.predict(X.assign(x=X.x + 1)) - model.predict(X)).mean() - 1) < 0.01
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_nine_hundred_levels_on_400_000_rows_fit_within_three_gigabytes(pytestconfig):
    subprocess.run(
        [sys.executable, "-c", LARGE], check=True, timeout=200, cwd=pytestconfig.rootpath
    )


def test_two_rows_to_a_unit_give_the_standard_error_of_first_differences():
    data = panel(4000, 1).assign(unit=np.arange(4000) // 2)
    changes = data.diff()[1::2]
    absorbed = iv.from_formula(FORMULA, data, iv.LinearIV()).estimator
    differenced = iv.from_formula("y ~ w + [x ~ z]", changes, iv.LinearIV()).estimator
    assert absorbed.std_errors_ == pytest.approx(differenced.std_errors_, rel=0.01)


def test_groups_that_cross_the_units_keep_their_first_stage():
    data = panel(3000, 1).assign(unit=np.arange(3000) // 3, year=np.arange(3000) % 3)
    data["y"] += data.year**2 * data.x
    for estimator in iv.LinearIV(), iv.MinimaxIV():
        effect = iv.from_formula(FORMULA, data, estimator).average_derivative(by="year")
        assert effect.estimate == pytest.approx([1, 2, 5], abs=0.12)
        assert np.all(effect.std_error < 0.06)
    late = iv.from_formula(FORMULA, data.assign(z=data.z * (data.year > 0)), iv.LinearIV())
    with pytest.warns(iv.WeakInstrumentWarning, match="year=0"):
        assert np.isinf(late.average_derivative(by="year").std_error).tolist() == [1, 0, 0]


def test_a_factor_that_only_merges_units_changes_nothing():
    data = panel(4000, 1).assign(unit=np.arange(4000) // 2, county=np.arange(4000) // 4)
    plain, padded = (
        iv.from_formula(formula, data, iv.LinearIV()).estimator
        for formula in (FORMULA, "y ~ w + C(county) + C(unit) + [x ~ z]")
    )
    assert padded.std_errors_ == pytest.approx(plain.std_errors_)
