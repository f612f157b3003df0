"""An instrument that depends on the controls is still valid, and a control is never one."""

import numpy as np
import pytest

import iv
from benchmarks.iv_bias import CONFOUNDED_BY, mean_slope, through_controls


@pytest.mark.parametrize("kind", [iv.EnsembleIV, iv.MinimaxIV])
@pytest.mark.parametrize("shape", CONFOUNDED_BY)
def test_the_slope_is_kept(kind, shape):
    X, y, z = through_controls(shape, np.random.default_rng(20), 4000, 12)
    model = kind(endogenous=[0], random_state=0).fit(X, y, instruments=z)
    assert mean_slope(model, X) == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize("kind", [iv.EnsembleIV, iv.MinimaxIV])
@pytest.mark.parametrize("shape", ["twenty seasons", "fifty coded regions"])
def test_a_rough_control_is_removed(kind, shape):
    rng = np.random.default_rng(0)
    time, region = rng.uniform(0, 20, 20_000), rng.integers(50, size=20_000)
    control, shared = {
        "twenty seasons": (time, np.sin(2 * np.pi * time)),
        "fifty coded regions": (region, rng.normal(size=50)[region]),
    }[shape]
    z, hidden = rng.normal(size=(2, 20_000)) + np.outer([1, 0], shared)
    X = np.column_stack([z + hidden, control])
    model = kind(endogenous=[0], random_state=0)
    model.fit(X, X[:, 0] + 2 * shared + hidden, instruments=z)
    assert mean_slope(model, X) == pytest.approx(1, abs=0.03)  # 2SLS gives 1.6 or more


def test_many_instruments_are_cleaned_through_their_first_stage():
    rng = np.random.default_rng(0)
    (a, b, hidden), Z = rng.normal(size=(3, 4000)), rng.normal(size=(4000, 10))
    Z += (a * b)[:, None] / 3
    X = np.column_stack([Z.sum(axis=1) / 3 + hidden, a, b])
    model = iv.EnsembleIV(endogenous=[0], random_state=0)
    model.fit(X, X[:, 0] + 2 * a * b + hidden, instruments=Z)
    assert mean_slope(model, X) == pytest.approx(1, abs=0.08)


def test_an_instrument_that_is_a_product_of_controls_is_used_with_a_warning():
    rng = np.random.default_rng(1)
    (region, later), hidden = rng.integers(2, size=(2, 4000)), rng.normal(size=4000)
    X = np.column_stack([3 * region * later + hidden, region, later])
    with pytest.warns(iv.WeakInstrumentWarning, match="interactions of the controls.*LinearIV"):
        model = iv.EnsembleIV(endogenous=[0], random_state=0).fit(
            X, X.sum(axis=1) + hidden, instruments=region * later
        )
    assert mean_slope(model, X) == pytest.approx(1, abs=0.08)


def test_a_control_outside_a_kernel_does_not_act_as_an_instrument():
    errors = []
    for seed in range(3):
        z, hidden, a, b, c = np.random.default_rng(seed).normal(size=(5, 2000))
        x = 0.4 * z + hidden + 1.5 * np.cos(2 * c)
        X, y = np.column_stack([x, a, b, c]), x + 2 * np.sin(a + b + x / 2) + 0.25 * np.cos(2 * c)
        model = iv.MinimaxIV(endogenous=[0]).fit(X, y + hidden, instruments=z)
        errors.append(mean_slope(model, X) - 1 - np.mean(np.cos(a + b + x / 2)))
    assert abs(np.mean(errors)) < 0.07


@pytest.mark.parametrize("kind", [iv.EnsembleIV, iv.MinimaxIV])
def test_a_weekly_cycle_is_removed_with_two_rows_to_a_day(kind):
    rng = np.random.default_rng(0)
    day, (noise, hidden) = rng.integers(365, size=700), rng.normal(size=(2, 700))
    weekend = 2.0 * (day % 7 > 4)
    X = np.column_stack([noise + weekend + hidden, day])
    model = kind(endogenous=[0], random_state=0)
    model.fit(X, X[:, 0] + 2 * weekend + hidden, instruments=noise + weekend)
    assert mean_slope(model, X) == pytest.approx(1, abs=0.12)  # 2SLS gives 1.9
