"""Where a nonlinear fit begins: at constants that give the residuals a mean of zero."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import brentq

from iv.model.linearization import Point, Tangent, start
from iv.model.nonlinear import comparisons_in, evaluate
from iv.model.nonlinear_limits import require_slopes
from iv.model.problem import EncodedCondition, Problem
from iv.model.smoothing import Opening

_DISTANCES = 4.0 ** np.arange(-1, 170)  # up to the largest outcome that a table may hold


def compares(condition: EncodedCondition) -> bool:
    """Whether its residual has a comparison."""
    return any(comparisons_in(condition.nonlinear))


def opening(problem: Problem, point: Point) -> Tangent:
    """The tangent whose comparisons are nearly lines."""
    return Tangent.of(problem, point, [Opening(each.weights) for each in problem.conditions])


def started(problem: Problem) -> Problem:
    """With the tangent at its leveled start, from which the first stage learns."""
    point = leveled(problem, start(problem))
    problem = opening(problem, point).within(problem)
    require_slopes(problem, point)
    return problem


def leveled(problem: Problem, point: Point) -> Point:
    """With a constant added to one unknown of each condition that has a comparison, or that alone
    defines a function. A search for a root needs no slope, so it works from any distance."""
    for each in problem.conditions:
        defines = (
            problem.is_chain and problem.domains[each.calls[-1].function].unknown.start is None
        )
        if compares(each) or defines:
            point = _leveled(each, point, _intercept(problem, each, point))
    return point


def _intercept(problem: Problem, condition: EncodedCondition, point: Point) -> Any:
    """The last function, or else the parameter whose slope is most alike on all rows."""
    unknowns = [problem.domains[call.function].unknown for call in condition.calls]
    if not unknowns[-1].is_parameter:
        return unknowns[-1]
    weights, evenness = condition.weights, {}
    for at, slope in evaluate(condition.nonlinear, point.values, Opening(weights))[1].items():
        evenness[at.name] = np.sum(weights * slope) ** 2 / (np.sum(weights * slope**2) or 1.0)
    return max(unknowns, key=lambda unknown: evenness[unknown.name])


def _leveled(condition: EncodedCondition, point: Point, unknown: Any) -> Point:
    used, name = condition.weights > 0, unknown.name

    def shifted(shift: float) -> Point:
        values = {at: own + shift if at.name == name else own for at, own in point.values.items()}
        return Point(values, point.held | {name: point.held[name] + shift * unknown.is_parameter})

    def mean(shift: float) -> float:
        residual = np.where(used, evaluate(condition.nonlinear, shifted(shift).values)[0], 0.0)
        return float(condition.weights @ residual) if np.all(np.abs(residual) < 1e120) else np.nan

    return shifted(_nearest_root(mean))


def _nearest_root(function: Callable[[float], float]) -> float:
    """Zero if there is none."""
    inner, first = {1: 0.0, -1: 0.0}, function(0.0)
    for distance in _DISTANCES if first else ():
        for side, known in list(inner.items()):
            if np.isnan(value := function(side * distance)):
                del inner[side]
            elif value * np.sign(first) <= 0:
                return float(brentq(function, known, side * distance, xtol=1e-300, disp=False))
            else:
                inner[side] = side * distance
    return 0.0
