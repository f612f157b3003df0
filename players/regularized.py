"""Players that stay near an anchor, with a strength λ = 1/rate that can tune itself."""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from attrs import Factory, converters, define, evolve, field, frozen
from attrs.validators import gt, optional

from oracles import Action, Array, Objective, PairingError
from oracles.actions import as_point
from players.base import Player, Turn
from players.geometry import Distributions, Entropic, Euclidean, Geometry
from players.leaders import plus
from players.move import Move


@define(eq=False)
class Pull:
    """A regularised player's state."""

    strength: float
    anchor: Action
    anchoring: Objective
    """The divergence from the anchor."""
    reach: float
    """The square root of the largest such divergence."""
    point: Action
    """The last iterate of a descent player."""
    total: Objective | None = None
    """The weighted sum of a leader's past objectives and its regulariser."""
    last: Objective | None = None
    carried: float = 0.0
    """The strength that it brought through the last restart."""


@frozen(eq=False)
class Regularized(Player):
    """What the regularised leaders and the descent players share.

    `geometry` gives the divergence D: by default entropic on a simplex, and else Euclidean. Let R
    be the largest divergence from the first action, which is `initial` or the set's centre, and aₜ
    = wₜ‖∇ℓₜ(xₜ) − guessₜ‖ the surprise of round t. With no `rate`, the strength is λₜ = √(Σₛ₌₁..ₜ₋₁
    aₛ² / R), which needs a bounded set and makes play independent of the losses' scale. Either way
    the regret is at most

        λ_{T+1}·R + Σ min(aₜ² / (2λₜ), diameter·aₜ),

    and with no rate that is O(√(R·Σ aₜ²)). A player that looks ahead pays the first term only.
    """

    rate: float | None = field(default=None, validator=optional(gt(0)))
    geometry: Geometry = field(
        default=Factory(
            lambda self: Entropic() if isinstance(self.oracle, Distributions) else Euclidean(),
            takes_self=True,
        ),
        kw_only=True,
    )
    initial: Array | None = field(
        default=None, converter=converters.optional(as_point), kw_only=True, repr=False
    )
    optimistic: ClassVar[bool] = False
    linearizes: ClassVar[bool] = False

    @property
    def _moves_by_blocks(self) -> bool:
        # A strength that tuned itself would be shared between the simplices.
        return self.rate is not None and type(self.geometry) in (Entropic, Euclidean)

    def start(self, anchor: Action | None = None) -> Pull:
        first = self.geometry.anchored(anchor) if isinstance(anchor, np.ndarray) else anchor
        if first is None:
            first = self.oracle.center() if self.initial is None else self.initial
        if np.shape(first) != (self.oracle.size,):
            raise PairingError(
                f"initial has shape {np.shape(first)}, but the set has size {self.oracle.size}."
            )
        given = first is self.initial and isinstance(self.geometry, Euclidean)
        if given and self.oracle.exact and not self.oracle.contains(np.asarray(first)):
            raise PairingError(f"initial lies outside the {type(self.oracle).__name__}.")
        reach = 1.0
        if self.rate is None or isinstance(self.geometry, Entropic):
            reach = math.sqrt(self.geometry.extent(self.oracle, np.asarray(first))[0]) or 1.0
        if math.isinf(reach):
            raise PairingError(
                f"{type(self).__name__} tunes its rate from the size of its set, but this"
                f" {type(self.oracle).__name__} is unbounded. Pass rate=, or bound the set."
                " For a Lagrangian, games.primal_dual needs neither."
            )
        anchoring = self.geometry.divergence(np.asarray(first))
        return Pull(1 / self.rate if self.rate else 0.0, first, anchoring, reach, first)

    def restarted(self, state: Pull, anchor: Action) -> Pull:
        fresh = self.start(anchor)
        if self.rate or not self.optimistic:
            return fresh
        # From zero again, it would leap across the set and lose the anchor. In a smooth game the
        # strength stops growing at the very edge of stability, so the epoch's growth counts twice.
        strength = 2 * state.strength - min(state.carried, state.strength)
        return evolve(fresh, strength=strength, carried=strength)

    def upcoming(self, state: Pull, turn: Turn) -> Objective | None:
        """What stands in for this round's objective."""
        if self.looks_ahead:
            return turn.current
        return state.last if self.optimistic else None

    def surprise(self, state: Pull, x: Array, objective: Objective, weight: float) -> float:
        """aₜ."""
        slope = objective.gradient(x)
        if self.optimistic and state.last is not None:
            slope = slope - state.last.gradient(x)
        return weight * self.geometry.dual_norm_on(self.oracle, slope)

    def strengthened(self, state: Pull, x: Array, objective: Objective, weight: float) -> float:
        """λₜ₊₁."""
        if self.rate:
            return state.strength
        return math.hypot(state.strength, self.surprise(state, x, objective, weight) / state.reach)

    def discount(self, state: Pull, factor: float) -> Pull:
        total = state.total and state.total * factor
        # The floor keeps the rate 1/λ finite, long after λ has ceased to matter.
        return evolve(
            state, strength=max(factor * state.strength, min(state.strength, 1e-150)), total=total
        )

    def regret_bound(self, moves: Sequence[Move]) -> float | None:
        state, stability = self.start(), 0.0
        radius, diameter = self.geometry.extent(self.oracle, np.asarray(state.anchor))
        if not self.oracle.exact or math.isinf(radius):
            return None
        for action, objective, weight in moves:
            x = np.asarray(action)
            surprise = self.surprise(state, x, objective, weight)
            step = min(surprise / (2 * state.strength), diameter) if state.strength else diameter
            stability += 0.0 if self.looks_ahead else surprise * step
            # The bound reads only these two parts of the state, so no round is solved again.
            state.strength = self.strengthened(state, x, objective, weight)
            if self.optimistic:
                state.last = objective.tangent(x) if self.linearizes else objective
        return state.strength * radius + stability


