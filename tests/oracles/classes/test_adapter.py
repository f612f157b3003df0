import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from oracles import Estimator, Features, Linear, PairingError, Quadratic

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 2))
WEIGHTS = rng.random(300) * (rng.random(300) > 0.2)


@pytest.mark.parametrize(
    "model", [LinearRegression(), make_pipeline(StandardScaler(), LinearRegression())]
)
def test_a_regressor_minimises_a_weighted_quadratic(model):
    objective = Quadratic.around(X[:, 0] ** 3, WEIGHTS)
    exact = Features().on(X).minimize(objective).values
    assert Estimator(model).on(X).minimize(objective).values == pytest.approx(exact)


def test_lightgbm_serves_both_objectives():
    fit = (
        Estimator(LGBMRegressor(verbose=-1, n_jobs=1))
        .on(X)
        .minimize(Quadratic.around(X[:, 0], WEIGHTS))
    )
    assert np.mean((fit.values - X[:, 0]) ** 2) < 0.1
    signs = (
        Estimator(LGBMClassifier(verbose=-1, n_jobs=1)).on(X, bound=2).minimize(Linear(-X[:, 0]))
    )
    assert np.mean(signs.values == 2 * np.sign(X[:, 0])) > 0.97


@pytest.mark.parametrize(("slope", "expected"), [(0.0, 0.0), (1.0, -3.0), (-1.0, 3.0)])
def test_labels_of_one_sign_or_none_are_a_normal_round(slope, expected):
    action = Estimator(LogisticRegression()).on(X, bound=3).minimize(Linear(slope * WEIGHTS))
    assert action.predict(X[:4]) == pytest.approx([expected] * 4)


@pytest.mark.parametrize(
    ("model", "objective", "cause"),
    [
        (LinearRegression(), Linear(X[:, 0]), "needs a classifier, but LinearRegression"),
        (LogisticRegression(), Quadratic.around(X[:, 0]), "needs a regressor"),
        (KNeighborsRegressor(), Quadratic.around(X[:, 0], WEIGHTS), "takes no sample_weight"),
        (LinearRegression(), Quadratic(WEIGHTS, X[:, 0]), "no curvature"),
    ],
)
def test_impossible_pairings_name_the_cause(model, objective, cause):
    with pytest.raises(PairingError, match=cause):
        Estimator(model).on(X, bound=1).minimize(objective)
