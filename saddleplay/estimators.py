"""What the estimators of `iv` and `boosting` share of scikit-learn's contract."""

from typing import Any, Self

import attrs
import numpy as np
from sklearn.base import BaseEstimator

from saddleplay.tables.table import Table


class GameEstimator(BaseEstimator):
    """An estimator whose parameters may be frozen parts, such as function classes.

    Such a parameter that is None stands for any class attribute `default_` and its name.
    """

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters. A part's own are there too, as in `learner__max_depth`."""
        params = super().get_params(deep)
        for name, part in list(params.items()) * deep:
            if _has_parameters(part):
                params |= {f"{name}__{k}": v for k, v in attrs.asdict(part, recurse=False).items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Parts are frozen, so setting one's parameter replaces it with a copy."""
        for key in sorted(params, key=lambda key: "__" in key):
            name, _, inner = key.partition("__")
            part: Any = getattr(self, name, None)
            part = getattr(self, f"default_{name}", None) if part is None else part
            if inner and _has_parameters(part):
                if inner not in attrs.fields_dict(type(part)):
                    raise ValueError(f"Invalid parameter {inner!r} for {type(part).__name__}.")
                super().set_params(**{name: attrs.evolve(part, **{inner: params[key]})})
            else:
                super().set_params(**{key: params[key]})
        return self

    def _required(self, y: Any) -> Any:
        """The target, for an estimator that cannot do without one."""
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        return y

    def _store(self, X: Table, fitted: dict[str, Any]) -> Self:
        """Replace the last fit in one assignment, so that an error or an interrupt before it leaves
        that fit whole."""
        fitted = fitted | {"n_features_in_": len(X.columns)}
        if X.names is not None and all(isinstance(name, str) for name in X.names):
            fitted["feature_names_in_"] = np.array(X.names, dtype=object)
        # An earlier fit may have had attributes that this one lacks.
        self.__dict__ = {k: v for k, v in vars(self).items() if not k.endswith("_")} | fitted
        return self


def _has_parameters(part: Any) -> bool:
    return attrs.has(type(part))
