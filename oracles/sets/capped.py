"""Probability vectors that may not concentrate."""

from typing import Any

import numpy as np
from attrs import field, frozen

from oracles.actions import Array, as_point
from oracles.entropy import Entropy
from oracles.objectives import Linear, Objective, Quadratic
from oracles.sets.vectors import VectorSet


@frozen(eq=False)
class CappedSimplex(VectorSet):
    """{0 ≤ x ≤ cap, Σ xᵢ = 1} of shape (dimension,). `cap` is a number or a vector.

    With a cap of 1/(α·n), the largest ⟨x, losses⟩ is the mean of the worst share α of n losses,
    their conditional value at risk. Euclidean and entropic projections each take one sort.

    >>> CappedSimplex(4, cap=0.4).minimize(Linear(np.array([3.0, 1.0, 2.0, 4.0]))).round(6)
    array([0.2, 0.4, 0.4, 0. ])
    """

    cap: Array = field(converter=as_point)

    @cap.validator
    def _check_cap(self, _: object, cap: Array) -> None:
        if cap.shape not in {(), (self.dimension,)} or not np.all(cap > 0):
            raise ValueError(f"cap must be a positive number, or {self.dimension} of them.")
        if (total := self.caps.sum()) < 1 - 1e-12:
            raise ValueError(f"The CappedSimplex is empty: its caps sum to {total:.6g}.")

    @property
    def caps(self) -> Array:
        """The most that each coordinate can be."""
        return np.broadcast_to(np.minimum(self.cap, 1.0), self.size)

    def constrain(self, x: Any) -> list[Any]:
        return [x >= 0, x <= self.caps, x.sum() == 1]

    def bounding_box(self) -> tuple[Array, Array]:
        return np.zeros(self.size), self.caps.copy()

    def diameter(self) -> float:
        return float(2 * self.caps.max()) ** 0.5

    def closed_form(self, objective: Objective) -> Array | None:
        if type(objective) is Entropy:
            losses = np.zeros(self.size) + objective.linear
            # Past this ratio, rounding leaves nothing of the entropy.
            if np.ptp(losses) >= 1e15 * objective.temperature and np.ptp(losses):
                return self._cheapest(losses)
            return self._entropic((losses.min() - losses) / (objective.temperature or 1.0))
        if isinstance(objective, Linear):
            return self._cheapest(self.separable(objective).linear)
        if isinstance(objective, Quadratic) and np.all(objective.curvature > 0):
            slopes = self.separable(objective).linear
            return self._euclidean(slopes, np.ones(self.size) * objective.curvature)
        return None

    def _cheapest(self, losses: Array) -> Array:
        order, x = losses.argsort(kind="stable"), np.empty(self.size)
        caps = self.caps[order]
        x[order] = np.clip(1 - (caps.cumsum() - caps), 0, caps)
        return x

    def _euclidean(self, slopes: Array, curvature: Array) -> Array:
        """xᵢ = (level − slopeᵢ) / curvatureᵢ, clipped. The sum is piecewise linear in the level."""
        # The level is near the last slope that a linear objective would use. Measured from there,
        # and with those far from it pulled in, the slopes keep the digits that decide x.
        caps, widths = self.caps, curvature * self.caps
        edge = slopes[self._cheapest(slopes) > 0].max()
        slopes = np.clip(slopes - edge, -2 * widths.max(), 2 * widths.max())
        knots = np.concatenate([slopes, slopes + widths])
        order = knots.argsort(kind="stable")
        rates = np.concatenate([1 / curvature, -1 / curvature])[order].cumsum()
        sums = np.append(0, (rates[:-1].clip(min=0) * np.diff(knots[order])).cumsum())
        x = np.clip((np.interp(1, sums, knots[order]) - slopes) / curvature, 0, caps)
        return x / x.sum()

    def _entropic(self, logs: Array) -> Array:
        """xᵢ = min(factor·exp(logᵢ), capᵢ), with the fewest coordinates at their caps."""
        order, x = (np.log(self.caps) - logs).argsort(kind="stable"), np.empty(self.size)
        logs, caps = logs[order], self.caps[order]
        left = (1 - (caps.cumsum() - caps)).clip(min=0)
        shares = np.exp(logs - np.logaddexp.accumulate(logs[::-1])[::-1])
        fits = np.append((left * shares <= caps)[:-1], True)
        first = int(fits.argmax())
        rest = np.exp(logs[first:] - logs[first:].max())
        x[order] = np.concatenate([caps[:first], rest * (left[first] / rest.sum())])
        return x
