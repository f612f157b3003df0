"""Which players and round weights solve a moment game, given its oracles."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from games import FullyCorrective, Geometric, LineSearch, ZeroSumGame
from iv.model.clusters import Clusters
from iv.solvers.loss import MomentLoss
from oracles import Array, GrowingHull, Oracle, Product, Quadratic, Span
from players import BestResponse, BeTheLeader, FollowTheLeader, OptimisticFollowTheLeader, Team
from saddleplay.linalg import effective_rows

_GREEDY_TOL = 1e-3  # of y's variance: closer than this, shallow trees take many rounds for little
_SHRINKAGE = 0.1
_MOST_SHORT_STEPS = 70
_SIGN_DRAWS = 3
_FAINT, _CLEAR = 1.0, 1.6
"""Ratios of a critic's signal to its noise. Rounds that chase only noise drift toward least
squares, so the first earns none, and the second earns them all."""
LONG_STEPS_FROM = (_MOST_SHORT_STEPS * _SHRINKAGE / 0.9) ** 4  # rows, by `_length`


def textbook(loss: MomentLoss, learner: Product, critic: Product) -> ZeroSumGame:
    """Equal weights. The critic follows the leader, starting from the learner at zero."""
    opening = loss.maximizer_objective(np.zeros(learner.size))
    responder = BestResponse if loss.ridge is None else BeTheLeader
    return ZeroSumGame(loss, responder(learner), FollowTheLeader(critic, opening=opening))


def adaptive(loss: MomentLoss, learner: Product, critic: Product) -> ZeroSumGame:
    """The critic answers the average learner, the learner answers that, and weights adapt.

    This is the conditional gradient method, whose steps only go downhill, so a small ridge cannot
    make it overshoot as equal weights do.
    """
    exact = learner.exact and critic.exact
    if exact and loss.ridge is not None:
        return _accelerated(loss, loss.ridge, learner, critic)
    weights = (
        FullyCorrective() if exact else LineSearch(min(_length(loss) / least_rounds(loss), 1.0))
    )
    players = BestResponse(learner), FollowTheLeader(critic)
    return ZeroSumGame(loss, *players, weights=weights, track_regret=exact)


def _accelerated(loss: MomentLoss, ridge: Array, learner: Product, critic: Product) -> ZeroSumGame:
    """Nesterov's method: a linear rate in the root of the condition number κ ≈ 1 + 1/μ.

    The learner's first objective carries an extra Eₙ[g²] of the moments' own size, which damps the
    opening swing and fades as the weights grow. Optimism amplifies noise, so trees do not get it.
    """
    mu = ridge.sum(axis=1, keepdims=True)
    # The largest curvature that the moments can give a unit of Eₙ[g²].
    steepest = sum(
        np.max(sum(c**2 for c in moment.coefficients) * moment.weights / (ridge / mu).min(axis=0))
        for moment in loss.moments
    )
    damping = Quadratic((steepest * ridge / mu).ravel(), np.zeros(learner.size))
    return ZeroSumGame(
        loss,
        BeTheLeader(learner, regularizer=damping),
        OptimisticFollowTheLeader(critic),
        weights=Geometric(1 / (1.3 * np.sqrt(1 + steepest / mu.min()))),
    )


def unexplained(loss: MomentLoss) -> float:
    """The largest mean square of a moment's residual before the learner has moved."""
    residuals = loss.residuals(np.zeros(loss.shape[0])).reshape(len(loss.moments), -1)
    return max(float(m.weights @ r**2) for m, r in zip(loss.moments, residuals, strict=True))


def reach(loss: MomentLoss, is_textbook: bool) -> float:
    """The default bound.

    g can range wider than y where the confounder offsets it, and soft votes use a fraction of the
    bound. A line search pays nothing for slack, but equal weights jump by the whole bound.
    """
    read = np.concatenate([moment.weights > 0 for moment in loss.moments])
    widest = float(np.abs(loss.residuals(np.zeros(loss.shape[0]))[read]).max()) or 1.0
    return widest if is_textbook else 12 * widest


def _length(loss: MomentLoss) -> float:
    """How many whole line-search steps greedy oracles take, whatever the gap. That sinks into the
    critic's noise well before the curve stops improving. Stopping is the regulariser, so it must
    relax as n grows."""
    return 0.9 * min(effective_rows(m.weights) for m in loss.moments if m.source is None) ** 0.25


