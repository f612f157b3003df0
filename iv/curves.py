"""Fitted functions in the user's own units, and the linear fit that they start from."""

from typing import Any

import numpy as np
from attrs import frozen

from games import Result
from iv.dynamics import EXACT_TOL, solve_closed_form
from iv.equation import Reader
from iv.moments import MomentLoss
from iv.problem import Problem
from oracles import Array, Features, Function, Product
from oracles.span import LinearFunction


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


def fit_lines(problem: Problem, least_f: float) -> tuple[list[Line], Result]:
    """Two-stage least squares, along the directions whose first-stage F is at least `least_f`."""
    equations, mean, spread = problem.equations, problem.mean, problem.spread
    maps = [equation.linear_part(least_f) for equation in equations]
    pairs = list(zip(equations, maps, strict=True))
    learner = Product(*(Features().on(e.regressors @ part, e.support) for e, part in pairs))
    critic = Product(*(Features().on(e.instruments, e.weights) for e in equations))
    loss = MomentLoss(problem.moments([mean] * len(equations), spread))
    result = solve_closed_form(loss, learner, critic, EXACT_TOL)
    lines = []
    for part, function in zip(maps, result.x.function.functions, strict=True):
        intercept, slopes = _affine(function)
        lines.append(Line(mean + spread * intercept, spread * part @ slopes))
    return lines, result


def _affine(function: LinearFunction) -> tuple[float, Array]:
    features: Any = function.features
    combined = features.rotation @ function.coefficients
    return float(combined[0] - features.mean @ combined[1:]), np.asarray(combined[1:])
