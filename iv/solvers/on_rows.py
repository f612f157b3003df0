"""From a problem to a game on its rows, and from the game's result to curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import evolve

from games import Result, ZeroSumGame
from iv.first_stage.strength import StagedProblem
from iv.model.curves import Curve, Line
from iv.model.problem import Domain, EncodedCondition, Problem
from iv.solution import EXACT_TOL, Settings, Solution
from iv.solvers import dynamics
from iv.solvers.baseline import Baseline, LinearTerms
from iv.solvers.loss import Moment, MomentLoss
from oracles import Array, Forest, GrowingHull, Oracle, PairingError, Product, SoftVote
from saddleplay.slices import spans

_TEXTBOOK_ROUNDS = 100


def solve(staged: StagedProblem, settings: Settings) -> Solution:
    """Play around a baseline, if the problem has an equation for each function."""
    problem = staged.problem
    unknowns = [domain.unknown for domain in problem.domains]
    is_textbook = settings.dynamics == "textbook"
    classes = [each.learner for each in unknowns]
    in_units = is_textbook or any(each.has_units for each in classes)
    baseline = settings.baseline
    if baseline == "auto":
        # A limit that the user put on g itself must not move to g's departure from a line.
        baseline = "mean" if in_units else "linear"
        if is_textbook or any(each.bound or not each.learner.rescales for each in unknowns):
            baseline = "zero"
    in_units |= any(each.adversary.has_units for each in problem.conditions)
    levels = problem.levels() * (baseline != "zero")
    spread = problem.spread()
    scale = 1.0 if in_units else spread
    loss = moment_loss(problem.standardized(levels, scale))
    linear = None
    if problem.equations and (
        baseline != "zero" or any(e.fixed_effects for e in problem.equations)
    ):
        linear = _baseline(staged, loss.moments, baseline)
        loss = evolve(loss, free=linear)

    reach = dynamics.reach(loss, is_textbook)
    learners = [_learner(domain, settings, scale, reach) for domain in problem.domains]
    critics = [_critic(each, settings) for each in problem.conditions]
    game, result = _play(
        problem, loss, Product(*learners), Product(*critics), settings, (spread / scale) ** 2
    )

    parts = zip(problem.domains, levels, result.x.function.functions, strict=True)
    curves = [
        Curve(d.unknown.name, d.encoder, Line(float(level)), scale, f) for d, level, f in parts
    ]
    if linear is not None:
        fits = zip(
            linear.terms,
            curves,
            linear.solve(evolve(loss, free=None).residuals(result.x)),
            strict=True,
        )
        curves = [
            terms.added_to(curve, sizes, effects, scale)
            for terms, curve, (sizes, _, effects) in fits
        ]
    diverged = is_textbook and result.upper > dynamics.unexplained(loss)
    return Solution(game, result, curves, scale, diverged=diverged)


def _baseline(staged: StagedProblem, moments: Sequence[Moment], kind: str) -> Baseline:
    """A "linear" one leaves out the treatments that the instruments move no more than noise
    would, since their slopes could be anything."""
    terms = []
    for j, (equation, stage) in enumerate(
        zip(staged.problem.equations or (), staged.stages, strict=True)
    ):
        coefficient = moments[j].coefficients[j]
        if stage is None or kind != "linear":
            terms.append(LinearTerms.constant(equation, coefficient, int(kind != "zero")))
            continue
        terms.append(
            LinearTerms.of_stage(stage, coefficient, stage.moved, staged.problem.is_flexible)
        )
    return Baseline(terms, moments)


def moment_loss(problem: Problem) -> MomentLoss:
    """Each argument of a function has n coordinates of its own, and so has each term of a
    functional: a moment of no weight, whose source rewards the critic."""
    slots = spans(len(domain.points) for domain in problem.domains)
    moments, nothing = [], np.broadcast_to(0.0, len(problem))
    for each in problem.conditions:
        coefficients: list[Any] = [0.0] * slots[-1].stop
        for function, slot, coefficient in each.calls:
            place = slots[function].start + slot
            coefficients[place] = coefficients[place] + coefficient
        moments.append(Moment(each.outcome, tuple(coefficients), each.weights))
        for probe in each.probes:
            source = each.weights * probe.coefficient
            moments.append(Moment(nothing, (0.0,) * len(coefficients), nothing, source))
    if not any(domain.unknown.ridge for domain in problem.domains):
        return MomentLoss(tuple(moments))
    if not all(domain.unknown.ridge for domain in problem.domains):
        raise PairingError("Outside a game between sieves, give every unknown a ridge, or none.")
    ridge = [(d.unknown.ridge or 0) * support for d in problem.domains for support in d.supports]
    return MomentLoss(tuple(moments), np.array(ridge))


def _learner(domain: Domain, settings: Settings, scale: float, reach: float) -> Oracle:
    """The oracle within the function's bound. One with no ridge and no limit gets `reach`."""
    unknown, (X, support) = domain.unknown, domain.stacked
    learner, bound = unknown.learner, unknown.bound and unknown.bound / scale
    if unknown.ridge:
        return learner.on(X, support, bound)
    if (
        isinstance(learner, Forest)
        and learner.criterion is None
        and settings.dynamics != "textbook"
    ):
        learner = evolve(learner, criterion=SoftVote(reach))
    return learner.on(X, support, bound or (None if learner.is_bounded else reach))


def critic_sample(condition: EncodedCondition) -> tuple[Array, Array]:
    """The points at which a critic is read, and their weights. A functional's have none."""
    X, weights = condition.given, condition.weights
    if probes := condition.probes:
        X = np.vstack([X, *(probe.points for probe in probes)])
        weights = np.pad(weights, (0, len(probes) * len(weights)))
    return X, weights


def _critic(condition: EncodedCondition, settings: Settings) -> Oracle:
    oracle = condition.adversary.on(*critic_sample(condition))
    # A convex class is its own hull, which only the textbook does not use.
    if settings.hull and (settings.dynamics == "textbook" or not oracle.exact):
        return GrowingHull(oracle, settings.hull)
    return oracle


def _play(
    problem: Problem,
    loss: MomentLoss,
    learner: Product,
    critic: Product,
    settings: Settings,
    variance: float,
) -> tuple[ZeroSumGame, Result]:
    rng = np.random.default_rng(settings.random_state)
    tol = None if settings.tol is None else settings.tol * variance
    options: dict[str, Any] = {"random_state": rng, "progress": settings.verbose}
    if settings.dynamics == "textbook":
        game = dynamics.textbook(loss, learner, critic)
        return game, game.play(settings.n_iter or _TEXTBOOK_ROUNDS, tol, **options)
    if tol is None and learner.exact and critic.exact:
        tol = EXACT_TOL * variance
    elif tol is None:
        signal, noise = dynamics.signal_and_noise(loss, critic, problem.clusters, rng)
        tol = dynamics.resolution(loss, float(noise.sum()), variance)
        rounds = dynamics.earned_rounds(loss, signal, noise, EXACT_TOL * variance)
        options |= {"min_rounds": rounds, "check_every": 20}
    players = [d.unknown.player for d in problem.domains], [r.player for r in problem.conditions]
    if any(players[0]) or any(players[1]):
        game = dynamics.chosen(loss, learner, critic, *players)
    elif dynamics.has_closed_form(loss, learner, critic):
        game = dynamics.closed_form(loss, learner, critic)
        return game, game.play(1, tol)
    else:
        game = dynamics.adaptive(loss, learner, critic)
    return game, game.play(settings.n_iter or dynamics.most_rounds(game), tol, **options)
