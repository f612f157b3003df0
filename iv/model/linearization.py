"""The linear problem that is tangent to a nonlinear one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, frozen

from iv.model.nonlinear import Place, Slopes, evaluate
from iv.model.problem import Call, EncodedCondition, Problem
from iv.model.smoothing import Opening, Smoothing
from oracles import Array

_LARGEST = 1e110  # a little above what a table may hold, so that a square is still finite
FIRMNESS = 1e3
"""How many times harder a restriction pulls on the parameters than the data do. It then holds to a
millionth, and leaves the game ten digits."""
_STARTS = (0.0, 1.0, 0.5)  # for exp(g); for log(g) or a product; for logit(g)


class Point(NamedTuple):
    """The unknowns' `values` at each place, as a number or on each row.

    `held` is the part of each unknown that a linear game does not fit again, but adds to: the whole
    of a parameter, and a function's fixed effects.
    """

    values: dict[Place, Any]
    held: dict[str, Any]

    def toward(self, other: Point, share: float) -> Point:
        """This share of the way to another."""

        def between(own: dict[Any, Any], theirs: dict[Any, Any]) -> dict[Any, Any]:
            return {key: own[key] + share * (theirs[key] - own[key]) for key in own}

        return Point(between(self.values, other.values), between(self.held, other.held))


def start(problem: Problem) -> Point:
    """Each unknown's own `start`. The others take the first constant at which every residual is
    finite, and depends on each of them."""
    unknowns = [domain.unknown for domain in problem.domains]
    usable = []
    for guess in _STARTS:
        levels = {u.name: np.float64(guess if u.start is None else u.start) for u in unknowns}
        point = Point(
            {
                Place(domain.unknown.name, slot): levels[domain.unknown.name]
                for domain in problem.domains
                for slot in range(len(domain.points))
            },
            {u.name: levels[u.name] * u.is_parameter for u in unknowns},
        )
        smoothings = [Opening(each.weights) for each in problem.conditions]
        if (found := residuals_at(problem, point, smoothings)) is not None:
            usable.append(point)
            moved = {at.name for _, slopes in found for at, own in slopes.items() if np.any(own)}
            if moved == set(levels):
                return point
    if not usable:
        raise ValueError(
            "A residual or its slope is not finite at the start. Check the data for a log, a root"
            f" or a power of a number that is not positive, or give {', '.join(levels)} a start=."
        )
    return usable[0]


def residuals_at(
    problem: Problem, point: Point, smoothings: Sequence[Smoothing]
) -> list[tuple[Array, Slopes]] | None:
    """Each condition's residual and slopes, which are zero on rows of no weight. None if any is not
    finite, or has a square that is not."""
    found = []
    if not all(np.all(np.abs(own) < _LARGEST) for own in point.values.values()):
        return None
    for each, smoothing in zip(problem.conditions, smoothings, strict=True):
        value, slopes = evaluate(each.nonlinear, point.values, smoothing)
        used = each.weights > 0
        slopes = {
            at: np.where(used, s, 0.0) if np.ndim(s) else float(s) for at, s in slopes.items()
        }
        found.append((np.where(used, value, 0.0), slopes))
        if not all(np.all(np.abs(own) < _LARGEST) for own in [found[-1][0], *slopes.values()]):
            return None
    return found


@frozen(eq=False)
class Tangent:
    """A problem's `residuals` and their `slopes` at a `point`, and the `linear` problem there.

    That has each residual over its entry in `divisors`, which puts it in the units of its last
    function, as y − g is. Its unknowns are the originals less what the point holds, over `units`.
    """

    point: Point
    smoothings: Sequence[Smoothing]
    residuals: Sequence[Array]
    slopes: Sequence[Slopes]
    divisors: Sequence[float]
    units: dict[str, float]
    linear: Problem

    @staticmethod
    def of(
        problem: Problem,
        point: Point,
        smoothings: Sequence[Smoothing],
        divisors: Sequence[float] | None = None,
    ) -> Tangent:
        """At a point where the residuals are finite."""
        residuals, slopes = zip(*residuals_at(problem, point, smoothings) or (), strict=True)
        parts = list(zip(problem.conditions, residuals, slopes, strict=True))
        restrictions = [_is_restriction(problem, *each) for each in parts]
        if divisors is None:
            divisors = [
                np.inf if firm else _divisor(problem, *each)
                for firm, each in zip(restrictions, parts, strict=True)
            ]
            sizes = _sizes(problem, slopes, divisors)
            for m in np.flatnonzero(restrictions):
                pulls = [s / sizes[at.name] for at, s in slopes[m].items() if sizes[at.name]]
                divisors[m] = (
                    float(np.linalg.norm(pulls) or np.linalg.norm([*slopes[m].values()]) or 1.0)
                    / FIRMNESS
                )
        sizes, unknowns = _sizes(problem, slopes, divisors), (d.unknown for d in problem.domains)
        units = {u.name: 1 / ((u.is_parameter and sizes[u.name]) or 1.0) for u in unknowns}
        conditions = [
            evolve(
                _linear(problem, point, units, each, residual / divisor, own, divisor),
                is_restriction=firm,
            )
            for (each, residual, own), divisor, firm in zip(
                parts, divisors, restrictions, strict=True
            )
        ]
        linear = evolve(problem, conditions=tuple(conditions))
        return Tangent(point, smoothings, residuals, slopes, divisors, units, linear)

    @property
    def restrictions(self) -> list[bool]:
        """The mask of the conditions that are restrictions."""
        return [each.is_restriction for each in self.linear.conditions]

    def within(self, problem: Problem) -> Problem:
        """The nonlinear problem, with this tangent as its outcomes and calls."""
        pairs = zip(self.linear.conditions, problem.conditions, strict=True)
        return evolve(problem, conditions=tuple(evolve(a, nonlinear=b.nonlinear) for a, b in pairs))

    def changes(self, other: Point) -> list[Array]:
        """What the slopes say that going to another point adds to each residual."""
        moves = {at: other.values[at] - own for at, own in self.point.values.items()}
        return [
            sum((slope * moves[at] for at, slope in own.items()), np.zeros(len(self.linear)))
            for own in self.slopes
        ]


def _place(problem: Problem, call: Call) -> Place:
    return Place(problem.domains[call.function].unknown.name, call.slot)


def _is_restriction(
    problem: Problem, condition: EncodedCondition, residual: Array, slopes: Slopes
) -> bool:
    is_parametric = problem.domains[condition.calls[-1].function].unknown.is_parameter
    constant = not (any(map(np.ndim, slopes.values())) or np.ptp(residual[condition.weights > 0]))
    return is_parametric and constant


def _sizes(
    problem: Problem, slopes: Sequence[Slopes], divisors: Sequence[float]
) -> dict[str, float]:
    """The root mean square of each unknown's slope at its first argument, over the conditions."""
    squares = dict.fromkeys(problem.names, 0.0)
    for each, own, divisor in zip(problem.conditions, slopes, divisors, strict=True):
        for name in squares:
            squares[name] += float(
                np.sum(each.weights * (own.get(Place(name, 0), 0.0) / divisor) ** 2)
            )
    return {name: square**0.5 for name, square in squares.items()}


