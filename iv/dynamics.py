"""Which players and round weights solve a moment game, given its oracles."""

from typing import Any

import numpy as np

from games import FullyCorrective, LineSearch, Result, ZeroSumGame
from iv.moments import MomentLoss
from oracles import Product, Quadratic, Span
from players import BestResponse, BeTheLeader, FollowTheLeader

EXACT_TOL = 1e-7
# Short steps along many random trees average out the roughness of each.
_SHRINKAGE = 0.2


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
    weights = FullyCorrective() if learner.exact and critic.exact else LineSearch(_SHRINKAGE)
    return ZeroSumGame(loss, BestResponse(learner), FollowTheLeader(critic), weights=weights)


def has_closed_form(learner: Product, critic: Product) -> bool:
    """Whether `solve_closed_form` applies."""
    return learner.exact and all(isinstance(f, Span) and f.unconstrained for f in critic.factors)


def solve_closed_form(loss: MomentLoss, learner: Product, critic: Product, tol: float) -> Result:
    """One round: the learner opens by minimising the game with its linear critics eliminated.

    The gap is still measured on the whole game, so it checks the elimination.
    """
    spans: Any = critic.factors
    opener = FollowTheLeader(learner, opening=loss.eliminated(spans))
    return ZeroSumGame(loss, opener, BestResponse(critic)).play(1, tol)


def resolution(
    loss: MomentLoss, critic: Product, rng: np.random.Generator, variance: float
) -> float:
    """The smallest gap that a greedy critic can tell from noise.

    Random signs on the residuals remove their signal and keep their spread, so what the critic
    then finds is noise. Twice that allows for its variation. A ridge μ adds the penalty that the
    solution itself pays, unless the learner's response, with noise divided by μ, resolves that.
    """
    start = loss.maximizer_objective(np.zeros(loss.shape[0]))
    found = []
    for _ in range(3):
        noise = Quadratic(start.curvature, start.linear * rng.choice([-1.0, 1.0], critic.size))
        action = None
        for _ in range(3):  # a critic that builds on its last answer needs a few
            action = critic.minimize(noise, action, rng)
            found.append(-noise.value(np.asarray(action)))
    floor = max(2 * float(np.mean(found)), EXACT_TOL * variance)
    if loss.ridge is None:
        return floor
    mu = loss.ridge.sum(axis=1)
    residual = max(moment.weights @ moment.outcome**2 for moment in loss.moments)
    return floor + float(np.minimum(mu * residual, floor / mu).sum())
