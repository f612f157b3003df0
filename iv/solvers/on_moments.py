"""The moment game between sieves, on as many rows as it has moments and penalties."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from attrs import evolve
from scipy.linalg import block_diag

from games import ZeroSumGame, solve_exactly
from iv.first_stage.stage import FirstStage
from iv.first_stage.strength import STRONG_F, StagedProblem
from iv.model.curves import Choice, Curve, Line
from iv.model.problem import Problem
from iv.selection.control_curves import control_curves
from iv.selection.folds import SharedSelection
from iv.selection.select import PILOT_ROWS, defers, is_chosen, select, select_again
from iv.selection.selected import Selection
from iv.solution import EXACT_TOL, Settings, Solution
from iv.solvers.baseline import LinearTerms
from iv.solvers.coordinates import ProjectedGame
from iv.solvers.dynamics import closed_form
from iv.solvers.loss import Moment, MomentLoss
from oracles import Array, Oracle, Product, Quadratic, Space, Span
from oracles.actions import Mixture
from oracles.classes.lines import SHRUNK_LINES
from players import BestResponse, FollowTheLeader

_CONIC_TOL = 1e-5
_PILOT_SHARE, _LEAST_PILOT = 0.25, 3000
"""An effect's folds, and a nonlinear fit's steps, screen their terms on this share of the rows, or
on this many if that is more. A term too faint to show there is one that the Riesz representer
corrects for."""


def solve(staged: StagedProblem, settings: Settings, whitener: Array | None = None) -> Solution:
    """Select, and then play. Any `whitener` is the root of a weight matrix for all the moments."""

    def choose(link: Link) -> Selection:
        selection = select(link.standard, link.stages, link.scale, defers(link.problem))
        return selection if whitener is None else evolve(selection, rows=whitener @ selection.rows)

    return _solve(staged, settings, choose, whole=True)


def _pilot_rows(problem: Problem) -> int:
    return int(np.clip(len(problem) * _PILOT_SHARE, _LEAST_PILOT, PILOT_ROWS))


class Reselecting:
    """Solves the tangents of one nonlinear problem in turn. They differ less and less, so only
    games 1, 2, 4, 8 and so on find a new critic and new terms to offer. The others choose among the
    last."""

    def __init__(self) -> None:
        self._games, self._last = 0, dict[str, tuple[Link, Selection]]()

    def solve(self, staged: StagedProblem, settings: Settings) -> Solution:
        """The next tangent's game."""
        self._games += 1
        return _solve(staged, settings, self._choose, whole=True)

    def _choose(self, link: Link) -> Selection:
        name, problem = link.problem.names[0], link.standard
        before, kept = self._last.get(name, (link, None))
        if kept is None or kept.search is None or self._games.bit_count() == 1:
            found = select(problem, link.stages, link.scale, defers(problem), _pilot_rows(problem))
        else:
            pairs = zip(kept.functions(kept.pilot()), before.levels - link.levels, strict=True)
            units = np.array([before.scale, 1.0]) / link.scale
            found = select_again(
                problem, kept, [Mixture.of([f, Line(shift)], units) for f, shift in pairs]
            )
        self._last[name] = link, found
        return found


def share(staged: StagedProblem, settings: Settings, of_controls: bool) -> list[SharedSelection]:
    """What the folds of each link can share. Unless they need curves `of_controls` alone, they
    leave those to the controls' predictions."""
    shared, pilot = list[SharedSelection](), _pilot_rows(staged.problem)

    def choose(link: Link) -> Selection:
        defer = defers(link.problem) and not of_controls
        shared.append(
            SharedSelection.of(select(link.standard, link.stages, link.scale, defer, pilot))
        )
        return shared[-1].selection

    _solve(staged, settings, choose, whole=False)
    return shared


def solve_without(
    staged: StagedProblem, settings: Settings, shared: Sequence[SharedSelection], held: Array
) -> Solution:
    """The game on the rows not `held`. The last linear step is left to the caller."""
    links = iter(shared)
    return _solve(staged, settings, lambda link: next(links).without(link.standard, held), False)


class Link(NamedTuple):
    """The functions that are selected together: their problem, the same in units of `scale` about
    their `levels`, and their first stages."""

    problem: Problem
    standard: Problem
    stages: Sequence[FirstStage | None]
    levels: Array
    scale: float


def _solve(
    staged: StagedProblem, settings: Settings, choose: Callable[[Link], Selection], whole: bool
) -> Solution:
    """A chain goes link by link, each with the earlier functions held. Selected together, a later
    link would shrink them all toward zero, where its own residual has no noise."""
    problem = staged.problem
    levels, scale = settings.standardization(problem)
    variance = (problem.spread() / scale) ** 2
    absorbs = any(each.fixed_effects for each in problem.conditions)
    in_turn = problem.is_chain and (is_chosen(problem) or absorbs)
    bounded = any(domain.unknown.bound for domain in problem.domains)
    games: list[ProjectedGame] = []
    curves: list[Curve] = []
    choices: list[Choice] = []
    while len(curves) < len(problem.domains):
        part = problem.link(curves) if in_turn else problem
        own = slice(len(curves), len(curves) + 1 if in_turn else None)
        standard = part.standardized(levels[own], scale)
        link = Link(part, standard, staged.stages[own], levels[own], scale)
        games.append(ProjectedGame.of(standard, choose(link), scale))
        game = _game(games)
        exact = isinstance(game.maximizer, BestResponse) and not bounded
        tol = (EXACT_TOL if exact else _CONIC_TOL) if settings.tol is None else settings.tol
        result = game.play(1, tol * variance)
        found = _curves(link, games[-1], result.x.function.coefficients)
        choices += games[-1].choices if whole else []
        if whole and defers(part):
            function, chosen = control_curves(part, part.residuals(found)[0] / scale)
            found = [evolve(found[0], departure=Mixture.of([found[0].departure, function], [1, 1]))]
            choices += chosen
        if in_turn and (whole or len(curves) + 1 < len(problem.domains)):
            found = [_completed(part, link.stages[0], *found)]
        curves += found
    return Solution(game, result, curves, scale, choices)


def _curves(link: Link, game: ProjectedGame, coordinates: Array) -> list[Curve]:
    functions = game.functions(coordinates[-game.effects.shape[1] :])
    return [
        Curve(domain.unknown.name, domain.encoder, Line(float(level)), link.scale, function)
        for domain, level, function in zip(
            link.problem.domains, link.levels, functions, strict=True
        )
    ]


def _completed(link: Problem, stage: FirstStage | None, curve: Curve) -> Curve:
    """With the fixed effects. A universal class also gets what only trees found in the controls,
    and the slopes at which a strong first stage's own moments hold, as they do between trees.
    With so many endogenous columns that their lines are shrunk, those slopes stay as they are.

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
