"""Exponential weights on a simplex."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from attrs import field, frozen

from oracles import Array, Objective, PairingError, Simplex
from oracles.entropy import softmin
from players.geometry import Entropic, Geometry
from players.move import Move
from players.regularized import FollowTheRegularizedLeader, Pull


@frozen(eq=False)
class Hedge(FollowTheRegularizedLeader):
    """xₜ ∝ exp(−rate · Σₛ₌₁..ₜ₋₁ wₛ∇ℓₛ(xₛ)): the entropic regularised leader on the gradients.

    With no `rate` it tunes itself, as `Regularized` explains, for a regret of O(√(T log size)).

    >>> from oracles import Linear, Simplex
    >>> from players import play_online
    >>> losses = [Linear(np.log([1.0, 3.0]))] * 2
    >>> play_online(Hedge(Simplex(2), rate=1), losses).moves[1].action
    array([0.75, 0.25])
    """

    geometry: Geometry = field(default=Entropic(), init=False, repr=False)
    linearizes: ClassVar[bool] = True


@frozen(eq=False)
class OptimisticHedge(Hedge):
    """`Hedge`, counting the last gradient once more as a guess at the current one."""

    optimistic: ClassVar[bool] = True


def _soft_least(values: Array, temperature: float) -> float:
    """−temperature·log Σ exp(−valueᵢ / temperature), which at zero is the least value."""
    return float(values.min() + temperature * math.log(softmin(values, temperature).max()))


@frozen(eq=False)
class AdaHedge(Hedge):
    """`Hedge` at the rate log(size) / Δ, where Δ sums the rounds' mixability gaps.

    A round's gap is its expected loss less its mix loss −log Σ xᵢ·exp(−rate·lossᵢ) / rate. With V
    the summed variance of the losses under the player's own distribution and S their widest
    range, the regret is at most 2√(V log size) + S·(4/3·log size + 2), so easy streams cost little
    (de Rooij, van Erven, Grünwald and Koolen).

    >>> from oracles import Linear, Simplex
    >>> from players import play_online
    >>> play_online(AdaHedge(Simplex(2)), [Linear(np.array([0.0, 1.0]))] * 1000).regret < 1
    True
    """

    initial: None = field(default=None, init=False, repr=False)
    rate: None = field(default=None, init=False, repr=False)

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.oracle, Simplex):
            raise PairingError(f"AdaHedge plays on a Simplex, not on {type(self.oracle).__name__}.")

    def strengthened(self, state: Pull, x: Array, objective: Objective, weight: float) -> float:
        losses = weight * objective.gradient(x)
        losses -= losses.min()
        # From the totals, as an expert whose weight is zero can still take the lead.
        total: Any = state.total
        behind = 0 * x if total is None else total.linear - total.linear.min()
        mix = _soft_least(behind + losses, state.strength) - _soft_least(behind, state.strength)
        gap = float(x @ losses) - mix
        return state.strength + max(gap, 0.0) / state.reach**2

    def regret_bound(self, moves: Sequence[Move]) -> float | None:
        variance = widest = 0.0
        for move in moves:
            x, losses = np.asarray(move.action), move.weight * move.gradient()
            variance += x @ (losses - x @ losses) ** 2
            widest = max(widest, np.ptp(losses))
        entropy = math.log(self.oracle.size)
        return 2 * math.sqrt(variance * entropy) + widest * (4 / 3 * entropy + 2)
