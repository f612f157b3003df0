"""A comparison with an unknown has no slope, so a smooth step stands in for it."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from iv.model.derivatives import normal_density
from oracles import Array
from saddleplay.linalg import effective_rows

_WIDTH = 1.5
"""The bandwidth for normal noise, in standard deviations times n^(−1/5). The step's bias is of
order h⁴, so it can be wider than Silverman's, which steadies the slopes."""
_FLOOR = 0.1  # of a typical distance, since on a mass point the nearest rows are at none
_KEPT = 0.2  # a bandwidth that followed smaller changes in its log would never let a fit settle


class Smoothing:
    """Replaces 1{d ≥ 0} by Φ(u) + u·φ(u)/2 at u = d/h, for each comparison of one residual.

    h is the distance to the nearest rows, so it follows the density at the threshold, whatever the
    tails. It also follows the spread of d along an orthonormal `basis` (n, k) of the instruments'
    functions. Both h and the second term are set where a comparison is first evaluated, and are
    then held, so that one step of a fit sees one smooth and rising function.
    """

    def __init__(
        self, weights: Array, basis: Array | None = None, earlier: Smoothing | None = None
    ) -> None:
        self.weights, self.basis = weights, basis
        self.bandwidths: dict[int, Any] = {}
        self._earlier = {} if earlier is None else earlier.bandwidths
        self._offsets: dict[int, Array] = {}
        self._known: list[tuple[Array, Array]] = []

    def step(self, key: int, difference: Array, known: Any) -> tuple[Array, Array]:
        """The values and the slopes. `known` is any side of the comparison that has no unknown."""
        if is_new := key not in self.bandwidths:
            self.bandwidths[key] = found = self._bandwidth(difference)
            if key in self._earlier:
                changes = np.log(found / self._earlier[key]) ** 2
                if np.sum(self.weights * changes) < _KEPT**2 and changes.max() < 1:
                    self.bandwidths[key] = self._earlier[key]
        standard = difference / self.bandwidths[key]
        density = normal_density(standard)
        if is_new:
            self._offsets[key] = standard * density / 2
            self._known += [(known, self.weights * density)] * bool(np.ndim(known))
        return ndtr(standard) + self._offsets[key], density / self.bandwidths[key]

    def _quantiles(self, distances: Array, *shares: float) -> Array:
        return np.quantile(distances, shares, method="inverted_cdf", weights=self.weights)

    def _typical(self, distances: Array) -> float:
        return float(self._quantiles(distances, 0.75)[0] or self.weights @ distances or 1.0)

    def _bandwidth(self, difference: Array) -> Any:
        rows, spreads = effective_rows(self.weights), self._spreads(np.abs(difference))
        rate, distances = _WIDTH * rows**-0.2, np.abs(difference) / spreads
        above = np.clip(self.weights @ (difference >= 0), 1 / (1 + rows), rows / (1 + rows))
        share = ndtr(ndtri(above) + rate) - ndtr(ndtri(above) - rate)
        (near,) = self._quantiles(distances, share)
        return spreads * max(near, _FLOOR * rate * self._typical(distances))

    def _spreads(self, distances: Array) -> Any:
        """From a regression of the log distances, shrunk as James and Stein do."""
        if self.basis is None:
            return 1.0
        logs = np.log(distances + _FLOOR / 2 * self._typical(distances))
        logs -= self.weights @ logs
        slopes = (self.weights * logs) @ self.basis
        chance = len(slopes) * (self.weights @ logs**2) / effective_rows(self.weights)
        kept = max(1 - chance / max(slopes @ slopes, 1e-300), 0.0)
        return np.exp(np.clip(self.basis @ slopes * kept, logs.min(), logs.max()))

    @property
    def heaping(self) -> float:
        """The largest share of a bandwidth's rows that have one and the same known value."""
        shares = [0.0]
        for values, masses in self._known:
            codes = np.unique(values, return_inverse=True)[1]
            repeated = np.bincount(codes, masses)[np.bincount(codes) > 1]
            shares.append(float(repeated.max(initial=0) / (masses.sum() or 1.0)))
        return max(shares)


class Opening(Smoothing):
    """A step so wide that it is nearly a line, with the mean of the true one. Its slopes are
    secants, which no distance flattens, so one linear game is a round of Huber's regression."""

    def step(self, key: int, difference: Array, known: Any) -> tuple[Array, Array]:
        self.bandwidths[key] = width = 2 * self._typical(np.abs(difference))
        standard = np.where(np.abs(difference) > 1e-6 * width, difference / width, 1e-6)
        centered = ndtr(standard) - 0.5
        return self.weights @ (difference >= 0) + centered, centered / standard / width
