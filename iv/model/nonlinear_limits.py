"""What a linear model allows, but would give a nonlinear one a wrong answer."""

from __future__ import annotations

from itertools import compress

import numpy as np
from scipy.optimize import linprog

from iv.model.fixed_effects import FixedEffects
from iv.model.linearization import Point, Tangent
from iv.model.nonlinear import Place, degree_in, evaluate
from iv.model.problem import EncodedCondition, Problem
from oracles import Array

_FAR = 100.0  # on the scale of a log or a logit
_FAINT, _FLAT = 1e-11, 1e-7  # a weight that moves no fit, and the trace that it leaves
_LEVELS_PER_ROW = 4
"""With N levels of T rows, their constants' errors bias a nonlinear fit by a multiple of √(N/T)
standard errors. So N may be at most this many times T."""


def require_supported(problem: Problem) -> None:
    """Refuse a functional, and a factor of many small levels inside a nonlinear residual."""
    if any(each.probes for each in problem.conditions):
        raise TypeError("A functional needs linear conditions, with no Parameter.")
    for domain in problem.domains:
        schema, rows = domain.encoder.schema, np.count_nonzero(np.any(domain.supports, axis=0))
        if all(degree_in(each.nonlinear, domain.unknown.name) < 2 for each in problem.conditions):
            continue
        for position, levels in enumerate(schema.levels):
            if (count := len(levels or ())) ** 2 > _LEVELS_PER_ROW * rows:
                raise ValueError(
                    f"{schema.name(position)} has {count:,} levels on {rows:,} rows. In a nonlinear"
                    " model, fixed effects on so few rows each bias every other effect (the"
                    " incidental parameter problem), so the limit is"
                    f" {int((_LEVELS_PER_ROW * rows) ** 0.5)} levels. Merge levels, or use each"
                    " level's means of the controls and the instruments as controls."
                )


def require_slopes(problem: Problem, point: Point) -> None:
    """For the tangent at the start, which is `point`. Refuse a group of rows whose best function is
    infinite, and fixed effects that move it both ways."""
    for each in problem.conditions:
        if (equation := each.stated) is None:
            continue
        slope = np.broadcast_to(each.calls[-1].coefficient, len(each.weights))
        used, schema = each.weights > 0, equation.encoder.schema
        if equation.fixed_effects and slope.min() < 0 < slope.max():
            raise ValueError(
                f"{schema.name(schema.absorbed[0])} cannot be absorbed, since the residual rises"
                " with its function on some rows and falls on others. Pass a plain `given`."
            )
        lost = [slope == 0, *(_vanishes(each, point, shift) for shift in (-_FAR, _FAR))]
        if not np.any(lost, axis=0)[used].any():
            continue
        factors = zip(schema.absorbed, equation.fixed_effects.levels.T, strict=True)
        counts = {
            f"some level of {schema.name(position)}": max(
                _whole_levels(codes[used], own[used]) for own in lost
            )
            for position, codes in factors
        }
        for own in lost:
            count, columns = _separated(
                equation.regressors[used], equation.fixed_effects.levels[used], own[used]
            )
            counts[
                "a group told apart by " + ", ".join(compress(equation.encoder.names, columns))
            ] = count
        for name, count in counts.items():
            if count:
                raise ValueError(
                    f"The {count:,} rows of {name} have no finite fit, as when every count is zero."
                    " Drop those rows, or merge the level."
                )


def require_consistent(tangent: Tangent) -> None:
    """Refuse restrictions whose tangents no parameters satisfy together."""
    places = [Place(d.unknown.name, 0) for d in tangent.linear.domains if d.unknown.is_parameter]
    units = np.array([tangent.units[at.name] for at in places])
    values = np.array([tangent.point.values[at] for at in places]) / units
    firm = np.flatnonzero(tangent.restrictions).tolist()
    slopes = np.array([[tangent.slopes[m].get(at, 0.0) for at in places] for m in firm]) * units
    misses = np.array(
        [tangent.residuals[m][tangent.linear.conditions[m].weights.argmax()] for m in firm]
    )
    lengths = np.linalg.norm(slopes, axis=1).clip(min=1e-300)
    slopes, misses = slopes / lengths[:, None], misses / lengths
    left = misses - slopes @ np.linalg.lstsq(slopes, misses)[0]
    if np.abs(left).max() > 1e-4 * np.max(np.abs(misses) + np.abs(slopes) @ np.abs(values)):
        raise ValueError("The restrictions contradict each other, or need another start=.")


def _separated(X: Array, levels: Array, lost: Array) -> tuple[int, Array]:
    """How many `lost` rows some line, with fixed effects on these `levels`, sends off one way while
    it is zero on all the others (Santos Silva and Tenreyro's test), and the mask of the columns
    that it reads."""
    nothing = 0, np.zeros(X.shape[1], bool)
    if lost.all() or not lost.any():
        return nothing
    weights = np.where(lost, _FAINT, 1.0)
    X = (X - X[~lost].mean(axis=0)) / np.where(np.ptp(X, axis=0), np.ptp(X, axis=0), 1.0)
    X = FixedEffects(levels, weights / weights.sum()).remove(X)
    _, singular, axes = np.linalg.svd(np.linalg.qr(X[~lost], mode="r"))
    lines = axes[np.count_nonzero(singular > _FLAT) :].T
    if not lines.size:
        return nothing
    values = np.unique((X[lost] @ lines).round(6), axis=0)
    limits = np.repeat([0.0, 1.0], len(values))
    best = linprog(-values.sum(axis=0), np.vstack([-values, values]), limits, bounds=(None, None))
    line = lines @ best.x
    count = int(np.count_nonzero(X[lost] @ line > 1e-4))
    return (count, np.abs(line) > 1e-4) if count else nothing


def _vanishes(condition: EncodedCondition, point: Point, shift: float) -> Array:
    """The mask of the rows whose residual goes to zero as the functions run off one way."""
    far = {at: own + shift for at, own in point.values.items()}
    before, after = (np.abs(evaluate(condition.nonlinear, own)[0]) for own in (point.values, far))
    return np.broadcast_to(after < 1e-30 * before, len(condition.weights))


def _whole_levels(codes: Array, lost: Array) -> int:
    return int(np.sum(np.bincount(codes, ~lost)[codes] == 0))
