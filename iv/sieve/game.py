"""The moment game between sieves, on as many rows as it has moments and penalties."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag

from games import ZeroSumGame, solve_exactly
from iv.curves import Curve, Line
from iv.moments import Moment, MomentLoss
from iv.problem import Problem
from iv.sieve.compressed import Compressed
from iv.solution import EXACT_TOL, Settings, Solution
from oracles import Function, Oracle, Product, Quadratic, Space, Span
from players import BestResponse, FollowTheLeader
from saddleplay.slices import spans

_CONIC_TOL = 1e-5


def solve(problem: Problem, settings: Settings) -> Solution:
    """Tune, and then play.

    A chain is tuned link by link, each with the earlier functions held. Tuned together, a later
    link would shrink them all toward zero, where its own residual has no noise.
    """
    levels, scale = settings.standardization(problem)
    standard = problem.standardized(levels, scale)
    variance = (problem.spread() / scale) ** 2
    tunes = any(domain.unknown.learner.fixed_penalty is None for domain in problem.domains)
    in_turn = tunes and problem.is_chain
    bounded = any(domain.unknown.bound for domain in problem.domains)
    links: list[Compressed] = []
    functions: list[Function] = []
    while len(functions) < len(problem.domains):
        links.append(Compressed.of(standard.link(functions) if in_turn else standard, scale))
        game = _game(links)
        reachable = (
            EXACT_TOL if isinstance(game.maximizer, BestResponse) and not bounded else _CONIC_TOL
        )
        result = game.play(1, (reachable if settings.tol is None else settings.tol) * variance)
        places = zip(links, spans(link.effects.shape[1] for link in links), strict=True)
        functions = [
            f for link, at in places for f in link.functions(result.x.function.coefficients[at])
        ]
    curves = [
        Curve(domain.unknown.name, domain.reader, Line(float(level)), scale, function)
        for domain, level, function in zip(problem.domains, levels, functions, strict=True)
    ]
    choices = [choice for link in links for choice in link.choices]
    return Solution(game, result, curves, scale, choices)


def _game(links: Sequence[Compressed]) -> ZeroSumGame:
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
        # The critic's best response is the residual itself, which leaves least squares.
        opener = FollowTheLeader(learner, opening=Quadratic.around(-outcome, 2.0))
        return ZeroSumGame(loss, opener, BestResponse(Space(len(outcome))))
    tests = np.pad(block_diag(*(link.tests for link in links)), ((0, len(penalties)), (0, 0)))
    critic = Span(tests, Product(*critics))
    # A limited critic has no closed form, but the game is small enough for one conic solve.
    saddle = solve_exactly(ZeroSumGame(loss, FollowTheLeader(learner), FollowTheLeader(critic)))
    return ZeroSumGame(
        loss,
        FollowTheLeader(learner, opening=Quadratic.around(saddle.x)),
        FollowTheLeader(critic, opening=Quadratic.around(saddle.y)),
    )
