"""A comparison with an unknown has no slope, so a smooth step stands in for it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from iv.model.derivatives import normal_density
from oracles import Array
from saddleplay.linalg import effective_rows

_WIDTH = 1.5
"""The bandwidth for normal noise, in standard deviations times n^(−1/5). The step's bias is of
order h⁴, so it can be wider than Silverman's, which steadies the slopes."""
_SKEW, _MOST_SKEW = 1.5, 5.0
"""For log-normal noise whose log has a deviation of s, the bandwidth is 1 + 1.5·s times
narrower."""
_FLOOR = 0.1  # of a typical distance, since on a mass point the nearest rows are at none
_HEAPED, _FEWEST_TIED = 0.5, 10  # a mass point has this share of the nearest rows, and so many
_NARROWING = 3.0  # the most in one step, or a group that is still far off would lose its slope
_NARROWEST = 1e-6  # of the first bandwidth, for an outcome that is constant
_TAIL = 1e-3  # the weight of a faint step that never flattens, so that no game is singular
_KEPT = 0.2  # a bandwidth that followed smaller changes in its log would never let a fit settle


class Smoothing:
    """Replaces 1{d ≥ 0} by Φ(u) + u·φ(u)/2 at u = d/h, for each comparison of one residual.

    h is the distance to the nearest rows, so it follows the density at the threshold, whatever the
    tails. It also follows the spread of d along an orthonormal `basis` (n, k) of the instruments'
    functions. Both h and the second term are set where a comparison is first evaluated, and are
    then held, so that one step of a fit sees one smooth and rising function. h follows on from that
    of an `earlier` smoothing, and is below it only if this one `narrows`.
    """

    def __init__(
        self,
        weights: Array,
        basis: Array | None = None,
        earlier: Smoothing | None = None,
        narrows: bool = True,
    ) -> None:
        self.weights, self.basis = weights, basis
        self._narrowing = _NARROWING if narrows else 1.0
        self.bandwidths: dict[int, Any] = {}
        self.is_narrowing = False
        """Whether some bandwidth is still well above the one that the data ask for."""
        self._earlier = {} if earlier is None else earlier.bandwidths
        self._first: dict[int, Any] = (
            {} if earlier is None else earlier._first or earlier.bandwidths
        )
        self._offsets: dict[int, Array] = {}
        self.fewest_beyond = np.inf
        """The effective number of rows on the thinner side of any comparison."""
        self.is_heaped = False
        """Whether most of the rows near some threshold have one and the same value."""

    def step(self, key: int, difference: Array, known: Callable[[], Any]) -> tuple[Array, Array]:
        """The values and the slopes. `known` gives the difference at constant unknowns, whose ties
        are those of the data."""
        if key not in self.bandwidths:
            self._tune(key, difference, np.broadcast_to(known(), len(difference)))
        standard = difference / self.bandwidths[key]
        density, tail = normal_density(standard), _TAIL * np.arcsinh(standard)
        slopes = (density + _TAIL / np.hypot(1, standard)) / self.bandwidths[key]
        return ndtr(standard) + tail + self._offsets[key], slopes

    def _tune(self, key: int, difference: Array, known: Array) -> None:
        weights, wanted = self.weights, self._bandwidth(difference, known)
        self.bandwidths[key] = self._following(key, wanted)
        standard = difference / self.bandwidths[key]
        bend = standard * normal_density(standard) / 2
        # Far from the data the step's own tail would count as rows, and push a fit farther off.
        self._offsets[key] = bend - _TAIL * np.arcsinh(standard)
        beyond = min(weights @ (difference < 0), weights @ (difference >= 0))
        self.fewest_beyond = min(self.fewest_beyond, beyond * effective_rows(weights))

    def _following(self, key: int, wanted: Any) -> Any:
        """The bandwidth to use after the earlier one."""
        if (earlier := self._earlier.get(key)) is None:
            return wanted
        wanted = np.maximum(wanted, _NARROWEST * self._first[key])
        changes = np.log(wanted / earlier)
        if np.sum(self.weights * changes**2) < _KEPT**2 and np.abs(changes).max() < 1:
            return earlier
        found = np.maximum(wanted, earlier / self._narrowing)
        self.is_narrowing |= bool(np.sum(self.weights * np.log(found / wanted)) > _KEPT)
        return found

    def _quantiles(self, distances: Array, *shares: float) -> Array:
        return np.quantile(distances, shares, method="inverted_cdf", weights=self.weights)

    def _typical(self, distances: Array) -> float:
        return float(self._quantiles(distances, 0.75)[0] or self.weights @ distances or 1.0)

    def _bandwidth(self, difference: Array, known: Array) -> Any:
        rows, spreads = effective_rows(self.weights), self._spreads(np.abs(difference))
        rate, standard = _WIDTH * rows**-0.2, difference / spreads
        centre = ndtri(np.clip(self.weights @ (difference < 0), 1 / (1 + rows), rows / (1 + rows)))
        # Where the noise is skewed, a wide step would reach from its thin side into its bulk.
        reach = max(min(2 * rate, ndtri(1 - 2 / rows) - abs(centre)), rate / 4)
        low, middle, high = self._quantiles(standard, *ndtr(centre + np.array([-reach, 0, reach])))
        if low < middle < high:
            rate /= 1 + min(
                _SKEW * abs(np.log((high - middle) / (middle - low))) / reach, _MOST_SKEW
            )
        (near,) = self._quantiles(np.abs(standard), ndtr(centre + rate) - ndtr(centre - rate))
        floor = _FLOOR * rate * self._typical(np.abs(standard))
        window = np.abs(standard) <= max(near, floor)
        codes = np.unique(known[window], return_inverse=True)[1]
        tied = np.bincount(codes, self.weights[window])[np.bincount(codes) >= _FEWEST_TIED]
        heaped = tied.max(initial=0) > _HEAPED * self.weights[window].sum()
        self.is_heaped |= heaped
        return spreads * (max(near, floor * heaped) or floor)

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


class Opening(Smoothing):
    """A step so wide that it is nearly a line, with the mean of the true one. Its slopes are
    secants, which no distance flattens, so one linear game is a round of Huber's regression."""

    def step(self, key: int, difference: Array, known: Callable[[], Any]) -> tuple[Array, Array]:
        self.bandwidths[key] = width = 2 * self._typical(np.abs(difference))
        standard = np.where(np.abs(difference) > 1e-6 * width, difference / width, 1e-6)
        centered = ndtr(standard) - 0.5
        return self.weights @ (difference >= 0) + centered, centered / standard / width
