"""Split criteria: how a tree reads an objective with slopes b and curvatures c."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from attrs import frozen

from oracles.actions import Array
from oracles.errors import PairingError, UnboundedError
from oracles.objectives import Linear, Quadratic
from saddleplay.threads import each_share


class Criterion(ABC):
    """Gives each row a curvature, and each leaf a value from its sums G = Σ b and H = Σ c.

    The grower maximises the sum over leaves of G²/H, or of |G| if `absolute`.
    """

    __slots__ = ()
    absolute: ClassVar[bool] = False

    @abstractmethod
    def curvature(
        self, objective: Linear | Quadratic, weights: Array, bound: float | None
    ) -> Array:
        """The curvatures: (n,), or (1,) if all alike. The sample's `weights` come so too."""

    @abstractmethod
    def leaf_values(self, slopes: Array, curvatures: Array, bound: float | None) -> Array:
        """The leaves' values, from their G and H."""


@frozen
class SquaredError(Criterion):
    """Weighted regression: a leaf is worth G²/H, and takes the value −G/H within the bound."""

    def curvature(
        self, objective: Linear | Quadratic, weights: Array, bound: float | None
    ) -> Array:
        if isinstance(objective, Linear):
            raise PairingError("SquaredError cannot split on a Linear objective. Use LinearGain.")
        return np.atleast_1d(objective.curvature)

    def leaf_values(self, slopes: Array, curvatures: Array, bound: float | None) -> Array:
        values = -slopes / np.where(curvatures > 0, curvatures, np.inf)
        return values if bound is None else np.minimum(np.maximum(values, -bound), bound)


@frozen
class LinearGain(Criterion):
    """Classification by the linear objective itself: a leaf is worth |G|, and plays ∓bound."""

    absolute: ClassVar[bool] = True

    def curvature(
        self, objective: Linear | Quadratic, weights: Array, bound: float | None
    ) -> Array:
        _require_classification(self, objective, bound)
        return weights

    def leaf_values(self, slopes: Array, curvatures: Array, bound: float | None) -> Array:
        return np.sign(slopes) * -(bound or 1.0)


@frozen
class Gini(LinearGain):
    """Classification of the sign of −b, with weights |b|, by Gini impurity.

    With c = |b| a leaf's weighted impurity is (H − G²/H)/2, so the regression score serves.
    """

    absolute: ClassVar[bool] = False

    def curvature(
        self, objective: Linear | Quadratic, weights: Array, bound: float | None
    ) -> Array:
        _require_classification(self, objective, bound)
        return np.abs(objective.linear)

    def leaf_values(self, slopes: Array, curvatures: Array, bound: float | None) -> Array:
        # A tied leaf still votes, as AdaBoost's step assumes. One with no weight at all does not.
        return np.sign(slopes + 1e-12 * curvatures) * -(bound or 1.0)


@frozen
class SoftVote(SquaredError):
    """Classification in which each leaf plays the mean of its rows' votes.

    A row votes against its slope and in proportion to it, the surest row with `reach`, which is by
    default the bound. Such a tree lowers the linear objective less than `LinearGain`'s does, but it
    points along the gradient, so a line search gets further with it. A longer reach lets more
    leaves play the bound.
    """

    reach: float | None = None

    def curvature(
        self, objective: Linear | Quadratic, weights: Array, bound: float | None
    ) -> Array:
        limit = _require_classification(self, objective, bound)

        def largest(rows: slice) -> float:
            slopes = objective.linear[rows]
            if len(weights) == 1:
                return max(slopes.max(), -slopes.min()) / weights[0]
            return (np.abs(slopes) / np.where(weights[rows] > 0, weights[rows], np.inf)).max()

        surest = max(each_share(largest, len(objective.linear)))
        return weights * (surest / max(self.reach or limit, limit))


def _require_classification(
    criterion: Criterion, objective: Linear | Quadratic, bound: float | None
) -> float:
    if not isinstance(objective, Linear):
        raise PairingError(
            f"{type(criterion).__name__} cannot split on a Quadratic objective. Use SquaredError."
        )
    if bound is None:
        raise UnboundedError("A Linear objective has no minimum over a Forest without a bound.")
    return bound
