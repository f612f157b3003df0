"""What every IV estimator owes to scikit-learn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from attrs import evolve
from sklearn.base import BaseEstimator
from sklearn.utils import RegressorTags, Tags
from sklearn.utils.validation import check_is_fitted

from games import Result
from iv.curves import Curve
from oracles import Array


@dataclass(kw_only=True, eq=False, repr=False)
class IVEstimator(BaseEstimator):
    """Holds the fitted curves and predicts with the last. It has no R² `score`, on purpose: that
    would reward the confounded fit."""

    endogenous: Any = None
    random_state: Any = None

    def predict(self, X: Any) -> Array:
        """The structural function at rows X, which has the columns of the fit. Shape (n,)."""
        check_is_fitted(self)
        return self.curves_[-1](X)

    def _store(self, curves: list[Curve], result: Result) -> None:
        schema = curves[-1].reader.schema
        self.curves_, self.result_ = curves, evolve(result, run=None)
        self.n_features_in_ = len(schema.levels)
        self.__dict__.pop("feature_names_in_", None)
        if schema.names is not None and all(isinstance(name, str) for name in schema.names):
            self.feature_names_in_ = np.array(schema.names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        tags.target_tags.required = True
        return tags
