"""How far a point and its multipliers are from the Karush-Kuhn-Tucker conditions."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from games.scaling import equilibrate
from oracles import Array, Linear, Oracle, Quadratic

if TYPE_CHECKING:
    from games.constrained.lagrangian import LagrangianLoss

_CANCELLED = 1e-3  # an objective below this share of its terms counts as zero
_PROBE = 1e-4  # of the way back to the domain's centre
_SPAN, _OFFSET = 100.0, 1e-4
"""A coordinate's size counts up to so many times the shortest length in the data. Beyond that it
may be an offset, as in a date, and only this share of it counts."""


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


class Frame(NamedTuple):
    """The domain's `center`, the units that balance the `rows` and `columns` there, and in those
    the shortest `length` that the linear constraints and the domain state, or else zero."""

    center: Array
    rows: Array
    columns: Array
    length: float


class Conditions:
    """Measures a Lagrangian's conditions. The smallest limit and the smallest cost set the floors
    of the sizes, since a larger one could be a stand-in for infinity."""

    def __init__(self, loss: LagrangianLoss) -> None:
        self.loss, self._frames = loss, dict[Oracle, Frame]()

    def frame(self, domain: Oracle) -> Frame:
        """It is found once for each domain."""
        if domain not in self._frames:
            loss, center = self.loss, np.asarray(domain.center())
            costs, residuals = loss.objective.gradient(center), loss.residuals(center)
            jacobian = loss.jacobian(center)
            if not np.isfinite(costs.sum() + jacobian.sum()) or np.abs(residuals).max() >= 1e100:
                raise ValueError(
                    "The objective, a constraint or a gradient is not finite at the domain's"
                    " centre. Keep the domain away from that point, as Box(n, 1e-9, np.inf) does"
                    " for a log."
                )
            rows, columns = equilibrate(jacobian)
            lower, upper = domain.bounding_box()
            lengths = np.append((residuals / rows)[: len(loss.limits)], (upper - lower) * columns)
            self._frames[domain] = Frame(
                center, rows, columns, _smallest(lengths) or float(loss.is_linear)
            )
        return self._frames[domain]

    def at(self, domain: Oracle, x: Array, y: Array) -> Optimality:
        """For x in the domain and multipliers y."""
        loss, (center, rows, columns, length) = self.loss, self.frame(domain)
        faced, objective = loss.minimizer_objective(y), loss.objective.value(x)
        slope, costs = faced.gradient(x), np.abs(loss.objective.gradient(x))
        if not np.isfinite(objective + slope.sum()):
            return Optimality(np.inf, np.inf, np.inf, -np.inf)
        if not isinstance(faced, Linear):
            # A curved function's terms can cancel within its gradient, but show in its change.
            change = np.abs(slope - faced.gradient(x + _PROBE * (center - x))) / _PROBE
            costs = costs + _CANCELLED * change
            # Far from the centre, its lengths may say nothing of where the curves bend.
            length = min(length or np.inf, _OFFSET * np.abs(x * columns).max() or np.inf)
        length, price = length if 0 < length < np.inf else 1.0, _smallest(costs / columns) or 1.0
        sizes = np.clip(_SPAN * length / columns, _OFFSET * np.abs(x), np.abs(x))
        jacobian = abs(loss.jacobian(x))
        terms, pulls = (
            jacobian @ sizes + length * rows,
            costs + np.abs(y) @ jacobian + price * columns,
        )
        violation = float(np.max(loss.violations(x) / terms))

        # What is `left` of the slope after one projected step is all that keeps x from being the
        # best response. It is charged as if the optimum were as far off as x is large.
        metric = pulls / (np.abs(x) + _CANCELLED * length / columns)
        step = x - np.asarray(domain.minimize(Quadratic(metric, slope - metric * x)))
        left = metric * step
        dual = faced.value(x) - float((slope - left) @ step + np.abs(left) @ sizes)
        whole = float(costs @ sizes)
        scale = np.clip(abs(objective) + abs(dual), _CANCELLED * whole, whole) + length * price
        gap = float(abs(objective - dual) / scale)
        return Optimality(violation, float(np.max(np.abs(left) / pulls)), gap, dual)


def _smallest(values: Array) -> float:
    """Of those that are neither infinite nor zero, up to rounding. Zero if there are none."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return float(sizes[sizes > 1e-9 * np.median(sizes)].min()) if len(sizes) else 0.0