@frozen(eq=False)
class FollowTheRegularizedLeader(Regularized):
    """xₜ minimises Σₛ₌₁..ₜ₋₁ wₛ·ℓₛ(x) + λₜ·D(x, centre). `Regularized` explains λ and the regret.

    >>> from oracles import Box, Linear
    >>> from players import play_online
    >>> player = FollowTheRegularizedLeader(Box(1), rate=0.25)
    >>> [move.action.item() for move in play_online(player, [Linear(np.ones(1))] * 3).moves]
    [0.0, -0.25, -0.5]
    """

    separable = Regularized._moves_by_blocks

    def play(self, state: Pull, turn: Turn) -> Action:
        target, upcoming = state.total, self.upcoming(state, turn)
        if target is None:
            if upcoming is None:
                return state.anchor
            target = plus(upcoming * turn.weight, state.anchoring, state.strength)
        elif upcoming is not None:
            target = target + upcoming * turn.weight
        return self.oracle.minimize(target, turn.previous, turn.rng)

    def observe(self, state: Pull, action: Action, objective: Objective, weight: float) -> Pull:
        x = np.asarray(action)
        seen = objective.tangent(x) if self.linearizes else objective
        strength = self.strengthened(state, x, seen, weight)
        total, added = seen * weight, strength
        if state.total is not None:
            total, added = state.total + total, strength - state.strength
        if added:
            total = total + state.anchoring * added
        return Pull(
            strength, state.anchor, state.anchoring, state.reach, action, total, seen, state.carried
        )


@frozen(eq=False)
class OptimisticFollowTheRegularizedLeader(FollowTheRegularizedLeader):
    """`FollowTheRegularizedLeader`, with wₜ·ℓₜ₋₁ added as a guess at the current objective."""

    optimistic: ClassVar[bool] = True


@frozen(eq=False)
class BeTheRegularizedLeader(FollowTheRegularizedLeader):
    """`FollowTheRegularizedLeader`, with the current objective added. It moves second."""

    looks_ahead: ClassVar[bool] = True
