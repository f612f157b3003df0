"""Choosing a Gaussian prior's components, and their variances, by marginal likelihood.

The log likelihood of coefficients β is βᵀ·slopes − ½·βᵀ·hessian·β. Given all other components, one
with curvatures s and slopes q along its own axes gains ½ Σ q²v / (1 + vs) − log(1 + vs) in log
evidence from the variance v. Components enter one at a time, best first, and leave when their gain
falls below their cost.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen
from scipy.linalg.lapack import dtrtri

from oracles import Array
from oracles.classes.blocks import Block, expand
from saddleplay.slices import spans

_SIGNALS = np.exp(np.arange(-2, 22, 0.5))  # the values of v·max(s) that are tried
_WIDE = 1e4  # the variance of a free component, on a standardised outcome
_MOST_STEPS = 200


class UnknownNoise(NamedTuple):
    """For regressions whose noise is unknown: each target's sum of squares, and its rows.
    The estimate is at least `least`."""

    totals: Array
    rows: Array | float
    least: float = 0.0

    @staticmethod
    def known(variance: float) -> UnknownNoise:
        """For one target whose noise has this variance."""
        return UnknownNoise(np.zeros(1), 1, variance)


@frozen(eq=False)
class Posterior:
    """Each component's prior variance, zero if it is out, and the posterior on the `active` axes.

    With several targets the variances are relative to each one's `noise`, and `mean` has a column
    for each.
    """

    variances: Array
    active: Array
    precisions: Array
    mean: Array
    root: Array
    noise: Array

    def covariance(self, axes: slice) -> Array:
        """The posterior covariance of some of the active axes."""
        return self.root[:, axes].T @ self.root[:, axes]


class Evidence:
    """The search over some blocks' components, given the hessian in the blocks' features.

    An optional component's standard deviation has an exponential prior with this `rate`.
    """

    def __init__(self, blocks: Sequence[Block], hessian: Array, rate: float = 0.0) -> None:
        self.blocks, self.hessian, self.rate = blocks, hessian, rate
        components = [component for block in blocks for component in block.components]
        self.ranks = np.array([component.rank for component in components])
        self.spans = spans(self.ranks.tolist())
        self.costs = np.array([component.cost or 0.0 for component in components])
        self.optional = self.costs > 0
        self.curved = self.optional & ~np.array([component.linear for component in components])
        self._homes: list[tuple[slice, Block, slice]] = []
        self._rows: dict[int, Array] = {}
        squares: list[Array] = []
        for block, place in zip(blocks, spans(block.width for block in blocks), strict=True):
            inner = expand(expand(hessian[place, place], [block]).T, [block])
            own = spans(block.ranks)
            self._homes += [(place, block, axes) for axes in own]
            squares += [inner[axes, axes] for axes in own]
        # Past this, a prior would not keep a singular hessian from failing to factor.
        self.widest = min(_WIDE, 1e11 / (hessian.diagonal().max() or 1.0))
        self.fixed = np.minimum([component.variance for component in components], self.widest)
        starts, self._batches = self.ranks.cumsum() - self.ranks, []
        padded = np.where(self.ranks <= 2, self.ranks, -(-self.ranks // 6) * 6)
        for size in np.unique(padded[self.optional]):
            members = np.flatnonzero((padded == size) & self.optional)
            real = np.arange(size) < self.ranks[members, None]
            axes = (starts[members, None] + np.arange(size)) * real
            stacked = np.zeros((len(members), size, size))
            for square, member in zip(stacked, members.tolist(), strict=True):
                square[: self.ranks[member], : self.ranks[member]] = squares[member]
            self._batches.append((members, axes, real, stacked))

    def rows(self, variances: Array) -> Array:
        """The hessian between the directions that are in, and all directions."""
        wanted = np.flatnonzero(variances).tolist()
        if new := [component for component in wanted if component not in self._rows]:
            halves = []
            for place, block, axes in (self._homes[component] for component in new):
                own = self.hessian[place]
                halves.append(own[axes] if block.roots is None else block.roots[:, axes].T @ own)
            whole = expand(np.vstack(halves), self.blocks)
            self._rows |= zip(new, (whole[at] for at in spans(map(len, halves))), strict=True)
        return np.vstack([self._rows[component] for component in wanted])

    def maximize(
        self,
        slopes: Array,
        start: Array | None = None,
        noise: UnknownNoise | None = None,
        frozen: Array | bool = False,
    ) -> Posterior:
        """`slopes` has a row per direction and a column per target. A component is in if any one
        target wants it."""
        costs = np.where(frozen, np.inf, self.costs + self.curved * np.log(slopes.shape[1]) / 2)
        variances = np.where(
            self.optional, 0 if start is None else start.clip(max=self.widest), self.fixed
        )
        posterior = self._retuned(self.posterior(variances, slopes, noise), slopes, noise, costs)
        entries = np.zeros(len(costs))
        for _ in range(_MOST_STEPS * np.isfinite(costs[self.optional]).any()):
            gains, best = self.entrants(posterior, slopes, costs)
            # A component that has left twice would only go round in a circle.
            margins = np.where((posterior.variances > 0) | (entries >= 2), 0.0, gains - costs)
            if not margins.max() > 0:
                break
            chosen = int(np.argmax(margins >= margins.max() * (1 - 1e-6)))
            entries[chosen] += 1
            variances = posterior.variances.copy()
            variances[chosen] = best[chosen]
            posterior = self._retuned(
                self.posterior(variances, slopes, noise), slopes, noise, costs
            )
        return posterior

    def posterior(
        self, variances: Array, slopes: Array, noise: UnknownNoise | None = None
    ) -> Posterior:
        """The posterior under these variances."""
        each = np.repeat(variances, self.ranks)
        active = np.flatnonzero(each)
        precisions = 1 / each[active]
        root = np.linalg.cholesky(self.rows(variances)[:, active] + np.diag(precisions))
        root = dtrtri(root, lower=True)[0]
        mean, sizes = root.T @ (root @ slopes[active]), np.ones(slopes.shape[1])
        if noise is not None:
            left = noise.totals - np.sum(mean * slopes[active], axis=0)
            spare = np.maximum(noise.rows - self.ranks[~self.optional].sum(), 1)
            sizes = np.maximum(left, 1e-6 * noise.totals + 1e-300) / spare
            sizes = np.maximum(sizes, noise.least)
        return Posterior(variances, active, precisions, mean, root, sizes)

    def entrants(
        self, posterior: Posterior, slopes: Array, costs: Array, drop: float = 0.0
    ) -> tuple[Array, Array]:
        """What each optional component would gain by entering, and at what variance."""
        rows = self.rows(posterior.variances)
        cross = rows.T @ posterior.root.T
        left = (slopes - rows.T @ posterior.mean) / np.sqrt(posterior.noise)
        gains, best = np.zeros((2, len(self.ranks)))
        for members, axes, real, own in self._batches:
            shared = cross[axes] * real[:, :, None]
            gains[members], best[members] = self._best(
                own - shared @ shared.mT, left[axes] * real[:, :, None], members, costs, drop
            )
        return gains, best

    def _best(
        self, curvatures: Array, slopes: Array, members: Any, costs: Array, drop: float = 0.0
    ) -> tuple[Array, Array]:
        """For a batch of components, the best target's gain, and the largest variance that some
        target wants. With a `drop`, the largest whose gain is within that of the best."""
        if curvatures.shape[1] == 1:
            spectrum, squares = curvatures[:, 0], slopes**2
        else:
            spectrum, axes = np.linalg.eigh(curvatures)
            squares = (axes.mT @ slopes) ** 2
        real = spectrum > np.maximum(1e-9 * spectrum[:, -1:], 1 / self.widest)
        spectrum, squares = spectrum * real, squares * real[:, :, None]
        tried = np.minimum(_SIGNALS / np.maximum(spectrum[:, -1:], 1e-9), self.widest)
        growth = 1 + tried[:, :, None] * spectrum[:, None]
        gains = (tried[:, :, None] / growth) @ squares - np.log(growth, dtype=np.float32).sum(
            axis=2, keepdims=True
        )
        gains -= 2 * self.rate * np.sqrt(tried)[:, :, None]
        top = gains.max(axis=1) / 2
        near = gains >= 2 * (top[:, None] - drop)
        own = np.where(near, tried[:, :, None], 0.0).max(axis=1)
        wanted = top >= np.minimum(top.max(axis=1), costs[members])[:, None]
        return top.max(axis=1), (own * wanted).max(axis=1)

    def _left_out(self, posterior: Posterior, component: int) -> tuple[Array, Array]:
        """An active component's curvatures and slopes, as if it had yet to enter."""
        first = int(np.searchsorted(posterior.active, self.spans[component].start))
        own = slice(first, first + self.ranks[component])
        precision = np.linalg.inv(posterior.covariance(own))
        slopes = precision @ posterior.mean[own] / np.sqrt(posterior.noise)
        return (precision - np.diag(posterior.precisions[own]))[None], slopes[None]

    def _retuned(
        self, posterior: Posterior, slopes: Array, noise: UnknownNoise | None, costs: Array
    ) -> Posterior:
        """With each component at its best variance given the others, or out if it costs more."""
        for component in np.flatnonzero(
            (posterior.variances > 0) & self.optional & np.isfinite(costs)
        ).tolist():
            (gain,), (best,) = self._best(*self._left_out(posterior, component), [component], costs)
            best *= gain > costs[component]
            if not 0.55 < best / posterior.variances[component] < 1.8:
                variances = posterior.variances.copy()
                variances[component] = best
                posterior = self.posterior(variances, slopes, noise)
        return posterior

    def value(self, posterior: Posterior, slopes: Array) -> float:
        """The log evidence of one target, less the costs, up to a constant."""
        shrinkage = np.log(posterior.root.diagonal() * np.sqrt(posterior.precisions)).sum()
        fit = np.sum(posterior.mean * slopes[posterior.active]) / posterior.noise[0] / 2
        chosen = self.optional & (posterior.variances > 0)
        costs = self.costs[chosen] + self.rate * np.sqrt(posterior.variances[chosen])
        return float(fit + shrinkage - costs.sum())

    def strengths(self, posterior: Posterior) -> Array:
        """Each component's Wald statistic, for its best target."""
        strengths, first = np.zeros(len(self.ranks)), 0
        for component in np.flatnonzero(posterior.variances):
            own = slice(first, first := first + self.ranks[component])
            mean = posterior.mean[own]
            wald = np.sum(mean * np.linalg.solve(posterior.covariance(own), mean), axis=0)
            strengths[component] = (wald / posterior.noise).max()
        return strengths

    def freedom(self, posterior: Posterior) -> Array:
        """Each component's effective degrees of freedom."""
        shares = 1 - posterior.precisions * np.sum(posterior.root**2, axis=0)
        owners = np.repeat(np.arange(len(self.ranks)), self.ranks)[posterior.active]
        return np.bincount(owners, shares, len(self.ranks))

    def generous(self, posterior: Posterior, slopes: Array, drop: float) -> Array:
        """The largest variance of each component that loses at most `drop` in log evidence."""
        variances = self.entrants(posterior, slopes, self.costs, drop)[1]
        for component in np.flatnonzero((posterior.variances > 0) & self.optional).tolist():
            own = self._left_out(posterior, component)
            variances[component] = self._best(*own, [component], self.costs, drop)[1][0]
        return np.where(self.optional, variances, self.fixed)
