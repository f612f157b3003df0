"""Functions whose coefficients lie in an ℓ1 ball: sparse lines, and sums of stumps."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from attrs import evolve, field, frozen
from attrs.validators import ge

from oracles.actions import Array
from oracles.classes.blocks import COST, Block, Component, Sample, Trait
from oracles.classes.maps import FeatureMap
from oracles.classes.sieve import POSITIVE, Sieve, require_few
from oracles.sets.balls import L1Ball


def l1_limit(width: int, radius: float | None, pilot: Array | None) -> L1Ball | None:
    """The ball of the given radius, or else the one that just holds the pilot fit."""
    if radius is None and pilot is not None:
        radius = max(float(np.abs(pilot).sum()), 1e-12)
    return None if radius is None else L1Ball(width, radius)


@frozen(eq=False)
class Standardized(FeatureMap):
    """(X − mean)·unit."""

    mean: Array
    unit: Array

    def __call__(self, X: Array) -> Array:
        return (X - self.mean) * self.unit


@frozen(eq=False)
class Signs(FeatureMap):
    """±1, by whether each of some columns is above its cut."""

    columns: Array
    cuts: Array

    def __call__(self, X: Array) -> Array:
        return 2.0 * (X[:, self.columns] > self.cuts) - 1


@frozen(kw_only=True)
class L1Limited(Sieve):
    """A constant, plus features whose coefficients have an ℓ1 norm of at most `radius`."""

    radius: float | None = field(default=None, validator=POSITIVE)

    @property
    def has_units(self) -> bool:
        return self.radius is not None

    @property
    def fixed_penalty(self) -> float | None:
        return None if self.radius is None else 0.0

    def lined(self, sample: Sample) -> Array:
        return np.zeros(sample.X.shape[1], bool)

    def limited(self, block: Block, sample: Sample, smoothed: bool = False) -> list[Block]:
        """The block within the ball."""
        limit = partial(l1_limit, block.width, self.radius and self.radius / sample.scale)
        return [evolve(block, limit=limit, smoothed=smoothed)]


@frozen(kw_only=True)
class Sparse(L1Limited):
    """g(X) = a constant + Σⱼ βⱼ·Xⱼ / sd(Xⱼ), with Σ|βⱼ| ≤ `radius`. Columns may outnumber rows.

    The radius is in y's units. By default a learner takes that of a pilot fit, which admits columns
    one by one by marginal likelihood, and a critic spans the columns that such a fit admits.

    >>> from oracles import Quadratic
    >>> X = np.random.default_rng(0).normal(size=(30, 100))
    >>> fit = Sparse(radius=X[:, 7].std()).on(X).minimize(Quadratic.around(X[:, 7]))
    >>> fit.predict(np.eye(100)[[7]]).round(6)
    array([1.])
    """

    @property
    def screens_columns(self) -> bool:
        return True

    def curves(self, sample: Sample) -> list[Block]:
        width = sample.X.shape[1]
        cost = COST + np.log(width) / 2
        components = [
            Component("line", (column,), 1, cost, Trait.LINEAR) for column in range(width)
        ]
        return self.limited(Block(Standardized(*sample.standardizer()), width, components), sample)


@frozen(kw_only=True)
class StumpHull(L1Limited):
    """g(X) = a constant + `radius` times a point in the convex hull of the stumps ±sign(Xⱼ − t).

    Each column has up to `cuts` thresholds t, at its quantiles. The oracle is exact, so a game
    between such classes has a certified gap. By default the radius just holds a pilot fit, whose
    penalty on the stumps stays in force.

    >>> from oracles import Quadratic
    >>> X = np.arange(4.0)[:, None]
    >>> StumpHull(radius=1).on(X).minimize(Quadratic.around([0, 0, 6, 6])).values.round(6)
    array([2., 2., 4., 4.])
    """

    cuts: int = field(default=32, validator=ge(1))

    @property
    def is_continuous(self) -> bool:
        return False

    def curves(self, sample: Sample) -> list[Block]:
        levels, found = np.arange(1, self.cuts + 1) / (self.cuts + 1), []
        for column in sample.X.T:
            cuts = np.unique(
                np.quantile(column, levels, method="inverted_cdf", weights=sample.weights)
            )
            values = np.unique(column)
            above = np.unique(np.searchsorted(values, cuts, "right").clip(max=len(values) - 1))
            found.append((values[above[above > 0]] + values[above[above > 0] - 1]) / 2)
        columns = np.repeat(np.arange(len(found)), [len(cuts) for cuts in found])
        require_few(len(columns), type(self).__name__)
        identity = np.eye(len(columns))
        parts: list[Any] = []
        for column in np.unique(columns).tolist():
            own = identity[:, columns == column]
            parts.append(("ramp", (column,), own.mean(axis=1, keepdims=True), None))
            parts.append(("stumps", (column,), own / own.shape[1] ** 0.5, COST))
        block = Block.of(Signs(columns, np.concatenate(found)), parts)
        return self.limited(block, sample, smoothed=self.radius is None)
