"""Clusters reach every part of a fit. The instrument and a shock both vary by state."""

import numpy as np
import pandas as pd
import pytest
from linearmodels import IV2SLS

import iv
from benchmarks.iv_bias import mean_slope

STATE = np.arange(2000) // 50


def states(seed):
    rng = np.random.default_rng(seed)
    (z, shock), hidden = rng.normal(size=(2, 40))[:, STATE], rng.normal(size=2000)
    x = z + hidden + shock
    return {"X": x, "y": x + hidden + 2 * shock, "instruments": z, "clusters": STATE}


@pytest.mark.parametrize("kind", [iv.MinimaxIV, iv.EnsembleIV, iv.EnsembleIVL2])
def test_the_slope_stays_near_two_stage_least_squares(kind):
    gaps = []
    for seed in range(8):
        data = states(seed)
        model, x = kind(random_state=0).fit(**data), data["X"]
        slope = np.mean(model.predict(x + 0.5) - model.predict(x - 0.5))
        gaps.append(slope - iv.LinearIV().fit(**data).coef_[0])
    assert abs(np.mean(gaps)) < 0.15  # OLS is a whole unit away


def test_the_summarys_f_is_the_clustered_one():
    data = states(0)
    peer = IV2SLS(data["X"], np.c_[data["instruments"], np.ones(2000)], None, None)
    t = peer.fit(cov_type="clustered", clusters=STATE).tstats.iloc[0]
    facts = iv.MinimaxIV().fit(**data).summary().facts
    assert facts["First-stage F"] == pytest.approx(t**2)
    assert facts["Clusters"] == 40


def test_the_uniform_band_holds_the_line():
    bands = [iv.confidence_band(iv.MinimaxIV(), **states(seed)) for seed in range(40)]
    held = [np.all((b.uniform[0] < b.x) & (b.x < b.uniform[1])) for b in bands]
    assert np.mean(held) >= 0.85


def test_the_score_of_the_truth_is_zero_only_with_the_clusters():
    truth = iv.LinearIV().fit(STATE, STATE, instruments=STATE**2)
    draws = [states(seed) for seed in range(30)]
    clustered, plain = (
        np.mean([truth.score(**data | change) for data in draws])
        for change in ({}, {"clusters": None})
    )
    assert plain < -0.3
    assert abs(clustered) < -plain / 4


@pytest.mark.parametrize("kind", [iv.MinimaxIV, iv.EnsembleIV])
@pytest.mark.parametrize("size", [2.0, 6.0])
def test_a_control_that_names_the_cluster_is_removed(kind, size):
    noise, hidden = np.random.default_rng(0).normal(size=(2, 2000))
    season = size * (STATE % 4 == 0)
    X = np.column_stack([noise + season + hidden, STATE])
    model = kind(endogenous=[0], random_state=0)
    model.fit(X, X[:, 0] + 2 * season + hidden, instruments=noise + season, clusters=STATE)
    assert mean_slope(model, X) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(("count", "width"), [(300, 1), (50, 4)])
def test_controls_that_clusters_share_leave_their_instrument_its_power(count, width):
    rng, cluster = np.random.default_rng(0), np.arange(3000) % count
    (z, *controls), hidden = rng.normal(size=(1 + width, count))[:, cluster], rng.normal(size=3000)
    X = np.column_stack([2 * z + hidden, *controls])
    model = iv.MinimaxIV(endogenous=[0])
    model.fit(X, np.abs(X[:, 0]) + hidden, instruments=z, clusters=cluster)
    points = np.pad([[-2], [0], [3]], ((0, 0), (0, width)))
    assert model.predict(points) == pytest.approx([2, 0, 3], abs=0.55)


@pytest.mark.filterwarnings("error::iv.WeakInstrumentWarning")
def test_staggered_adoption_is_an_instrument_when_clustered_by_state():
    rng, year = np.random.default_rng(0), np.arange(2000) % 10
    z, hidden = year >= rng.integers(1, 10, 40)[STATE], rng.normal(size=2000)
    X = pd.DataFrame({"x": 2 * z + hidden, "year": year, "state": pd.Categorical(STATE)})
    model = iv.MinimaxIV(endogenous="x").fit(X, X.x + hidden, instruments=z, clusters=STATE)
    assert model.summary().facts["First-stage F"] > 50


def test_an_instrument_that_varies_in_one_cluster_is_weak():
    z, hidden = np.random.default_rng(0).normal(size=(2, 2000))
    z *= STATE == 0
    with pytest.warns(iv.WeakInstrumentWarning, match="One cluster"):
        model = iv.LinearIV().fit(3 * z + hidden, hidden, instruments=z, clusters=STATE)
    assert np.isinf(model.conf_int()).all()
