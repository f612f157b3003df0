"""Instruments that the controls determine, everywhere or on some of the rows."""

import numpy as np
import pandas as pd
import pytest

import iv

w, other, hidden, coin = np.random.default_rng(0).normal(size=(4, 4000))
flexible = pytest.mark.parametrize("kind", [iv.MinimaxIV, iv.EnsembleIV])


def taken_up(offer):
    return pd.DataFrame({"x": 1.0 * (2 * offer + hidden > 1), "w": w, "other": other})


@flexible
@pytest.mark.parametrize(
    "step", [w > 0, w > other, w**2 + other**2 < 1.4], ids=["one", "oblique", "circle"]
)
def test_a_step_in_the_controls_is_no_instrument(kind, step):
    X = taken_up(step)
    with pytest.warns(iv.WeakInstrumentWarning):
        effect = iv.contrast_effect(
            kind(endogenous="x"), X, X.x + step + hidden, instruments=step, n_repeats=1
        )
    assert effect.conf_int() == (-np.inf, np.inf)


@flexible
def test_the_result_names_the_rows_that_the_instrument_does_not_move(kind):
    X = taken_up(offer := (coin > 0) & (w < 0))
    data = {"X": X, "y": X.x * (1 + 2 * (w > 0)) + hidden, "instruments": offer}
    named = r"do not vary where -?0\.0\d* < w, which is (48|49|50|51)%"
    with pytest.warns(iv.OverlapWarning, match=named):
        model = kind(endogenous="x").fit(**data)
    with pytest.warns(iv.OverlapWarning, match=named):
        effect = iv.contrast_effect(model, **data, n_repeats=1)
    assert "do not vary where" in str(model.summary())
    assert "do not vary where" in str(effect.summary())


@pytest.mark.filterwarnings("error::iv.OverlapWarning")
def test_an_offer_that_is_only_less_likely_on_some_rows_gives_no_warning():
    X = taken_up(offer := coin > 1.0 * (w > 0))
    model = iv.MinimaxIV(endogenous="x").fit(X, X.x + hidden, instruments=offer)
    assert not model.summary().notes


@pytest.mark.parametrize(
    ("levels", "named"), [(10, "where group=1 is 1, or where group=3"), (200, "within 100 of the")]
)
def test_the_warning_names_levels_in_which_the_instrument_is_constant(levels, named):
    group = np.arange(4000) % levels
    X = taken_up(offer := (coin > 0) & (group % 2 == 0)).assign(group=pd.Categorical(group))
    with pytest.warns(iv.OverlapWarning, match=f"{named}.* 50% of the rows"):
        iv.MinimaxIV(endogenous="x").fit(X, X.x + hidden, instruments=offer)


@pytest.mark.filterwarnings("error::iv.OverlapWarning")
def test_clusters_whose_instrument_is_near_its_mean_give_no_warning():
    cluster = np.arange(4000) // 40
    for seed in range(6):
        z, control = np.random.default_rng(seed).normal(size=(2, 100))[:, cluster]
        X = np.column_stack([2 * z + hidden, control])
        iv.EnsembleIV(endogenous=[0]).fit(X, X[:, 0] + hidden, instruments=z, clusters=cluster)
