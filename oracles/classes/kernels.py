"""Gaussian kernels with a length scale per column."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from attrs import field, frozen

from oracles.actions import Array
from oracles.classes.blocks import COST, Block, Sample, Trait
from oracles.classes.maps import FeatureMap
from oracles.classes.sieve import POSITIVE, Sieve, require_few

_STAGES = 3
_TYPICAL_ROWS = 200
_WIDTHS = (0.6, 1.2, 2.4)  # in units of the typical distance of a row from the centre


def gaussian(squares: Array) -> Array:
    """exp(−r²/2), from r². It overwrites its argument."""
    squares *= -0.5
    return np.exp(squares, out=squares)


def matern(squares: Array) -> Array:
    """(1 + √3·r)·exp(−√3·r), Matérn's kernel of smoothness 3/2, from r²."""
    distances = np.sqrt(3 * squares.clip(min=0))
    return np.asarray((1 + distances) * np.exp(-distances))


@frozen(eq=False)
class Bumps(FeatureMap):
    """profile(‖(x − mean)·stretch − centre‖²), for each of the `centers`."""

    profile: Callable[[Array], Array]
    mean: Array
    stretch: Array
    centers: Array

    def __call__(self, X: Array) -> Array:
        points = (X - self.mean) * self.stretch
        squares = points @ (-2 * self.centers.T)
        squares += np.vecdot(points, points)[:, None]
        squares += np.vecdot(self.centers, self.centers)
        return self.profile(squares)


def _lengths(values: Any) -> Any:
    lengths = np.asarray(1.0 if values is None else values, float)
    if lengths.ndim > 1 or not np.all(lengths > 0):
        raise ValueError(f"length_scale must be positive, and one number per column: {values!r}.")
    return tuple(lengths.tolist()) if lengths.ndim else values


def _rank(_: object, __: object, rank: Any) -> None:
    if not (rank in (None, "exact") or (isinstance(rank, int) and rank > 0)):
        raise ValueError(f"rank must be None, 'exact' or a positive whole number, but is {rank!r}.")


@frozen(kw_only=True)
class Kernel(Sieve):
    """g(X) = a line + f(X), for f in the space of k(x, x′) = exp(−½ Σⱼ (xⱼ − x′ⱼ)² / ℓⱼ²).

    Parameters
    ----------
    length_scale
        ℓ, as one number or one per column, in standard deviations of the column; infinity leaves a
        column out. By default an estimator fits three times. Each fit shortens ℓ along the columns
        where the last was steep, and picks the overall width by marginal likelihood.
    rank
        The number of rows that centre a bump (Nyström's method), by default 12·n^¼, up to 120. With
        "exact", every row does.
    penalty
        A fixed weight on f's squared norm, in place of the marginal likelihood's.

    >>> from oracles import Quadratic
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> kernel = Kernel(length_scale=[2, 2], penalty=1e-8)
    >>> kernel.on(X).minimize(Quadratic.around(X[:, 0] * X[:, 1])).predict(np.ones((1, 2))).round(1)
    array([1.])
    """

    length_scale: float | Sequence[float] | None = field(default=None, converter=_lengths)
    rank: int | str | None = field(default=None, validator=_rank)
    penalty: float | None = field(default=None, validator=POSITIVE)

    def revises(self, sample: Sample) -> bool:
        adapts = self.length_scale is None and self.penalty is None
        return adapts and sample.X.shape[1] > 1 and sample.stage < _STAGES

    def curves(self, sample: Sample) -> list[Block]:
        unit = sample.standardizer()[1]
        if self.length_scale is None:
            return self.stretched(sample, unit * steepness(sample))
        if np.shape(self.length_scale) not in ((), unit.shape):
            raise ValueError(
                f"length_scale has {np.size(self.length_scale)} entries, but the function reads"
                f" {len(unit)} columns. A text column counts once per indicator."
            )
        return self.stretched(sample, unit / np.asarray(self.length_scale), (1.0,))

    def stretched(
        self, sample: Sample, stretch: Array, widths: Sequence[float] = _WIDTHS
    ) -> list[Block]:
        """One block for each width, on columns multiplied by `stretch`."""
        rank: Any = len(sample.X) if self.rank == "exact" else self.rank or nystrom_rank(sample)
        require_few(rank, type(self).__name__)
        if self.penalty is not None or self.rank == "exact":
            widths = [widths[len(widths) // 2]]
        return kernel_blocks(gaussian, sample, stretch, widths, rank)


def nystrom_rank(sample: Sample) -> int:
    """The default number of centres."""
    return round(min(12 * sample.rows**0.25, sample.rows / 3, 120))


def kernel_blocks(
    profile: Callable[[Array], Array],
    sample: Sample,
    stretch: Array,
    widths: Sequence[float],
    rank: int,
) -> list[Block]:
    """A Gaussian process for each width, by Nyström's method, on columns multiplied by
    `stretch`."""
    mean, columns = sample.standardizer()[0], tuple(np.flatnonzero(stretch).tolist())
    centers, blocks = _spread_out((sample.X - mean) * stretch, rank), []
    for width in widths:
        own = centers / width
        spectrum, axes = np.linalg.eigh(Bumps(profile, 0 * mean, np.ones(len(mean)), own)(own))
        kept = spectrum > 1e-9 * spectrum[-1]
        bumps = Bumps(profile, mean, stretch / width, own)
        features = bumps.times(axes[:, kept] / spectrum[kept] ** 0.5)
        parts = [("kernel", columns, np.eye(kept.sum()), COST, Trait.DENSE)]
        blocks.append(Block.of(features, parts))
    return blocks


def steepness(sample: Sample) -> Array:
    """A unit vector of how steep the last fit's curves were along each standardised column."""
    mean, unit = sample.standardizer()
    X, shares = sample.X[_typical((sample.X - mean) * unit, sample.weights)], np.zeros(len(unit))
    for curve in sample.curves:
        level, moves = curve.predict(X), np.zeros(len(unit))
        for column in np.flatnonzero((unit > 0) & (sample.relevance > 0)):
            moved = X.copy()
            moved[:, column] += 0.3 / unit[column]
            moves[column] = np.var(curve.predict(moved) - level)
        shares = np.maximum(shares, moves / (moves.max() or 1.0))
    if not shares.any():
        shares = (unit > 0) * (0.1 + sample.relevance / (sample.relevance.max() or 1.0))
    return np.sqrt(shares / (shares.sum() or 1.0))


def _typical(points: Array, weights: Array) -> Array:
    """The rows at even quantiles of their distance from the centre, whatever their order."""
    order = np.lexsort((points.sum(axis=1).round(9), np.vecdot(points, points).round(9)))
    # An irrational offset keeps a quantile from falling exactly between two rows.
    levels = (np.arange(_TYPICAL_ROWS) + 0.5**0.5) / _TYPICAL_ROWS
    return order[np.searchsorted(weights[order].cumsum(), levels)]


def _spread_out(points: Array, count: int) -> Array:
    """Distinct rows at evenly spaced ranks of their distance from the centre, in any row order."""
    radii, first = np.unique(np.vecdot(points, points).round(9), return_index=True)
    if len(radii) <= count:
        distinct = np.unique(points.round(12), axis=0)
        return distinct[:: -(-len(distinct) // count)]
    return points[first[np.linspace(0, len(radii) - 1, count).astype(int)]]
