"""Default fits on data with the traits of real data, and on designs with published errors."""

import numpy as np
import pytest

import iv
from benchmarks.iv_trust import ESTIMATORS, FAR, errors
from benchmarks.published_designs import heteroskedastic, noisy_demand
from benchmarks.realistic_designs import mixed, redrawn

each_default = pytest.mark.parametrize("model", ESTIMATORS.values(), ids=ESTIMATORS)


@each_default
def test_few_mean_slopes_are_far_from_the_truth(model):
    assert sum(abs(errors(model, mixed(seed))["own"]) > FAR for seed in range(50)) <= 3


@pytest.mark.parametrize("sampling", ["independent", "clusters"])
def test_a_rare_instrument_gives_a_skewed_treatment_no_false_curve(sampling):
    traits = {"instrument": "rare", "treatment": "skewed", "rows": 400, "strength": 1500}
    cases = [mixed(seed, ["product"], sampling=sampling, **traits) for seed in range(12)]
    assert sum(abs(errors(iv.MinimaxIV(), case)["own"]) > FAR for case in cases) <= 1


@each_default
def test_clustered_real_data_keep_little_of_the_bias_of_least_squares(model):
    found = [errors(model, redrawn("airfare", seed)) for seed in range(6)]
    assert abs(np.median([each["own"] - each["reference"] for each in found])) < 0.7


def test_noisy_demand_beats_the_best_published_error():
    assert np.median([noisy_demand(s, 5000).error(iv.MinimaxIV()) for s in range(3)]) < 0.062


def test_the_heteroskedastic_design_is_near_the_best_published_error():
    assert np.median([heteroskedastic(s, 10_000).error(iv.MinimaxIV()) for s in range(9)]) < 0.012
