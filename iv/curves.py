"""Fitted functions in the user's own units."""

from typing import Any

from attrs import frozen

from iv.equation import Reader
from oracles import Array, Function


@frozen(eq=False)
class Line:
    """regressors ↦ intercept + regressors @ slopes."""

    intercept: float
    slopes: Array

    def __call__(self, regressors: Array) -> Array:
        return self.intercept + regressors @ self.slopes


@frozen(eq=False)
class Curve:
    """X ↦ line(X) + scale·departure(X), for X as the user holds it."""

    reader: Reader
    line: Line
    scale: float
    departure: Function

    def __call__(self, X: Any) -> Array:
        regressors = self.reader(X)
        return self.line(regressors) + self.scale * self.departure.predict(regressors)
