"""The game in which networks learn their features, before their last layers become sieves."""

from __future__ import annotations

from typing import Any

import numpy as np
from attrs import evolve, frozen

from games import Round, ZeroSumGame
from iv.first_stage.strength import StagedProblem
from iv.model.problem import Problem
from iv.solution import Settings
from iv.solvers.loss import MomentLoss
from iv.solvers.on_rows import critic_sample, moment_loss
from oracles import Action, Array, Features, Fitted, Network, Objective, Oracle, Product, Quadratic
from oracles.actions import Mixture
from oracles.classes.network import HELD_FOLDS
from players import BestResponse, Player
from players.base import Turn

_MOST_ROUNDS = 20
_PATIENCE = 3  # rounds in which no critic finds a moment that fails on the held-out rows


@frozen(eq=False)
class Majorizing(Player):
    """xₜ₊₁ minimises the tangent of ℓₜ plus ½·Σ curvatureᵢ·(xᵢ − xₜᵢ)², from zero.

    If the curvature is at least that of max_y ℓ(x, y), this bounds it from above, so each step
    against a best response goes downhill.
    """

    curvature: Array

    def start(self, anchor: Action | None = None) -> Objective | None:
        return None

    def play(self, state: Objective | None, turn: Turn) -> Action:
        if state is None:
            product: Any = self.oracle
            return product.join([Fitted(np.zeros(own.size), Mixture()) for own in product.factors])
        return self.oracle.minimize(state, turn.previous, turn.rng)

    def observe(self, state: Any, action: Action, objective: Objective, weight: float) -> Objective:
        x = np.asarray(action)
        return objective.tangent(x) + Quadratic.around(x, self.curvature)


class WithoutGap(MomentLoss):
    """With no gap, which would cost a training of each network and certify nothing."""

    __slots__ = ()

    def bounds(self, position: Any) -> Any:
        return None


def has_networks(problem: Problem) -> bool:
    """Whether any class has features to learn."""
    return any(isinstance(each, Network) for each in problem.classes)


def frozen_networks(staged: StagedProblem, linear: Problem, settings: Settings) -> StagedProblem:
    """With each network as the sieve of its last layer, trained on a `linear` form of the problem.
    In that game a default network stands in for any other class."""
    problem, rng = staged.problem, np.random.default_rng(settings.random_state or 0)
    clusters = problem.clusters
    held = clusters.folds(HELD_FOLDS, rng.permutation(clusters.count)) == 0
    linear = linear.standardized(linear.levels(), linear.spread())
    plain = tuple(evolve(d, unknown=evolve(d.unknown, ridge=None)) for d in linear.domains)
    loss = WithoutGap(moment_loss(evolve(linear, domains=plain)).moments)

    def oracle(kind: Any, X: Array, weights: Array) -> Oracle:
        if not np.ptp(X, axis=0).any():
            return Features().on(X, weights)
        network = kind if isinstance(kind, Network) else Network()
        return network.on(X, weights, held=np.resize(held, len(X)))

    learner = Product(*(oracle(d.unknown.learner, *d.stacked) for d in problem.domains))
    critic = Product(*(oracle(c.adversary, *critic_sample(c)) for c in problem.conditions))
    payoffs: list[float] = []

    def holds(played: Round) -> bool:
        objective, f = loss.maximizer_objective(played.x), np.asarray(played.y)
        each = -f * (objective.curvature * f / 2 + objective.linear)
        payoffs.append(each @ np.resize(held, len(f)))
        return len(payoffs) > _PATIENCE and max(payoffs[-_PATIENCE:]) <= 0

    game = ZeroSumGame(
        loss, Majorizing(learner, _curvature(loss)), BestResponse(critic), track_regret=False
    )
    result = game.play(_MOST_ROUNDS, callback=holds, random_state=rng, progress=settings.verbose)
    functions = [*result.last_x.function.functions, *result.last_y.function.functions]
    classes = [
        (function.frozen() if hasattr(function, "frozen") else Features())
        if isinstance(kind, Network)
        else kind
        for kind, function in zip(problem.classes, functions, strict=True)
    ]
    return evolve(staged, problem=problem.with_classes(classes))


def _curvature(loss: MomentLoss) -> Array:
    """A diagonal bound on that of Σ w·r², by Cauchy and Schwarz over each residual's terms."""
    total = np.zeros((len(loss.moments[0].coefficients), len(loss.moments[0].weights)))
    for moment in loss.moments:
        count = sum(bool(np.any(each)) for each in moment.coefficients)
        for own, coefficient in zip(total, moment.coefficients, strict=True):
            own += 2 * count * moment.weights * coefficient**2
    return total.ravel()
