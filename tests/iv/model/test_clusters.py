"""Clusters reach every part of a fit. The instrument and a shock both vary by state."""

import numpy as np
import pytest
from linearmodels import IV2SLS

import iv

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
