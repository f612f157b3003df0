"""Fitted functions in the user's own units."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from iv.inputs.reader import Reader
from oracles import Array, Function
from saddleplay.slices import chunks


class Choice(NamedTuple):
    """A term that the data chose for a function, and its effective degrees of freedom."""

    function: str
    kind: str
    columns: tuple[str, ...]
    degrees_of_freedom: float


@frozen(eq=False)
class Line:
    """regressors ↦ intercept + [regressors, curves(regressors)] @ slopes."""

    intercept: float
    slopes: Array | None = None
    curves: Callable[[Array], Array] | None = None

    def __call__(self, regressors: Array) -> Array:
        if self.slopes is None:
            return np.full(len(regressors), self.intercept)
        width = regressors.shape[1]
        values = regressors @ self.slopes[:width] + self.intercept
        if self.curves is not None and len(self.slopes) > width:
            for rows in chunks(len(values)):
                values[rows] += self.curves(regressors[rows]) @ self.slopes[width:]
        return values


@frozen(eq=False)
class Curve(Function):
    """line + scale·departure. `predict` takes encoded rows, and a call takes the user's."""

    name: str
    reader: Reader
    line: Line
    scale: float
    departure: Function

    def predict(self, X: Array) -> Array:
        return self.line(X) + self.scale * self.departure.predict(X)

    def __call__(self, X: Any) -> Array:
        return self.predict(self.reader(X))
