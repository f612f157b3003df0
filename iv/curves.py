"""Fitted functions in the user's own units."""

from typing import Any

from attrs import frozen

from iv.enrichment import Powers
from iv.equation import Reader
from oracles import Array, Function


@frozen(eq=False)
class Line:
    """regressors ↦ intercept + [regressors, powers(regressors)] @ slopes."""

    intercept: float
    slopes: Array
    powers: Powers | None = None

    def __call__(self, regressors: Array) -> Array:
        width = regressors.shape[1]
        curved = 0.0 if self.powers is None else self.powers(regressors) @ self.slopes[width:]
        return self.intercept + regressors @ self.slopes[:width] + curved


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
