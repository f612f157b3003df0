"""Players that take one step from their last point."""

from typing import ClassVar

import numpy as np
from attrs import field, frozen

from oracles import Action, Objective
from players.base import Turn
from players.geometry import Euclidean, Geometry
from players.regularized import Pull, Regularized


@frozen(eq=False)
class MirrorDescent(Regularized):
    """xₜ₊₁ minimises wₜ⟨∇ℓₜ(xₜ), x⟩ + λ·D(x, xₜ). `Regularized` explains λ and the regret.

    When a self-tuned λ grows, the increase pulls toward the centre, not the last point. Without
    that, a changing rate can have linear regret in the entropic geometry.

    >>> from oracles import Linear, Simplex
    >>> from players import play_online
    >>> losses = [Linear(np.log([1.0, 3.0]))] * 2
    >>> play_online(MirrorDescent(Simplex(2), rate=1), losses).moves[1].action
    array([0.75, 0.25])
    """

    linearizes: ClassVar[bool] = True
    separable = Regularized._moves_by_blocks

    def near(self, state: Pull) -> Objective:
        """λ·D(x, the last point)."""
        return self.geometry.divergence(np.asarray(state.point)) * state.strength

    def play(self, state: Pull, turn: Turn) -> Action:
        upcoming = self.upcoming(state, turn)
        if upcoming is None or not turn.weight:
            return state.point
        target = upcoming * turn.weight
        if state.strength:
            target = target + self.near(state)
        return self.oracle.minimize(target, turn.previous, turn.rng)

    def observe(self, state: Pull, action: Action, objective: Objective, weight: float) -> Pull:
        x = np.asarray(action)
        slope = objective.tangent(x)
        strength = self.strengthened(state, x, slope, weight)
        point = action
        if strength > state.strength or (strength and not self.looks_ahead):
            target = (objective if self.looks_ahead else slope) * weight + self.near(state)
            if strength > state.strength:
                target = target + state.anchoring * (strength - state.strength)
            # No generator reaches `observe`, so a random oracle is seeded from the round itself.
            rng = None if self.oracle.exact else np.random.default_rng(abs(hash(slope.value(x))))
            point = self.oracle.minimize(target, state.point, rng)
        return Pull(
            strength, state.anchor, state.anchoring, state.reach, point, None, slope, state.carried
        )


@frozen(eq=False)
class OptimisticMirrorDescent(MirrorDescent):
    """`MirrorDescent`, playing one more step along the last gradient as a guess at the next."""

    optimistic: ClassVar[bool] = True


@frozen(eq=False)
class Extragradient(OptimisticMirrorDescent):
    """Korpelevich's extragradient method, which in other geometries is Nemirovski's mirror prox.

    A game precedes each round by a probe, of weight zero, in which the player stays at its point
    zₜ. It then plays xₜ, one step from zₜ along the probe's gradient, and zₜ₊₁ is one step from zₜ
    along the gradient at xₜ. The regret bound is that of `Regularized`, with the probe's gradient
    as the guess. If the game's gradients are L-Lipschitz and the rate is at most 1/L, the gap of
    the averages is at most (Rₓ + R_y) / (rate·T). On a stream, any round of weight zero is a probe.

    >>> from games import BilinearLoss, ZeroSumGame
    >>> from oracles import Box
    >>> sides = [Extragradient(Box(1), rate=0.5, initial=[1])] * 2
    >>> ZeroSumGame(BilinearLoss([[1]]), *sides).play(200).last_gap < 1e-6
    True
    """

    probes: ClassVar[bool] = True


@frozen(eq=False)
class ProximalResponse(MirrorDescent):
    """xₜ minimises wₜ·ℓₜ(x) + λ·D(x, xₜ₋₁): a best response held near the last one."""

    looks_ahead: ClassVar[bool] = True


@frozen(eq=False)
class GradientDescent(MirrorDescent):
    """xₜ₊₁ is the projection of xₜ − rate·wₜ∇ℓₜ(xₜ): `MirrorDescent` in the Euclidean geometry.

    >>> from oracles import Box, Linear
    >>> from players import play_online
    >>> player = GradientDescent(Box(1), rate=0.75)
    >>> [move.action.item() for move in play_online(player, [Linear(np.ones(1))] * 3).moves]
    [0.0, -0.75, -1.0]
    """

    geometry: Geometry = field(default=Euclidean(), init=False, repr=False)


@frozen(eq=False)
class OptimisticGradientDescent(GradientDescent):
    """`GradientDescent`, playing one more step along the last gradient as a guess at the next."""

    optimistic: ClassVar[bool] = True
