"""Solving a convex game with cvxpy, without playing it."""

from typing import Any

import numpy as np
from attrs import field, frozen

from games.fenchel import Gradients
from games.game import ZeroSumGame
from games.result import Result
from oracles import Array, Objective, Oracle, UnboundedError
from oracles.programs import solve


@frozen(eq=False)
class Solution:
    """A game's value and a saddle point."""

    value: float
    x: Array
    y: Array


@frozen(eq=False)
class Verification:
    """A result beside the exact solution. It is true if the result's bounds hold the exact value.

    `x_excess` is max_y ℓ(x̄, y) − value and `y_excess` is value − minₓ ℓ(x, ȳ): what each side loses
    by playing its average. cvxpy computes both, without the game's oracles.
    """

    solution: Solution = field(repr=False)
    value_error: float
    x_excess: float
    y_excess: float
    bounds_hold: bool

    def __bool__(self) -> bool:
        return self.bounds_hold


def solve_exactly(game: ZeroSumGame) -> Solution:
    """Solve minₓ max_y ℓ by conic duality, to about 1e-7. The players' rules play no part.

    The loss must have a `saddle_form`, and cvxpy must be able to describe both sets.

    >>> from games.classics import fictitious_play
    >>> solution = solve_exactly(fictitious_play([[4, 1], [1, 2]]))
    >>> round(solution.value, 6), solution.x.round(6)
    (1.75, array([0.25, 0.75]))
    """
    x, in_x = game.minimizer.oracle.describe()
    responder = game.maximizer.oracle
    y, in_y = (None, []) if isinstance(responder, Gradients) else responder.describe()
    form = game.loss.saddle_form(x, y)
    in_x, in_y = in_x + form.x_constraints, in_y + form.y_constraints
    value = _minimize_support(form.u, in_x, form.v, in_y, "the minimiser's worst case")
    best_x = _found(x)
    if isinstance(responder, Gradients):
        return Solution(value, best_x, responder.at(best_x))
    _minimize_support(-form.v, in_y, form.u, in_x, "the maximiser's worst case")
    return Solution(value, best_x, _found(y))


def verify(game: ZeroSumGame, result: Result, tol: float = 1e-6) -> Verification:
    """Compare a result with `solve_exactly(game)`, allowing its bounds a relative error of `tol`.

    >>> from games.classics import fictitious_play
    >>> game = fictitious_play([[4, 1], [1, 2]])
    >>> report = verify(game, game.play(1000))
    >>> bool(report), report.x_excess < 0.1
    (True, True)
    """
    solution = solve_exactly(game)
    value, loss, responder = solution.value, game.loss, game.maximizer.oracle
    slack = tol * max(1.0, abs(value))
    if isinstance(responder, Gradients):
        worst = loss.value(result.x, responder.at(result.x))
    else:
        worst = -_minimum(loss.maximizer_objective(result.x), responder)
    best = _minimum(loss.minimizer_objective(result.y), game.minimizer.oracle)
    hold = result.lower - slack <= value <= result.upper + slack and worst <= result.upper + slack
    return Verification(solution, result.value - value, worst - value, value - best, hold)


def _minimize_support(
    own: Any, in_own: list[Any], other: Any, in_other: list[Any], name: str
) -> float:
    """min over `own` of max over `other` of their inner product."""
    import cvxpy as cp

    member = cp.Variable(other.shape)
    support = cp.suppfunc(member, [member == other, *in_other])
    problem = cp.Problem(cp.Minimize(support(own)), in_own)
    solve(problem, name)
    return float(problem.solution.opt_val)


def _minimum(objective: Objective, oracle: Oracle) -> float:
    import cvxpy as cp

    point, constraints = oracle.describe()
    problem = cp.Problem(cp.Minimize(objective.expression(point)), constraints)
    try:
        solve(problem, f"a best response over {type(oracle).__name__}")
    except UnboundedError:
        return -np.inf
    return float(problem.value)


def _found(point: Any) -> Array:
    """A point's value. One that appears in no term or constraint has none, and zero will do."""
    return np.zeros(point.shape) if point.value is None else np.array(point.value)
