"""A constrained problem as a game against its multipliers."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from games.bilinear import as_coupling
from games.constrained.optimality import Conditions
from games.loss import Bounds, Loss
from games.position import Position
from games.saddle_form import SaddleForm
from oracles import Action, Array, Box, Linear, Objective, Oracle, PairingError, UnboundedError
from oracles.actions import as_point

_HUGE = 1e100  # stands for a constraint that overflowed, until the step is taken back


class LagrangianLoss(Loss):
    """ℓ(x, y) = objective(x) + ⟨y, residuals(x)⟩, for minimising a convex objective subject to

        A_ub·x ≤ b_ub,    A_eq·x = b_eq,    g(x) ≤ 0 for each convex objective g in `constraints`.

    y has one entry for each, in that order, and its set is `multipliers`, which needs no bound. The
    `objective` may be a vector of costs, and the matrices dense or sparse.

    The gap is infinite at any x that violates a constraint. So a run's `tol` bounds the `error`
    instead: the largest of the relative violation, the relative slope that is left in x, and the
    relative distance from the objective to the dual bound.

    >>> loss = LagrangianLoss([1, 1], A_ub=[[-1, -2]], b_ub=[-4])
    >>> loss.value(np.array([1.0, 1.0]), np.array([3.0]))
    5.0
    """

    def __init__(
        self,
        objective: Any,
        *,
        A_ub: Any = None,
        b_ub: Any = None,
        A_eq: Any = None,
        b_eq: Any = None,
        constraints: Sequence[Objective] = (),
    ) -> None:
        if not isinstance(objective, Objective):
            objective = Linear(_finite(objective, "objective"))
        self.objective: Objective = objective
        self.constraints = tuple(constraints)
        if not all(isinstance(each, Objective) for each in self.constraints):
            raise TypeError("Each constraint must be an Objective g, such as Smooth, for g(x) ≤ 0.")
        objective.require_convex("The objective")
        for number, each in enumerate(self.constraints):
            each.require_convex(f"Constraint {number}")
        below, equal = _rows(A_ub, b_ub, "ub"), _rows(A_eq, b_eq, "eq")
        self.matrix, self.limits = _stacked([each for each in (below, equal) if each])
        self._transposed = None if self.matrix is None else self.matrix.T
        counts = [len(each[1]) if each else 0 for each in (below, equal)] + [len(self.constraints)]
        if not sum(counts):
            raise ValueError("A Lagrangian needs a constraint. For none, see games.classics.")
        self.multipliers = Box(sum(counts), np.repeat([0, -np.inf, 0], counts), np.inf)

    @property
    def is_linear(self) -> bool:
        """Whether this is a linear programme's."""
        return all(isinstance(each, Linear) for each in (self.objective, *self.constraints))

    def residuals(self, x: Array) -> Array:
        """Each constraint's left side less its right."""
        linear = self.limits if self.matrix is None else self.matrix @ x - self.limits
        if not self.constraints:
            return linear
        return np.append(linear, np.fmin([each.value(x) for each in self.constraints], _HUGE))

    def violations(self, x: Array) -> Array:
        """By how much x misses each constraint."""
        return np.abs(np.maximum(self.residuals(x), self.multipliers.lower))

    def jacobian(self, x: Array) -> Any:
        """The residuals' slopes, of shape (multipliers, len(x))."""
        if not self.constraints:
            return self.matrix
        slopes = np.array([each.gradient(x) for each in self.constraints]), np.zeros(0)
        return _stacked([(self.matrix, self.limits)] * (self.matrix is not None) + [slopes])[0]

    def minimizer_objective(self, y: Any) -> Objective:
        y, total, rows = np.asarray(y), self.objective, len(self.limits)
        if self._transposed is not None:
            total = total + Linear(self._transposed @ y[:rows], -float(self.limits @ y[:rows]))
        for each, multiplier in zip(self.constraints, y[rows:].tolist(), strict=True):
            total = total + each * multiplier if multiplier else total
        return total

    def maximizer_objective(self, x: Any) -> Objective:
        x = np.asarray(x)
        return Linear(-self.residuals(x), -self.objective.value(x))

    def check_sets(self, x_set: Oracle, y_set: Oracle) -> None:
        self.check_domain(x_set)
        fits = y_set.size == self.multipliers.size
        if not (fits and np.all(y_set.bounding_box()[0] >= self.multipliers.lower - 1e-9)):
            raise PairingError("The maximiser of a LagrangianLoss must play in its `multipliers`.")

    def check_domain(self, domain: Oracle) -> None:
        """Refuse a set of another size than the problem's."""
        if not isinstance(domain, Oracle):
            raise TypeError("The domain must be a set, such as Space(n) or Box(n, 0, np.inf).")
        slopes: Any = (
            getattr(each, "linear", None) for each in (self.objective, *self.constraints)
        )
        sizes = {np.shape(each)[-1] for each in (self.matrix, *slopes) if np.ndim(each)}
        if sizes - {domain.size}:
            raise PairingError(
                f"The domain has {domain.size} coordinates, but the objective and the constraints"
                f" have {sorted(sizes)}."
            )

    def bounds(self, position: Position) -> Bounds:
        x, y = position.x, position.y
        tangent, lower = self.minimizer_objective(y).tangent(x), -np.inf
        if not np.isfinite(tangent.constant):
            return Bounds(-np.inf, np.inf, np.nan)
        with suppress(UnboundedError):
            lower = tangent.value(np.asarray(position.minimizer.player.oracle.minimize(tangent)))
        upper = np.inf if self.violations(x).any() else self.objective.value(x)
        return Bounds(lower, upper, tangent.value(x))

    def error(self, position: Position) -> float:
        domain = position.minimizer.player.oracle
        return self.conditions.at(domain, position.x, position.y).error

    @cached_property
    def conditions(self) -> Conditions:
        """What measures how far a pair is from optimal."""
        return Conditions(self)

    def transparent(self, x: Action, y: Action) -> bool:
        return all(each.transparent for each in (self.objective, *self.constraints))

    def saddle_form(self, x: Any, y: Any) -> SaddleForm:
        import cvxpy as cp

        above = [cp.Variable(1) for _ in self.constraints]
        linear = [] if self.matrix is None else [self.matrix @ x - self.limits]
        epigraphs = [t >= g.expression(x) for t, g in zip(above, self.constraints, strict=True)]
        return SaddleForm(
            [(cp.hstack(linear + above), y)], self.objective.expression(x), 0.0, epigraphs
        )


