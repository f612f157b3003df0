"""How far a point and its multipliers are from the Karush-Kuhn-Tucker conditions."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from games.scaling import equilibrate
from oracles import Array, Box, Linear, Oracle, Quadratic

if TYPE_CHECKING:
    from games.constrained.lagrangian import LagrangianLoss

_CANCELLED = 1e-3  # an objective below this share of its terms counts as zero
_PROBE = 1e-4  # of the way back to the domain's centre


class Optimality(NamedTuple):
    """`violation` and `slope` are the largest left in any constraint and any coordinate, and `gap`
    is the distance from the objective to the `dual` value. Each is relative to the terms that make
    it up, so no unit matters."""

    violation: float
    slope: float
    gap: float
    dual: float

    @property
    def error(self) -> float:
        """The largest of the three."""
        error = self.violation + self.slope + self.gap
        return max(self[:3]) if np.isfinite(error) else np.inf


class Floors(NamedTuple):
    """The sizes below which each coordinate and each multiplier counts as zero."""

    x: Array
    y: Array
    rows: Array
    columns: Array
    center: Array


class Conditions:
    """Measures a Lagrangian's conditions, with the floors that its domain and data suggest."""

    def __init__(self, loss: LagrangianLoss) -> None:
        self.loss, self._floors = loss, dict[Oracle, Floors]()

    def floors(self, domain: Oracle) -> Floors:
        """From the smallest limit and the smallest cost, once the rows and columns are balanced.
        A larger one could be a stand-in for infinity."""
        if domain not in self._floors:
            loss, center = self.loss, np.asarray(domain.center())
            costs, residuals = loss.objective.gradient(center), loss.residuals(center)
            jacobian = loss.jacobian(center)
            if not np.isfinite(costs.sum() + jacobian.sum()) or np.abs(residuals).max() >= 1e100:
                raise ValueError(
                    "The objective, a constraint or a gradient is not finite at the domain's"
                    " centre."
                    " Keep the domain away from that point, as Box(n, 1e-9, np.inf) does for a log."
                )
            rows, columns = equilibrate(jacobian)
            ends = [domain.lower, domain.upper] if isinstance(domain, Box) else []
            primal = np.hstack([residuals / rows, *(end * columns for end in [center, *ends])])
            x, y = _smallest(primal) / columns, _smallest(costs / columns) / rows
            self._floors[domain] = Floors(x, y, rows, columns, center)
        return self._floors[domain]

    def at(self, domain: Oracle, x: Array, y: Array) -> Optimality:
        """For x in the domain and multipliers y."""
        loss, floors = self.loss, self.floors(domain)
        faced, objective = loss.minimizer_objective(y), loss.objective.value(x)
        slope, costs, jacobian = (
            faced.gradient(x),
            loss.objective.gradient(x),
            abs(loss.jacobian(x)),
        )
        if not np.isfinite(objective + slope.sum()):
            return Optimality(np.inf, np.inf, np.inf, -np.inf)
        # A curved function's terms can cancel within its gradient, so they are read off its change.
        bend = 0 * x
        if not isinstance(faced, Linear):
            bend = np.abs(slope - faced.gradient(x + _PROBE * (floors.center - x))) / _PROBE
        sizes = np.abs(x) + _CANCELLED * floors.x
        pulls = (
            np.abs(costs)
            + bend
            + np.abs(y) @ jacobian
            + floors.y[0] * floors.rows[0] * floors.columns
        )
        terms = jacobian @ np.abs(x) + floors.x[0] * floors.columns[0] * floors.rows
        violation = float(np.max(loss.violations(x) / terms))

        # What is `left` of the slope after one projected step is all that keeps x from being the
        # best response. It is charged as if the optimum were as far off as x is large.
        metric = pulls / sizes
        step = x - np.asarray(domain.minimize(Quadratic(metric, slope - metric * x)))
        left = metric * step
        dual = faced.value(x) - float((slope - left) @ step + np.abs(left) @ np.abs(x))
        whole = float((np.abs(costs) + bend) @ np.abs(x))
        least = floors.x[0] * floors.columns[0] * floors.y[0] * floors.rows[0]
        scale = np.clip(abs(objective) + abs(dual), _CANCELLED * whole, whole) + least
        return Optimality(
            violation, float(np.max(np.abs(left) / pulls)), abs(objective - dual) / scale, dual
        )


def _smallest(values: Array) -> float:
    """Of those that are neither infinite nor zero, up to rounding."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return float(sizes[sizes > 1e-9 * np.median(sizes)].min()) if len(sizes) else 1.0
