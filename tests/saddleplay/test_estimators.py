"""What the estimators of `iv` and `boosting` share, under whatever settings a user has made."""

import _thread
import gc
import threading

import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from boosting import AdaBoostM1, StagewiseRegressor
from iv import EnsembleIV, MinimaxIV
from oracles import Forest, Leaves, PairingError

X = np.random.default_rng(0).normal(size=(2000, 2))
Y = 1.0 * (np.abs(X[:, 0]) + X[:, 1] > 1)


@pytest.fixture
def no_collections():
    """Python drops an interrupt that lands in a finaliser, or in a hook of the collector."""
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("no_collections")
@pytest.mark.parametrize(
    ("model", "endless"),
    [
        (EnsembleIV(endogenous=[]), {"n_iter": 100_000, "tol": 0}),
        (StagewiseRegressor(), {"n_estimators": 200_000}),
    ],
)
def test_an_interrupt_leaves_the_earlier_fit_or_none(model, endless):
    fitted, fresh = clone(model).fit(X, Y), clone(model)
    before = fitted.predict(X)
    for each in fitted, fresh:
        threading.Timer(0.3, _thread.interrupt_main).start()
        with pytest.raises(KeyboardInterrupt):
            each.set_params(**endless).fit(X[:, :1], -Y)
    assert np.array_equal(fitted.predict(X), before)
    assert not [name for name in vars(fresh) if name.endswith("_")]
    with pytest.raises(NotFittedError):
        fresh.predict(X)


@pytest.mark.parametrize(
    "model",
    [
        AdaBoostM1(learner=make_pipeline(StandardScaler(), LogisticRegression()), n_estimators=3),
        MinimaxIV(endogenous=[], learner=Leaves()),
    ],
)
def test_scikit_learns_global_settings_change_nothing(model):
    with sklearn.config_context(enable_metadata_routing=True, transform_output="pandas"):
        configured = clone(model).fit(X, Y).predict(X)
    assert np.array_equal(configured, clone(model).fit(X, Y).predict(X))


def test_a_boosters_forest_has_parameters():
    model = StagewiseRegressor(learner=Forest(max_depth=3)).set_params(learner__max_depth=1)
    assert len(model.fit(X, Y).regions(0)) == 2


@pytest.mark.parametrize("kind", [StagewiseRegressor, EnsembleIV])
@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"learner": Ridge}, PairingError, "is the class Ridge"),
        ({"learner": StandardScaler()}, PairingError, "is a StandardScaler"),
        ({"n_jobs": 0}, ValueError, "n_jobs must be"),
        ({"n_jobs": 1.5}, ValueError, "n_jobs must be"),
    ],
)
def test_a_bad_part_is_named(kind, options, error, cause):
    with pytest.raises(error, match=cause):
        kind(**options).fit(X, Y)