def _divisor(
    problem: Problem, condition: EncodedCondition, residual: Array, slopes: Slopes
) -> float:
    """The mean size of the last function's slope. With only parameters, the residual's own size."""
    last, weights = condition.calls[-1], condition.weights
    if problem.domains[last.function].unknown.is_parameter:
        return float(np.sqrt(weights @ residual**2)) or 1.0
    return float(np.sum(weights * np.abs(slopes[_place(problem, last)]))) or 1.0


def _linear(
    problem: Problem,
    point: Point,
    units: dict[str, float],
    condition: EncodedCondition,
    residual: Array,
    slopes: Slopes,
    divisor: float,
) -> EncodedCondition:
    calls, outcome, working = [], residual, residual
    for call in condition.calls:
        at = _place(problem, call)
        slope, fitted = slopes[at] / divisor, point.values[at] - point.held[at.name]
        calls.append(call._replace(coefficient=slope * units[at.name]))
        outcome = outcome - slope * fitted
        # A slope's noise would hide what the controls do to the outcome, so they see its mean.
        working = working - np.sum(condition.weights * slope) * fitted
    return evolve(
        condition,
        outcome=outcome,
        calls=tuple(calls),
        equation=condition.equation and evolve(condition.equation, outcome=working),
        nonlinear=None,
    )
