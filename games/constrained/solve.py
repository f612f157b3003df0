"""`solve_constrained`: Halpern players on a Lagrangian, with PDLP's scaling and restarts."""

from __future__ import annotations

import warnings
from functools import partial
from typing import Any

import numpy as np
from attrs import field, frozen

from games.constrained.lagrangian import LagrangianLoss
from games.constrained.optimality import Optimality
from games.game import ZeroSumGame
from games.rebalancing import CHECK_EVERY, Rebalancing, Tuning, Units
from games.scaling import strengths
from games.weights import Last
from oracles import Array, Linear, Oracle, PairingError, Quadratic
from oracles.convexity import watch_convexity
from oracles.sets.vectors import VectorSet
from players import HalpernDescent, HalpernResponse

_GROUPS = 64  # coordinates share a probe of the curvature only if they are this far apart
_PROBE = 1e-6  # of a coordinate's size


@frozen(eq=False, kw_only=True)
class ConstrainedResult:
    """The outcome of `solve_constrained`.

    Attributes
    ----------
    x, multipliers, objective
        The point, the multipliers in the loss's order, and the objective at the point.
    violation
        The most by which x misses a constraint, in that constraint's units.
    dual_bound, bound_is_proven
        A lower bound on the optimum. Where the domain is unbounded along a slope that is not quite
        zero, or the functions are your own, it is an estimate.
    error, converged
        The largest relative error in the optimality conditions, and whether it met `tol`.
    """

    x: Array = field(repr=False)
    multipliers: Array = field(repr=False)
    objective: float
    violation: float
    dual_bound: float
    bound_is_proven: bool = field(repr=False)
    error: float = field(repr=False)
    converged: bool
    rounds: int
    message: str = field(repr=False)


def primal_dual(loss: LagrangianLoss, domain: Oracle) -> ZeroSumGame:
    """The game that minimises over the `domain` under the loss's constraints, with nothing to tune.

    The rates start from an equilibration of the constraints' slopes. Each restart shifts them
    toward the side that moved farther, and measures any curvature again. Unless the problem is
    linear, play it with `check_every=1`, so that a step that was too long is taken back at once.

    >>> from oracles import Box
    >>> loss = LagrangianLoss([1, 1], A_ub=[[-1, -2]], b_ub=[-4])
    >>> primal_dual(loss, Box(2, 0, np.inf)).play(tol=1e-8).y.round(6)
    array([0.5])
    """
    loss.check_domain(domain)
    probe = Quadratic(np.ones(domain.size), np.zeros(domain.size))
    if isinstance(domain, VectorSet) and domain.closed_form(probe) is None:
        raise PairingError(
            f"Every round projects onto the domain, which for {type(domain).__name__} would take a"
            " call to cvxpy. Use a Box, and give the rest of the set as constraints."
        )
    x, y = loss.conditions.frame(domain).center, np.zeros(loss.multipliers.size)
    units = _units(loss, domain, x, y, None)
    # The sizes of the costs and of the limits are a first guess at those of y and of x.
    costs = np.sum(loss.objective.gradient(x) ** 2 / units.x)
    limits = np.sum(loss.residuals(x) ** 2 / units.y)
    tuning = Tuning(units, float(costs / limits) ** 0.5 if costs and limits else 1.0)
    # Curvature halves the overshoot that is safe (Condat).
    reflection, (own, other) = 1.0 if loss.is_linear else 0.5, tuning.strengths
    units_at = None if loss.is_linear else partial(_units, loss, domain)
    return ZeroSumGame(
        loss,
        HalpernDescent(domain, own, reflection=reflection),
        HalpernResponse(loss.multipliers, other, reflection=reflection),
        weights=Last(),
        restart=Rebalancing(first=tuning, units_at=units_at),
        track_regret=False,
    )


def _units(loss: LagrangianLoss, domain: Oracle, x: Array, y: Array, last: Array | None) -> Units:
    """The curvature is the hessian's diagonal, by differences within the domain."""
    rows, columns = strengths(loss.jacobian(x))
    if isinstance(faced := loss.minimizer_objective(y), Linear):
        return Units(columns, rows)
    slope, curvature = faced.gradient(x), np.zeros(len(x))
    reach = (columns if last is None else last) ** -0.5
    reach *= _PROBE * (np.abs(x / reach).max() or np.abs(slope * reach).max() or 1.0)
    lower, upper = domain.bounding_box()
    steps = np.clip(x + np.where(upper - x >= x - lower, reach, -reach), lower, upper) - x
    for first in range(min(len(x), _GROUPS)):
        probe, group = x.copy(), slice(first, None, _GROUPS)
        probe[group] += steps[group]
        changes = (faced.gradient(probe) - slope)[group]
        np.divide(changes, steps[group], out=curvature[group], where=steps[group] != 0)
    return Units(columns, rows, np.nan_to_num(np.abs(curvature), posinf=0.0))


def solve_constrained(
    objective: Any, domain: Oracle, tol: float = 1e-6, *, rounds: int = 100_000, **constraints: Any
) -> ConstrainedResult:
    """Minimise a convex `objective` over a `domain`, under the `constraints` of `LagrangianLoss`:
    `A_ub` and `b_ub`, `A_eq` and `b_eq`, and `constraints`, a list of objectives g for g(x) ≤ 0.

    The functions must be smooth. If the relative error in the optimality conditions is above `tol`
    after all the `rounds`, a warning says so.

    >>> from oracles import Box
    >>> result = solve_constrained([1, 1], Box(2, 0, np.inf), A_ub=[[-1, -2]], b_ub=[-4])
    >>> result.x.round(4), round(result.dual_bound, 4)
    (array([0., 2.]), 2.0)
    """
    loss = LagrangianLoss(objective, **constraints)
    with np.errstate(all="ignore"):  # a step that overflows is taken back
        game = primal_dual(loss, domain)
        result = game.play(rounds, tol, check_every=CHECK_EVERY if loss.is_linear else 1)
        x, y, rng = result.x, result.y, np.random.default_rng(0)
        for each in (loss.objective, *loss.constraints):
            watch_convexity(domain, each, x, rng)
        found = loss.conditions.at(domain, x, y)
    # Limits that stand for infinity make the true bound useless.
    slack = abs(loss.objective.value(x) - found.dual) + tol * abs(found.dual)
    is_tight = bool(result.lower >= found.dual - 100 * slack > -np.inf)
    message = _message(found, tol, result.rounds)
    if not result.converged:
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return ConstrainedResult(
        x=x,
        multipliers=y,
        objective=loss.objective.value(x),
        violation=float(loss.violations(x).max()),
        dual_bound=result.lower if is_tight else found.dual,
        bound_is_proven=is_tight and loss.transparent(x, y),
        error=found.error,
        converged=result.converged,
        rounds=result.rounds,
        message=message,
    )


def _message(found: Optimality, tol: float, rounds: int) -> str:
    errors = (
        f"relative errors of {found.violation:.3g} in the constraints, {found.slope:.3g} in the"
        f" slope and {found.gap:.3g} in the objective"
    )
    if found.error <= tol:
        return f"Converged in {rounds} rounds, to {errors}."
    remedy = "Play more rounds, or raise the tolerance."
    if found.violation > 1e-3:
        remedy = "The constraints may have no solution."
    elif found.slope > 1e-3:
        remedy = "The objective may have no minimum, or a kink."
    return f"Did not converge to {tol:.3g}: {rounds} rounds left {errors}. {remedy}"
