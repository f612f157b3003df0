"""What boosting is known to do, as seeded properties."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from sklearn.datasets import load_iris, make_friedman1, make_hastie_10_2
from sklearn.ensemble import AdaBoostClassifier, GradientBoostingRegressor
from sklearn.tree import DecisionTreeClassifier

from boosting import (
    AdaBoostM1,
    Huber,
    MaxMarginBooster,
    RowLoss,
    StagewiseClassifier,
    StagewiseRegressor,
)
from boosting.leaves import weighted_quantile
from games import BilinearLoss, Weighing, WeightRule, ZeroSumGame
from oracles import Forest, Gini, Simplex
from players import BestResponse, Hedge

seeded = settings(max_examples=15, derandomize=True, deadline=None)
seeds = st.integers(0, 9999)


def noisy_classes(seed, n=80):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    return X, np.where((X**2).sum(axis=1) + rng.normal(size=n) > 2.4, 1.0, -1.0)


def groups(seed):
    rng = np.random.default_rng(seed)
    return rng, np.repeat([0, 1, 2], 21)[:, None]


class HalfLogOdds(WeightRule):
    revises = True

    def revise(self, position, x, y):
        error = y.action @ (y.gradient() < 0)
        return Weighing(np.log((1 - error) / error) / 2)


@seeded
@given(seeds)
def test_adaboost_stagewise_exponential_loss_and_hedge_give_one_committee(seed):
    X, y = noisy_classes(seed)
    stumps = Forest(max_depth=1, criterion=Gini())
    adaboost = AdaBoostM1(n_estimators=20).fit(X, y)
    stagewise = StagewiseClassifier(
        loss="exponential", learner=stumps, n_estimators=20, learning_rate=1, init="zero"
    )
    players = BestResponse(stumps.on(X, bound=1)), Hedge(Simplex(len(y)), rate=1)
    result = ZeroSumGame(BilinearLoss(-np.diag(y)), *players, weights=HalfLogOdds()).play(20)
    expected = pytest.approx(adaboost.decision_function(X + 0.01), abs=1e-8)
    assert stagewise.fit(X, y).decision_function(X + 0.01) == expected
    assert result.total_weight * result.x.predict(X + 0.01) == expected


@seeded
@given(seeds)
def test_training_error_is_at_most_the_product_bound(seed):
    X, y = noisy_classes(seed)
    model = AdaBoostM1(n_estimators=50).fit(X, y)
    bounds = np.cumprod(2 * np.sqrt(model.estimator_errors_ * (1 - model.estimator_errors_)))
    assert np.all([np.mean(labels != y) for labels in model.staged_predict(X)] <= bounds)
    assert np.exp(-model.margins(X, y)).mean() == pytest.approx(bounds[-1])


@pytest.mark.parametrize("learner", [None, DecisionTreeClassifier(max_depth=1, random_state=0)])
@pytest.mark.parametrize(
    "data", [noisy_classes(0), load_iris(return_X_y=True)], ids=["two", "three"]
)
def test_adaboost_equals_scikit_learns_samme(data, learner):
    weights = np.random.default_rng(0).random(len(data[1]))
    ours = AdaBoostM1(n_estimators=15, learning_rate=0.7, learner=learner).fit(*data, weights)
    peer = AdaBoostClassifier(n_estimators=15, learning_rate=0.7, random_state=0).fit(
        *data, weights
    )
    assert 2 * ours.estimator_weights_ == pytest.approx(peer.estimator_weights_)
    assert np.array_equal(ours.predict(data[0]), peer.predict(data[0]))


@seeded
@given(seeds)
@pytest.mark.parametrize("loss", ["exponential", "deviance"])
def test_both_classification_losses_recover_half_the_log_odds(loss, seed):
    rng, X = groups(seed)
    positives = rng.integers(1, 21, 3)
    y = (np.arange(21) < positives[:, None]).ravel()
    model = StagewiseClassifier(loss=loss, learning_rate=0.5).fit(X, y)
    assert model.decision_function(X[::21]) == pytest.approx(
        np.log(positives / (21 - positives)) / 2, abs=1e-4
    )
    assert model.predict_proba(X[::21])[:, 1] == pytest.approx(positives / 21, abs=1e-4)


def test_multinomial_deviance_recovers_the_class_shares():
    rng, X = groups(0)
    y = rng.integers(0, 3, len(X))
    shares = np.eye(3)[y].reshape(3, 21, 3).mean(axis=1)
    assert StagewiseClassifier(learning_rate=0.5).fit(X, y).predict_proba(X[::21]) == pytest.approx(
        shares, abs=1e-4
    )


class Pinball(RowLoss):
    def value(self, y, f):
        return np.maximum(0.8 * (y - f), 0.2 * (f - y))

    def derivatives(self, y, f):
        return np.where(y > f, -0.8, 0.2), 1.0


def huber_centre(values):
    return minimize_scalar(lambda c: Huber(0.5).value(values, c).sum(), tol=1e-12).x


@seeded
@given(seeds)
@pytest.mark.parametrize(
    ("loss", "centre"),
    [
        ("squared", np.mean),
        ("absolute", np.median),
        (Huber(0.5), huber_centre),
    ],
    ids=["mean", "median", "huber"],
)
def test_regression_losses_recover_their_own_centres(loss, centre, seed):
    rng, X = groups(seed)
    y = 3 * X[:, 0] + rng.exponential(size=len(X))
    model = StagewiseRegressor(loss=loss, learning_rate=0.6, n_estimators=40).fit(X, y)
    assert model.predict(X[::21]) == pytest.approx(
        [centre(row) for row in y.reshape(3, 21)], abs=1e-4
    )


@seeded
@given(seeds, st.floats(0.01, 1))
def test_the_weighted_quantile_equals_numpys(seed, share):
    rng = np.random.default_rng(seed)
    values, weights = rng.integers(0, 30, 50) * 1.0, rng.random(50) * (rng.random(50) > 0.2)
    expected = np.quantile(values, share, weights=weights, method="inverted_cdf")
    assert weighted_quantile(values, weights, share) == expected


def test_a_users_own_loss_gets_its_own_leaf_values():
    rng, X = groups(0)
    y = 3 * (X[:, 0] > 0) + rng.exponential(size=len(X))
    model = StagewiseRegressor(loss=Pinball(), n_estimators=1, learning_rate=1, max_depth=1).fit(
        X > 0, y
    )
    expected = [np.quantile(part, 0.8, method="inverted_cdf") for part in (y[:21], y[21:])]
    assert model.predict([[0], [1]]) == pytest.approx(expected)


def test_squared_loss_equals_scikit_learns_gradient_boosting():
    X, y = make_friedman1(200, random_state=0)
    X = X.astype(np.float32)
    expected = GradientBoostingRegressor(n_estimators=30, max_depth=2).fit(X, y)
    model = StagewiseRegressor(n_estimators=30, max_depth=2).fit(X, y)
    assert model.predict(X) == pytest.approx(expected.predict(X))
    assert model.feature_importances_ == pytest.approx(expected.feature_importances_, abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_the_margin_booster_brackets_the_linear_programme(seed):
    X, y = noisy_classes(seed, 30)
    stumps = np.where(X[:, :, None] >= X.T, 1.0, -1.0).reshape(30, -1)
    weights, margin = cp.Variable(stumps.shape[1]), cp.Variable()
    best = cp.Problem(
        cp.Maximize(margin), [cp.multiply(y, stumps @ weights) >= margin, cp.norm1(weights) <= 1]
    ).solve()
    model = MaxMarginBooster().fit(X, y)
    assert model.margin_ == pytest.approx(model.margins(X, y, normalize=True).min())
    assert model.margin_ - 1e-7 <= best <= model.margin_ + model.gap_ + 1e-7
    assert model.gap_ <= 0.01 < best
    assert model.result_.certified
    assert not MaxMarginBooster(max_depth=2, tol=0.05).fit(X, y).result_.certified


def test_robust_losses_survive_gross_outliers():
    X, y = make_friedman1(6000, noise=1, random_state=0)
    spoiled = y[:2000] + 200 * (np.random.default_rng(0).random(2000) < 0.05)
    growth = {}
    for loss in ("squared", "huber", "absolute"):
        model = StagewiseRegressor(loss=loss, n_estimators=200)
        clean, dirty = (
            np.mean((model.fit(X[:2000], t).predict(X[2000:]) - y[2000:]) ** 2)
            for t in (y[:2000], spoiled)
        )
        growth[loss] = dirty / clean
    assert max(growth["huber"], growth["absolute"]) < 1.5, growth
    assert growth["squared"] > 10


def test_deviance_suffers_less_from_flipped_labels():
    damage = {"exponential": 0, "deviance": 0}
    for seed in range(5):
        X, y = make_hastie_10_2(12_000, random_state=seed)
        flipped = np.where(np.random.default_rng(seed).random(2000) < 0.1, -y[:2000], y[:2000])
        for loss in damage:
            model = StagewiseClassifier(loss=loss, n_estimators=400, max_depth=1, learning_rate=0.5)
            clean, dirty = (
                model.fit(X[:2000], t).score(X[2000:], y[2000:]) for t in (y[:2000], flipped)
            )
            damage[loss] += (clean - dirty) / 5
    assert damage["deviance"] < damage["exponential"], damage


def test_nested_spheres_are_within_half_a_point_of_scikit_learn():
    X, y = make_hastie_10_2(12_000, random_state=1)
    stagewise = StagewiseClassifier(
        loss="exponential", n_estimators=400, max_depth=1, learning_rate=1
    )
    for model, peer in ((AdaBoostM1(n_estimators=400), 0.116), (stagewise, 0.061)):
        assert 1 - model.fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) <= peer + 0.005
