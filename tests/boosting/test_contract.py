import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from boosting import (
    AdaBoostM1,
    ConstrainedClassifier,
    FalsePositiveRate,
    MaxMarginBooster,
    StagewiseClassifier,
    StagewiseRegressor,
    WorstCaseClassifier,
    WorstCaseRegressor,
)


@parametrize_with_checks(
    [
        AdaBoostM1(),
        StagewiseRegressor(),
        StagewiseRegressor(loss="huber", n_estimators=40),
        StagewiseRegressor(loss="absolute", n_estimators=40),
        StagewiseClassifier(),
        MaxMarginBooster(tol=0.1),
        WorstCaseRegressor(),
        WorstCaseClassifier(),
        ConstrainedClassifier(constraint=FalsePositiveRate(0.2), n_estimators=90),
    ]
)
@pytest.mark.filterwarnings("ignore:This committee does not separate", "ignore:Against so large")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "model",
    [
        AdaBoostM1(),
        StagewiseRegressor(),
        StagewiseClassifier(),
        MaxMarginBooster(tol=0.3),
        WorstCaseRegressor(),
        WorstCaseClassifier(),
        ConstrainedClassifier(constraint=FalsePositiveRate(0.2)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_category_that_a_fold_lacks_is_missing(model):
    x = np.random.default_rng(0).normal(size=300)
    X, y = (
        pd.DataFrame({"x": x, "kind": pd.Categorical(["rare"] + ["a", "b", "c"] * 99 + ["a"] * 2)}),
        1 * (x > 0),
    )
    assert cross_val_score(model, X, y, cv=3, error_score="raise").min() > 0.8
    model.fit(X[1:], y[1:])
    missing = model.predict(X[:1].assign(kind=pd.Categorical([None], ["a"])))
    assert model.predict(X[:1]) == missing
    with pytest.warns(UserWarning, match="'typo', which the fit never saw"):
        assert model.predict(X[:1].assign(kind="typo")) == missing
