"""What a linear model allows, but would give a nonlinear one a wrong answer."""

from __future__ import annotations

from itertools import compress

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import linprog

from iv.model.linearization import FIRMNESS, Point, Tangent
from iv.model.nonlinear import degree_in, evaluate
from iv.model.problem import EncodedCondition, Problem
from oracles import Array

_FAR = 100.0  # on the scale of a log or a logit
_STRAIN = 1e-3  # of the residuals' size, where the data alone leave a millionth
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
            count, columns = _separated(equation.regressors[used], own[used])
            counts[
                "a group told apart by " + ", ".join(compress(equation.encoder.names, columns))
            ] = count
        for name, count in counts.items():
            if count:
                raise ValueError(
                    f"The {count:,} rows of {name} have no finite fit, as when every count is zero."
                    " Drop those rows, or merge the level."
                )


def require_restrictions(tangent: Tangent) -> None:
    """At a solution. The data alone cannot hold a restriction this far from zero."""
    for firm, residual, divisor in zip(
        tangent.restrictions, tangent.residuals, tangent.divisors, strict=True
    ):
        if firm and np.abs(residual).max() / divisor > _STRAIN * FIRMNESS * tangent.linear.spread():
            raise ValueError(
                f"A restriction misses zero by {np.abs(residual).max():.3g} at the fit. The"
                " restrictions contradict each other, or need another start=."
            )


def _separated(X: Array, lost: Array) -> tuple[int, Array]:
    """How many `lost` rows some line sends off one way while it is zero on all the others (Santos
    Silva and Tenreyro's test), and the mask of the columns that it reads."""
    nothing = 0, np.zeros(X.shape[1], bool)
    if lost.all() or not lost.any():
        return nothing
    X = (X - X[~lost].mean(axis=0)) / np.where(np.ptp(X, axis=0), np.ptp(X, axis=0), 1.0)
    lines = null_space(np.linalg.qr(X[~lost], mode="r"), 1e-9)
    if not lines.size:
        return nothing
    values = np.unique((X[lost] @ lines).round(8), axis=0)
    limits = np.repeat([0.0, 1.0], len(values))
    best = linprog(-values.sum(axis=0), np.vstack([-values, values]), limits, bounds=(None, None))
    line = lines @ best.x
    count = int(np.count_nonzero(X[lost] @ line > 1e-6))
    return (count, np.abs(line) > 1e-6) if count else nothing


def _vanishes(condition: EncodedCondition, point: Point, shift: float) -> Array:
    """The mask of the rows whose residual goes to zero as the functions run off one way."""
    far = {at: own + shift for at, own in point.values.items()}
    before, after = (np.abs(evaluate(condition.nonlinear, own)[0]) for own in (point.values, far))
    return np.broadcast_to(after < 1e-30 * before, len(condition.weights))


def _whole_levels(codes: Array, lost: Array) -> int:
    return int(np.sum(np.bincount(codes, ~lost)[codes] == 0))
