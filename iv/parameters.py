"""scikit-learn's nested parameters, for frozen function classes."""

from typing import Any, Self

import attrs
from sklearn.base import BaseEstimator

from oracles import FunctionClass


class NestedParameters(BaseEstimator):
    """A parameter that is None stands for the class attribute `default_` and its name."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters. A function class's own are there too, as in `learner__max_depth`."""
        params = super().get_params(deep)
        for name, part in list(params.items()) * deep:
            if _has_parameters(part):
                params |= {f"{name}__{k}": v for k, v in attrs.asdict(part, recurse=False).items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Function classes are frozen, so setting one's parameter replaces it with a copy."""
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


def _has_parameters(part: Any) -> bool:
    return isinstance(part, FunctionClass) and attrs.has(type(part))