def least_rounds(loss: MomentLoss) -> int:
    """The rounds that share that length. Short steps along many random trees average out the
    roughness of each, but past a limit the steps grow instead, so that time is linear in n."""
    return min(round(_length(loss) / _SHRINKAGE), _MOST_SHORT_STEPS)


def most_rounds(game: ZeroSumGame) -> int:
    """The default limit. Fully corrective rounds are few and dear, accelerated ones the reverse."""
    return {FullyCorrective: 200, Geometric: 20_000}.get(type(game.weights), 1000)


def chosen(
    loss: MomentLoss,
    learner: Product,
    critic: Product,
    learners: Sequence[Any],
    critics: Sequence[Any],
) -> ZeroSumGame:
    """Equal weights, between the player classes that a declaration names. A block with none
    follows the leader, or as a learner's does what it would in the textbook."""
    opposed = any(getattr(each, "looks_ahead", False) for each in critics)
    responder = FollowTheLeader if opposed else BestResponse if loss.ridge is None else BeTheLeader
    sides = (learners, learner, responder), (critics, critic, FollowTheLeader)
    minimizer, maximizer = (
        Team(*((kind or default)(own) for kind, own in zip(kinds, oracle.factors, strict=True)))
        for kinds, oracle, default in sides
    )
    return ZeroSumGame(loss, minimizer, maximizer)


def has_closed_form(loss: MomentLoss, learner: Product, critic: Product) -> bool:
    """Whether `closed_form` applies."""
    return (
        learner.exact
        and all(isinstance(factor, Span) for factor in learner.factors)
        and all(isinstance(f, Span) and f.unconstrained for f in critic.factors)
        and all(moment.source is None for moment in loss.moments)
    )


def closed_form(loss: MomentLoss, learner: Oracle, critic: Product) -> ZeroSumGame:
    """One round: the learner opens by minimising the game with its linear critics eliminated.

    The gap is still measured on the whole game, so it checks the elimination.
    """
    opener = FollowTheLeader(learner, opening=loss.eliminated(critic.factors))
    return ZeroSumGame(loss, opener, BestResponse(critic))


def signal_and_noise(
    loss: MomentLoss, critic: Product, clusters: Clusters, rng: np.random.Generator
) -> tuple[Array, Array]:
    """For each moment, what a greedy critic finds before the learner has moved, and what it finds
    once each cluster's residuals have a random sign. That removes their signal, and keeps their
    spread."""
    start = loss.maximizer_objective(np.zeros(loss.shape[0]))
    # A critic that builds on its last answer needs a few.
    answers = 3 if any(isinstance(each, GrowingHull) for each in critic.factors) else 1

    def found(signs: Array | float) -> Array:
        slopes = start.linear.reshape(len(loss.moments), -1) * signs
        objective, action, values = Quadratic(start.curvature, slopes.ravel()), None, []
        for _ in range(answers):
            action = critic.minimize(objective, action, rng)
            f = np.asarray(action)
            values.append((-f * (slopes.ravel() + start.curvature * f / 2)).reshape(slopes.shape))
        return np.asarray(sum(each.sum(axis=1) for each in values) / answers)

    # Dealt out by rank, the signs do not depend on the order of the rows.
    ranks = clusters.totals(start.linear.reshape(len(loss.moments), -1).T).sum(axis=1).argsort()
    draws = rng.choice([-1.0, 1.0], (_SIGN_DRAWS, clusters.count))
    draws[:, ranks] = draws.copy()
    signs = map(clusters.spread, draws)
    return found(1.0), np.mean([found(each) for each in signs], axis=0)


def resolution(loss: MomentLoss, noise: float, variance: float) -> float:
    """The smallest gap that a greedy critic can tell from its noise, which is twice that to allow
    for its variation. A ridge μ adds the penalty that the solution itself pays, unless the
    learner's response, with noise divided by μ, resolves that."""
    floor = max(2 * noise, _GREEDY_TOL * variance)
    if loss.ridge is None:
        return floor
    mu = loss.ridge.sum(axis=1)
    return floor + float(np.minimum(mu * unexplained(loss), floor / mu).sum())


def earned_rounds(loss: MomentLoss, signal: Array, noise: Array, rounding: float) -> int:
    """The share of the `least_rounds` that the clearest moment's signal earns. The learner first
    moves in round two, which it must not if all that the critic found is `rounding`."""
    share = np.interp(np.max(signal / noise.clip(min=rounding)), [_FAINT, _CLEAR], [0, 1])
    return max(round(share * least_rounds(loss)), 2) if signal.sum() > rounding else 1
