"""Solving a convex game with cvxpy, without playing it."""

from itertools import product
from typing import Any

import numpy as np
from attrs import field, frozen

from games.fenchel import Gradients
from games.game import ZeroSumGame
from games.result import Result
from games.saddle_form import SaddleForm
from oracles import Array, Objective, Oracle, Quadratic, UnboundedError
from oracles.programs import minimize_once, solve, solved_value

MAX_COORDINATES = 50_000


@frozen(eq=False)
class Solution:
    """A game's value and a saddle point."""

    value: float
    x: Array
    y: Array


@frozen(eq=False)
class Verification:
    """A result beside the exact solution. It is true if the result's actions are feasible, and its
    value, bounds and gap agree with cvxpy.

    `x_excess` is max_y ℓ(x̄, y) − value and `y_excess` is value − minₓ ℓ(x, ȳ): what each side loses
    by playing its average. cvxpy computes both, without the game's oracles.
    """

    solution: Solution = field(repr=False)
    value_error: float
    x_excess: float
    y_excess: float
    agrees: bool

    def __bool__(self) -> bool:
        return self.agrees


def solve_exactly(game: ZeroSumGame) -> Solution:
    """Solve minₓ max_y ℓ by conic duality, to about 1e-7. The players' rules play no part.

    The loss must have a `saddle_form`, and cvxpy must be able to describe both sets.

    >>> from games.classics import fictitious_play
    >>> solution = solve_exactly(fictitious_play([[4, 1], [1, 2]]))
    >>> round(solution.value, 6), solution.x.round(6)
    (1.75, array([0.25, 0.75]))
    """
    if (size := game.minimizer.oracle.size + game.maximizer.oracle.size) > MAX_COORDINATES:
        raise ValueError(
            f"The game has {size:,} coordinates, and the limit for an exact solve is"
            f" {MAX_COORDINATES:,}. Verify it on a sample of the rows."
        )
    import cvxpy as cp

    x, in_x = game.minimizer.oracle.describe()
    responder = game.maximizer.oracle
    y, in_y = (None, []) if isinstance(responder, Gradients) else responder.describe()
    scale = _scale(game)  # the solver's tolerances are absolute
    form = SaddleForm.sum([game.loss.saddle_form(x, y)], [1 / scale])
    # With each convex term as an epigraph, the whole loss is one inner product ⟨u, v⟩.
    above_x, above_y, one = cp.Variable(1), cp.Variable(1), np.ones(1)
    u = cp.hstack([above_x, one, *(u for u, _ in form.pairs)])
    v = cp.hstack([one, -above_y, *(v for _, v in form.pairs)])
    in_x = [*in_x, *form.x_constraints, above_x >= form.x_term]
    in_y = [*in_y, *form.y_constraints, above_y >= form.y_term]
    value = scale * _minimize_support(u, in_x, v, in_y, "the minimiser's worst case")
    best_x = solved_value(x)
    if isinstance(responder, Gradients):
        return Solution(value, best_x, responder.at(best_x))
    _minimize_support(-v, in_y, u, in_x, "the maximiser's worst case")
    return Solution(value, best_x, solved_value(y))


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
    scale = _scale(game)
    slack = tol * (abs(value) + scale)
    if isinstance(responder, Gradients):
        worst = loss.value(result.x, responder.at(result.x))
    else:
        worst = -_minimum(loss.maximizer_objective(result.x), responder, scale)
    best = _minimum(loss.minimizer_objective(result.y), game.minimizer.oracle, scale)
    sides = (game.minimizer.oracle, result.x), (responder, result.y)
    hold = (
        all(isinstance(o, Gradients) or o.contains(np.asarray(action)) for o, action in sides)
        and result.lower - slack <= value <= worst + slack <= result.upper + 2 * slack
        and best - slack <= result.value <= worst + slack
        and result.gap >= worst - value - slack
    )
    return Verification(solution, result.value - value, worst - value, value - best, hold)


def _scale(game: ZeroSumGame) -> float:
    """The size of the loss at a few points of the sets."""
    rng, points = np.random.default_rng(0), []
    for oracle in (game.minimizer.oracle, game.maximizer.oracle):
        center = np.asarray(oracle.center())
        pulls: Any = [] if isinstance(oracle, Gradients) else rng.normal(size=(2, oracle.size))
        others = [np.asarray(oracle.minimize(Quadratic.around(center + pull))) for pull in pulls]
        points.append([center, *((center + other) / 2 for other in others)])
    values = [abs(game.loss.value(x, y)) for x, y in product(*points)]
    return max(filter(np.isfinite, values), default=0.0) or 1.0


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


def _minimum(objective: Objective, oracle: Oracle, scale: float) -> float:
    try:
        subject = f"a best response over {type(oracle).__name__}"
        return objective.value(minimize_once(objective * (1 / scale), oracle.describe, subject))
    except UnboundedError:
        return -np.inf
