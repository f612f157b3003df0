"""The estimators among scikit-learn's tools, and as well-behaved objects."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.inspection import PartialDependenceDisplay
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import iv
from benchmarks.designs import nested, single
from oracles import Features, Splines

z, hidden, age = np.random.default_rng(0).normal(size=(3, 3000))
X = pd.DataFrame({"price": z + hidden, "age": age})
Y = np.abs(X.price) + age + 2 * hidden
EXEMPT = {
    "check_fit1d": "a vector is accepted as one column",
    "check_supervised_y_2d": "a column is accepted as y, with no warning",
    "check_sample_weight_equivalence_on_dense_data": "it fits 30 controls on 9 rows",
}


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


class OwnBridge:
    """The checks pass only X and y, so X stands for the bridge too."""

    def declare(self, X, y):
        return super().declare(X, y, bridge=X)


class NestedSieves(OwnBridge, iv.NestedMinimaxIV):
    pass


class NestedForests(OwnBridge, iv.Ensemble2IV):
    pass


SINGLE = [iv.LinearIV, iv.MinimaxIV, iv.EnsembleIV, iv.EnsembleIVStar, iv.EnsembleIVL2]


@parametrize_with_checks(
    [kind(endogenous=[]) for kind in [*SINGLE, iv.QuantileIV, iv.PoissonIV]]
    + [kind(endogenous=[], bridge_endogenous=[]) for kind in (NestedSieves, NestedForests)],
    expected_failed_checks=lambda _: EXEMPT,
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.usefixtures("routing")
def test_cross_validation_prefers_the_causal_fit_where_r2_does_not():
    class Confounded(iv.MinimaxIV):
        def fit(self, X, y, instruments):
            return super().fit(X, y, instruments=X.price + 1e-3 * instruments)

    causal, confounded = (
        iv.MinimaxIV(endogenous="price"),
        Confounded(endogenous="price", learner=Features()),
    )
    scores = [
        cross_val_score(m, X, Y, params={"instruments": z}).mean() for m in (causal, confounded)
    ]
    assert scores[1] < -0.2 < -0.03 < scores[0]
    errors = [
        np.mean((m.fit(X, Y, instruments=z).predict(X) - Y) ** 2) for m in (causal, confounded)
    ]
    assert errors[1] < errors[0]


@pytest.mark.usefixtures("routing")
def test_a_search_over_a_class_parameter_inside_a_pipeline():
    model = iv.MinimaxIV(endogenous="price", learner=Splines(penalty=1.0))
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), model)
    search = GridSearchCV(pipeline, {"minimaxiv__learner__penalty": [100.0, 0.001]}, cv=3)
    assert search.fit(X, Y, instruments=z).best_params_ == {"minimaxiv__learner__penalty": 0.001}
    assert model.learner.penalty == 1


def test_the_default_forest_has_parameters_too():
    model = iv.EnsembleIV().set_params(learner__max_depth=2)
    assert model.get_params()["learner__max_depth"] == 2
    with pytest.raises(ValueError, match="Invalid parameter 'depth'"):
        model.set_params(learner__depth=2)


@pytest.mark.usefixtures("routing")
def test_nested_data_is_routed():
    data = nested("linear", 0, 900, 1).arguments
    scores = cross_val_score(iv.NestedMinimaxIV(), data.pop("X"), data.pop("y"), params=data, cv=3)
    assert np.abs(scores).max() < 0.05


def test_a_score_without_instruments_says_how_to_route_them():
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        iv.LinearIV(endogenous="price").fit(X, Y, instruments=z).score(X, Y)


@pytest.mark.parametrize("estimator", [iv.MinimaxIV, iv.EnsembleIV])
def test_partial_dependence(estimator):
    model = estimator(endogenous="price", random_state=0).fit(X, Y, instruments=z)
    (result,) = PartialDependenceDisplay.from_estimator(
        model, X[:300], ["price"], grid_resolution=5
    ).pd_results
    assert result.average[0] == pytest.approx(np.abs(result.grid_values[0]), abs=0.7)


def test_extrapolation_is_flagged():
    close = pd.DataFrame({"price": X.price, "list_price": X.price + 0.1 * age})
    model = iv.LinearIV(endogenous=[]).fit(close, Y)
    new = pd.DataFrame({"price": [1, 20, 2], "list_price": [1, 20, -2]})
    assert model.outside_support(new).tolist() == [False, True, True]
    assert not model.outside_support(close).any()


@pytest.mark.parametrize("estimator", [iv.LinearIV, iv.MinimaxIV, iv.EnsembleIV, iv.EnsembleIVL2])
def test_a_fitted_model_keeps_nothing_for_each_row(estimator):
    rows = 200_000
    assert len(pickle.dumps(estimator().fit(**single("1z", "sin", 0, rows).arguments))) < 2 * rows


@pytest.mark.parametrize("estimator", [iv.MinimaxIV, iv.EnsembleIV])
def test_threads_do_not_change_the_fit(estimator, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    design = single("5x", "sin", 0, 70_000, 1 if estimator is iv.MinimaxIV else 2)
    one, two = (estimator(n_jobs=jobs, random_state=0).fit(**design.arguments) for jobs in (1, 2))
    assert np.array_equal(one.predict(design.arguments["X"]), two.predict(design.arguments["X"]))
