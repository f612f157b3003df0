"""The moment game between sieves, on as many rows as it has moments and penalties."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from attrs import evolve
from scipy.linalg import block_diag

from games import ZeroSumGame, solve_exactly
from iv.first_stage.stage import FirstStage
from iv.first_stage.strength import STRONG_F, StagedProblem
from iv.model.curves import Choice, Curve, Line
from iv.model.problem import Problem
from iv.selection.control_curves import control_curves
from iv.selection.select import defers, is_chosen, select
from iv.solution import EXACT_TOL, Settings, Solution
from iv.solvers.baseline import LinearTerms
from iv.solvers.coordinates import ProjectedGame
from iv.solvers.dynamics import closed_form
from iv.solvers.loss import Moment, MomentLoss
from oracles import Oracle, Product, Quadratic, Space, Span
from oracles.actions import Mixture
from oracles.classes.lines import SHRUNK_LINES
from players import BestResponse, FollowTheLeader

_CONIC_TOL = 1e-5


def solve(staged: StagedProblem, settings: Settings) -> Solution:
    """Select, and then play.

    A chain goes link by link, each with the earlier functions held. Selected together, a later link
    would shrink them all toward zero, where its own residual has no noise.
    """
    problem = staged.problem
    levels, scale = settings.standardization(problem)
    variance = (problem.spread() / scale) ** 2
    absorbs = any(each.fixed_effects for each in problem.conditions)
    in_turn = problem.is_chain and (is_chosen(problem) or absorbs)
    bounded = any(domain.unknown.bound for domain in problem.domains)
    links: list[ProjectedGame] = []
    curves: list[Curve] = []
    choices: list[Choice] = []
    while len(curves) < len(problem.domains):
        link = problem.link(curves) if in_turn else problem
        own = slice(len(curves), len(curves) + 1 if in_turn else None)
        standard = link.standardized(levels[own], scale)
        links.append(
            ProjectedGame.of(
                standard, select(standard, staged.stages[own], scale, defers(link)), scale
            )
        )
        game = _game(links)
        reachable = (
            EXACT_TOL if isinstance(game.maximizer, BestResponse) and not bounded else _CONIC_TOL
        )
        result = game.play(1, (reachable if settings.tol is None else settings.tol) * variance)
        functions = links[-1].functions(
            result.x.function.coefficients[-links[-1].effects.shape[1] :]
        )
        found = [
            Curve(domain.unknown.name, domain.encoder, Line(float(level)), scale, function)
            for domain, level, function in zip(link.domains, levels[own], functions, strict=True)
        ]
        choices += links[-1].choices
        if defers(link):
            function, chosen = control_curves(link, link.residuals(found)[0] / scale)
            found = [evolve(found[0], departure=Mixture.of([*functions, function], [1, 1]))]
            choices += chosen
        curves += [_completed(link, staged.stages[own][0], *found)] if in_turn else found
    return Solution(game, result, curves, scale, choices)


def _completed(link: Problem, stage: FirstStage | None, curve: Curve) -> Curve:
    """With the fixed effects. A universal class also gets what only trees found in the controls,
    and the slopes at which a strong first stage's own moments hold, as they do between trees.

    On real data the critic's further moments often disagree with those, and the mean effect would
    hang on how many there are.
    """
    (condition,), unknown = link.conditions, link.domains[0].unknown
    if (equation := condition.stated) is None:
        return curve
    coefficient = condition.calls[-1].coefficient
    if stage and unknown.learner.is_universal and is_chosen(link) and not unknown.bound:
        free = np.count_nonzero(equation.endogenous) < SHRUNK_LINES
        strong = free & (stage.statistics >= STRONG_F)
        terms = LinearTerms.of_stage(stage, coefficient, strong, leave_out=True)
    elif equation.fixed_effects:
        terms = LinearTerms.constant(equation, coefficient, count=0)
    else:
        return curve
    sizes, _, effects = terms.fit(*link.residuals([curve]))
    return terms.added_to(curve, sizes, effects)


def _game(links: Sequence[ProjectedGame]) -> ZeroSumGame:
    """The rows are the moments, which the critic tests, and then the penalties, under a ridge."""
    effects = block_diag(*(link.effects for link in links))
    penalties = block_diag(*(link.penalties for link in links))
    sets = [part.oracle for link in links for part in link.parts if part is not None]
    critics = [each for link in links for each in link.critics]
    bounded = block_diag(*(link.bounded for link in links))
    if limited := bounded.size or not all(isinstance(each, Space) for each in sets + critics):
        # A faint ridge on the free coordinates gives every best response a finite answer.
        free = np.repeat([isinstance(each, Space) for each in sets], [each.size for each in sets])
        penalties = np.vstack(
            [penalties, 1e-7 * (np.flatnonzero(free)[:, None] == np.arange(len(free)))]
        )

    tested = np.arange(len(effects) + len(penalties)) < len(effects)
    outcome = np.concatenate([*(link.outcome for link in links), np.zeros(len(penalties))])
    ridge = 1.0 * ~tested[None] if len(penalties) else None
    loss = MomentLoss((Moment(outcome, (1.0,), 1.0 * tested),), ridge)
    basis = np.vstack([effects, penalties])
    coordinates: Oracle = Product(*sets) if limited else Space(basis.shape[1])
    if bounded.size:
        coordinates = Span.within(bounded, coordinates, np.asarray, 1.0).coefficients
    learner = Span(basis, coordinates)
    if all(isinstance(each, Space) for each in critics):
        return closed_form(loss, learner, Product(Space(len(outcome))))
    tests = np.pad(block_diag(*(link.tests for link in links)), ((0, len(penalties)), (0, 0)))
    critic = Span(tests, Product(*critics))
    # A limited critic has no closed form, but the game is small enough for one conic solve.
    saddle = solve_exactly(ZeroSumGame(loss, FollowTheLeader(learner), FollowTheLeader(critic)))
    return ZeroSumGame(
        loss,
        FollowTheLeader(learner, opening=Quadratic.around(saddle.x)),
        FollowTheLeader(critic, opening=Quadratic.around(saddle.y)),
    )
