"""Holding a result against the exact solution."""

import numpy as np
from attrs import field, frozen

from games.exact import ExactSolution, solve_exactly
from games.fenchel import Gradients
from games.game import ZeroSumGame
from games.result import Result
from oracles import Objective, Oracle, UnboundedError
from oracles.sets.programs import minimize_once


@frozen(eq=False)
class Verification:
    """A result beside the exact solution. It is true if the result's actions are feasible, and its
    value, bounds and gap agree with cvxpy.

    `value_error` is the result's value less the exact one. `x_excess` is max_y ℓ(x̄, y) − value and
    `y_excess` is value − minₓ ℓ(x, ȳ): what each side loses by playing its average. cvxpy computes
    both, without the game's oracles.
    """

    solution: ExactSolution = field(repr=False)
    value_error: float
    x_excess: float
    y_excess: float
    agrees: bool

    def __bool__(self) -> bool:
        return self.agrees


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
    scale = solution.scale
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


def _minimum(objective: Objective, oracle: Oracle, scale: float) -> float:
    try:
        subject = f"a best response over {type(oracle).__name__}"
        return objective.value(minimize_once(objective * (1 / scale), oracle.describe, subject))
    except UnboundedError:
        return -np.inf
