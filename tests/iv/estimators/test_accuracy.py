from statistics import geometric_mean

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import SplineTransformer

import iv
from benchmarks.designs import nested, single
from benchmarks.iv_accuracy import NESTED, SINGLE, nested_errors, single_errors
from benchmarks.iv_bias import curved_control, mean_slope, noise_controls
from oracles import Features, Forest

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("estimator", SINGLE)
def test_single_equation_defaults_beat_their_namesakes(estimator):
    assert geometric_mean(ratio for _, ratio in single_errors(estimator).values()) < 0.7


def test_minimax_iv_halves_the_error_of_each_designs_best_peer():
    assert geometric_mean(ratio for _, ratio in single_errors(iv.MinimaxIV).values()) < 0.5


@pytest.mark.parametrize("estimator", NESTED)
def test_nested_defaults_recover_the_curves(estimator):
    assert max(share for _, share in nested_errors(estimator).values()) < 0.5


@pytest.mark.parametrize("estimator", NESTED)
def test_subsetted_defaults_recover_the_curve(estimator):
    design, first = nested("piecewise", 0, 12_000, 2), np.arange(12_000) % 2 == 0
    model = estimator(random_state=0).fit(**design.arguments, subsets=(first, ~first))
    assert np.mean((model.predict(design.test) - design.truth) ** 2) < 0.2 * design.truth.var()


@pytest.mark.parametrize("estimator", SINGLE)
def test_error_falls_with_the_sample_size(estimator):
    small, large = (
        np.mean(
            [single("1z", "abs", seed, n).error(estimator(random_state=0)) for seed in range(4)]
        )
        for n in (1000, 50_000)
    )
    assert large < small / 3


@pytest.mark.parametrize("estimator", SINGLE)
def test_an_instrument_with_no_linear_first_stage_still_removes_the_bias(estimator):
    z, hidden = np.random.default_rng(0).normal(size=(2, 10_000))
    x = z**2 + hidden
    model = estimator(random_state=0).fit(x, x + 3 * hidden, instruments=z)
    assert np.diff(model.predict([0.0, 3.0])) / 3 == pytest.approx(1, abs=0.25)  # OLS gives 2


@pytest.mark.parametrize("estimator", SINGLE)
def test_a_curve_wider_than_y_is_not_clipped(estimator):
    z, hidden = np.random.default_rng(0).normal(size=(2, 5000))
    model = estimator(random_state=0).fit(z + 3 * hidden, z, instruments=z + 1e-3 * hidden**2)
    assert model.predict([-8.0, 8.0]) == pytest.approx([-8, 8], rel=0.2)


@pytest.mark.parametrize(
    "model",
    [
        iv.EnsembleIV(
            learner=RandomForestClassifier(3, max_depth=3),
            adversary=RandomForestRegressor(5, max_depth=3),
        ),
        iv.EnsembleIV(adversary=Features(SplineTransformer())),
        iv.EnsembleIVL2(learner=Features(SplineTransformer())),
        iv.EnsembleIVL2(learner=Forest(n_trees=2), baseline="mean"),
    ],
)
def test_other_function_classes_recover_the_curve(model):
    design = single("1z", "abs", 0)
    assert design.error(model.set_params(random_state=0)) < 0.5 * design.truth.var()


def test_a_run_that_stops_short_warns():
    with pytest.warns(ConvergenceWarning, match="Did not converge.*estimated gap"):
        model = iv.EnsembleIV(n_iter=2).fit(**single("1z", "quadratic", 0).arguments)
    assert not model.result_.converged
    assert not model.result_.certified


def test_a_bound_that_the_truth_satisfies_costs_little():
    z, hidden = np.random.default_rng(0).normal(size=(2, 5000))
    x = z + hidden
    model = iv.EnsembleIV(bound=6, random_state=0).fit(x, np.abs(x) + hidden, instruments=z)
    assert model.predict([-2, 2]) == pytest.approx([2, 2], abs=0.4)
    with pytest.warns(ConvergenceWarning, match="no function of the learner's class"):
        model.set_params(bound=0.5, n_iter=100).fit(x, np.abs(x) + hidden, instruments=z)
    assert np.abs(model.predict(x)).max() <= 0.5


@pytest.mark.parametrize("estimator", SINGLE)
def test_noise_controls_do_not_pull_the_fit_off_two_stage_least_squares(estimator):
    X, y, z = noise_controls(np.random.default_rng(0), 2000, 50)
    linear, forest = (
        mean_slope(kind(endogenous=[0], random_state=0).fit(X, y, instruments=z), X)
        for kind in (iv.LinearIV, estimator)
    )
    assert forest == pytest.approx(linear, abs=0.1)  # OLS is 1.8 away


@pytest.mark.parametrize("estimator", SINGLE)
def test_a_curved_control_is_controlled_for(estimator):
    X, y, z = curved_control(np.random.default_rng(0), 3000, 1)
    model = estimator(endogenous=[0], random_state=0).fit(X, y, instruments=z)
    assert mean_slope(model, X) == pytest.approx(1, abs=0.1)  # 2SLS gives 3


def test_an_instrument_that_only_repeats_a_curved_control_is_weak():
    noise, hidden, control = np.random.default_rng(0).normal(size=(3, 3000))
    X = np.column_stack([control**2 + hidden, control])
    with pytest.warns(iv.WeakInstrumentWarning):
        iv.EnsembleIV(endogenous=[0]).fit(X, X[:, 0] + hidden, instruments=control**2 + 0.3 * noise)


@pytest.mark.parametrize("seed", range(5))
def test_a_forest_adds_nothing_to_a_line_that_satisfies_every_moment(seed):
    coin, hidden = np.random.default_rng(seed).normal(size=(2, 2000))
    data = {"X": 3 * (coin > 0) + hidden, "y": 3 * (coin > 0) + 2 * hidden, "instruments": coin > 0}
    forest, line = iv.EnsembleIV(random_state=seed).fit(**data), iv.LinearIV().fit(**data)
    assert forest.predict([-1, 1, 4]) == pytest.approx(line.predict([-1, 1, 4]))