def _finite(values: Any, name: str) -> Array:
    vector = np.atleast_1d(as_point(values))
    if vector.ndim != 1 or not np.isfinite(vector).all():
        raise ValueError(f"{name} must be a vector of finite numbers, with shape (size,).")
    return vector


def _rows(matrix: Any, limits: Any, kind: str) -> tuple[Any, Array] | None:
    if matrix is None and limits is None:
        return None
    if matrix is None or limits is None or hasattr(matrix, "matvec"):
        raise ValueError(f"Give both A_{kind}, as a dense or a sparse matrix, and b_{kind}.")
    matrix, limits = as_coupling(matrix, f"A_{kind}"), _finite(limits, f"b_{kind}")
    if matrix.shape[0] != len(limits):
        raise ValueError(f"A_{kind} has {matrix.shape[0]} rows, but b_{kind} has {len(limits)}.")
    return matrix, limits


def _stacked(parts: Sequence[tuple[Any, Array]]) -> tuple[Any, Array]:
    from scipy import sparse

    if not parts:
        return None, np.zeros(0)
    matrices, limits = zip(*parts, strict=True)
    if len(widths := {matrix.shape[1] for matrix in matrices}) > 1:
        raise ValueError(f"The constraints have different numbers of columns: {sorted(widths)}.")
    if any(map(sparse.issparse, matrices)):
        return sparse.vstack([*map(sparse.csr_array, matrices)], "csr"), np.concatenate(limits)
    return np.vstack(matrices), np.concatenate(limits)
