"""A nonlinear problem from its start to its solution."""

from __future__ import annotations

from functools import partial

import numpy as np
from attrs import evolve

from iv.first_stage.strength import StagedProblem
from iv.model.curves import Curve, Line
from iv.model.fixed_effects import effects_at
from iv.model.linearization import residuals_at, start
from iv.model.problem import Problem
from iv.selection.select import is_chosen
from iv.solution import Descent, Settings, Solution
from iv.solvers import on_moments, on_rows
from iv.solvers.gmm import TangentMoments
from iv.solvers.leveling import compares
from iv.solvers.parameter_errors import parameter_fit
from iv.solvers.sequence import GaussNewton, Iterate, Tolerance, equation_of
from oracles import Array, PairingError

_SMOOTH = Tolerance(1e-10, 1e-6, True, 200)
_STEPPED = Tolerance(1e-4, 1e-2, True, 200)  # a bandwidth is no more precise than this
_CHOSEN = Tolerance(0.1, 2.0, False, 40)
_GREEDY = Tolerance(1.0, 5.0, False, 20)
_FEWEST = 20  # rows beyond a quantile, below which its error is far from normal
_EXTREME_NOTE = (
    f"Fewer than {_FEWEST} rows lie on one side of a comparison. So extreme a quantile is pulled"
    " toward the bulk of the data, and its interval is too narrow."
)
_HEAPED_NOTE = (
    "Most of the rows near the threshold of a comparison share one value. Quantiles sit on such a"
    " mass point, where the fit is off by up to its bandwidth, and an interval is too narrow."
)


def solve(staged: StagedProblem, settings: Settings) -> Solution:
    """Each part that shares no unknown with another takes its own steps."""
    parts = [_solve(part, settings) for part in staged.parts()]
    curves = {curve.name: curve for each in parts for curve in each.curves}
    return evolve(
        min(parts, key=lambda each: each.result.converged),
        curves=[curves[name] for name in staged.problem.names if name in curves],
        choices=[choice for each in parts for choice in each.choices],
        descents=[descent for each in parts for descent in each.descents],
    )


def _tolerance(problem: Problem, settings: Settings) -> Tolerance:
    if not settings.on_moments:
        return _GREEDY
    tolerance = _STEPPED if any(map(compares, problem.conditions)) else _SMOOTH
    if any(each.fixed_penalty is None for each in problem.classes):
        tolerance = _CHOSEN
    return tolerance._replace(most_steps=settings.n_iter or tolerance.most_steps)


def _solve(staged: StagedProblem, settings: Settings) -> Solution:
    problem = staged.problem
    if problem.has_parameters and not settings.on_moments:
        raise PairingError(
            "A Parameter's standard error needs sieves on both sides, with no named player. In"
            " place of trees use Leaves()."
        )
    linear = on_moments.Reselecting().solve if settings.on_moments else on_rows.solve
    method = GaussNewton.of(staged, lambda tangent: linear(tangent, settings))
    opened, openings = method.opened(start(problem))
    last = method.settle(opened, _tolerance(problem, settings))
    last, whitener = last._replace(steps=openings + last.steps), None
    if residuals_at(problem, last.point, method.smoothings()) is None:
        raise FloatingPointError(
            "The fit did not settle, and every step ended where a residual is not finite. Try"
            " another start=, or keep the unknown in range, as np.exp keeps it positive. With"
            " counts, look for a group of rows that are all zero."
        )
    if problem.has_parameters and last.settled and _has_plain_moments(problem):
        method, last, whitener = _second_step(method, last, settings)

    tangent, parameters = method.tangent_at(last, whitener is not None), None
    if problem.has_parameters:
        parameters = parameter_fit(TangentMoments.of(tangent, staged, settings), whitener)
    notes = [_HEAPED_NOTE] * any(each.is_heaped for each in tangent.smoothings)
    if not notes and any(each.fewest_beyond < _FEWEST for each in tangent.smoothings):
        notes = [_EXTREME_NOTE]
    result = evolve(
        last.solution.result,
        certified=False,
        converged=last.settled and not last.solution.shortfall,
        gap=last.size,
        tol=_tolerance(method.staged.problem, settings).loose,
        rounds=last.steps,
    )
    descent = Descent(last.settled, evolve(staged, problem=tangent.linear), notes, parameters)
    return evolve(last.solution, result=result, curves=_curves(problem, last), descents=[descent])


def _second_step(
    method: GaussNewton, first: Iterate, settings: Settings
) -> tuple[GaussNewton, Iterate, Array | None]:
    """Two-step GMM, from the `first` step's answer. It returns any whitener that it used."""
    staged = method.staged
    moments = TangentMoments.of(method.tangent_at(first), staged, settings)
    if any(each.fixed_penalty is None for each in staged.problem.classes):
        staged = evolve(staged, problem=moments.with_chosen_critics(staged.problem))
        method = evolve(method, staged=staged)
        first = method.settle(first, _tolerance(staged.problem, settings))
        moments = TangentMoments.of(method.tangent_at(first), staged, settings)
    if (whitener := moments.whitener()) is None:
        return method, first, None
    play = partial(on_moments.solve, settings=settings, whitener=whitener / np.abs(whitener).max())
    method, tolerance = evolve(method, play=play), _tolerance(staged.problem, settings)
    return method, method.settle(first, tolerance, moments.tangent.divisors), whitener


def _has_plain_moments(problem: Problem) -> bool:
    """Whether the objective is the moments' norm alone, so that any weights may take its place."""
    unknowns = [domain.unknown for domain in problem.domains]
    limited = any(each.ridge or each.bound for each in unknowns)
    return not (
        limited
        or is_chosen(problem)
        or any(c.fixed_penalty or c.has_units for c in problem.classes)
    )


def _curves(problem: Problem, last: Iterate) -> list[Curve]:
    """The functions, with the whole of their fixed effects. The last game found only a change."""
    curves = []
    for j, curve in enumerate(last.solution.curves):
        if (equation := equation_of(problem, j)) is not None and equation.fixed_effects:
            fixed_effects, held = equation.fixed_effects, last.point.held[curve.name]
            change = effects_at(curve.fixed_effects, fixed_effects.levels)
            level = curve.line.intercept + float(equation.weights @ change)
            tables = fixed_effects.estimates(held)
            curve = evolve(curve, line=Line(level, curve.line.slopes), fixed_effects=tables)
        curves += [curve] * (not problem.domains[j].unknown.is_parameter)
    return curves
