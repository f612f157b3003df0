"""How a regularised player measures distance."""

from abc import ABC, abstractmethod

import numpy as np
from attrs import frozen

from oracles import (
    Array,
    CappedSimplex,
    Entropy,
    Objective,
    Oracle,
    PairingError,
    Quadratic,
    Simplex,
    Simplices,
)

Distributions = Simplex | CappedSimplex | Simplices


class Geometry(ABC):
    """A Bregman divergence D(x, anchor) that is 1-strongly convex in some norm."""

    __slots__ = ()

    @abstractmethod
    def divergence(self, anchor: Array) -> Objective:
        """x ↦ D(x, anchor), up to a constant."""

    @abstractmethod
    def dual_norm(self, slope: Array) -> float:
        """The most that ⟨slope, x − x′⟩ can be for two actions at distance one."""

    @abstractmethod
    def extent(self, oracle: Oracle, anchor: Array) -> tuple[float, float]:
        """Bounds on D(x, anchor) and on the distance between two actions, over the oracle's set."""

    def anchored(self, action: Array) -> Array:
        """The anchor for a restart at this action."""
        return action

    def dual_norm_on(self, oracle: Oracle, slope: Array) -> float:
        """`dual_norm`, for a geometry whose norm depends on the set."""
        return self.dual_norm(slope)


@frozen
class Euclidean(Geometry):
    """D(x, anchor) = ½‖x − anchor‖₂²."""

    def divergence(self, anchor: Array) -> Objective:
        return Quadratic(1.0, -anchor)

    def dual_norm(self, slope: Array) -> float:
        return float(slope.dot(slope)) ** 0.5

    def extent(self, oracle: Oracle, anchor: Array) -> tuple[float, float]:
        diameter = oracle.diameter()
        return diameter**2 / 2, diameter


@frozen
class Entropic(Geometry):
    """D(x, anchor) = Σ xᵢ log(xᵢ / anchorᵢ) on a simplex, capped or not, with the ℓ1 norm.

    On `Simplices` the norm is the Euclidean length of the simplices' ℓ1 norms.
    """

    def divergence(self, anchor: Array) -> Objective:
        return Entropy(1.0, -np.log(np.maximum(anchor, 1e-300)))

    def dual_norm(self, slope: Array) -> float:
        # Differences of probability vectors sum to zero, so only the slope's spread counts.
        return float(slope.max() - slope.min()) / 2

    def dual_norm_on(self, oracle: Oracle, slope: Array) -> float:
        if type(oracle) is not Simplices:
            return self.dual_norm(slope)
        high, low = (end.reduceat(slope, oracle.starts[:-1]) for end in (np.maximum, np.minimum))
        return float(np.linalg.norm(high - low)) / 2

    def extent(self, oracle: Oracle, anchor: Array) -> tuple[float, float]:
        if not isinstance(oracle, Distributions):
            raise PairingError(
                f"The Entropic geometry needs a Simplex, not {type(oracle).__name__}."
            )
        firsts = oracle.starts[:-1] if isinstance(oracle, Simplices) else np.zeros(1, int)
        if not (anchor.min() > 0 and np.abs(np.add.reduceat(anchor, firsts) - 1).max() < 1e-6):
            raise PairingError(
                "An entropic player must start from positive weights that sum to one."
            )
        if isinstance(oracle, CappedSimplex):
            return float(np.log(oracle.caps / anchor).max()), 2.0
        return -float(np.log(np.minimum.reduceat(anchor, firsts)).sum()), 2.0 * len(firsts) ** 0.5

    def anchored(self, action: Array) -> Array:
        # An action of probability zero could never come back.
        return (1 - 1e-9) * action + 1e-9 / len(action)
