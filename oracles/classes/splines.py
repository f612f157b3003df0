"""Penalised splines, additive or with pairwise interactions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import combinations
from typing import Any

import numpy as np
from attrs import field, frozen
from attrs.validators import ge, optional

from oracles.actions import Array
from oracles.classes.blocks import COST, Block, Component, Sample
from oracles.classes.curves import Column
from oracles.classes.maps import Affine, FeatureMap
from oracles.classes.sieve import POSITIVE, Sieve

_BUDGET = 500  # features for all the columns' own curves, and for all plain products
_PAIRED = 6  # columns whose every pair gets a surface


@frozen(eq=False)
class Tensor(FeatureMap):
    """Every product of a feature of one map with a feature of another."""

    first: FeatureMap
    second: FeatureMap

    def __call__(self, X: Array) -> Array:
        return np.einsum("ij,ik->ijk", self.first(X), self.second(X)).reshape(len(X), -1)

    def times(self, matrix: Array) -> FeatureMap:
        if matrix.shape[1] > 1:
            return FeatureMap.times(self, matrix)
        rows: Any = getattr(self.second, "coefficients", None)
        return Surface(self.first, self.second.times(matrix.reshape(-1, rows.shape[1]).T))


@frozen(eq=False)
class Surface(FeatureMap):
    """The inner product of two maps of equal width."""

    first: FeatureMap
    second: FeatureMap

    def __call__(self, X: Array) -> Array:
        return np.vecdot(self.first(X), self.second(X))[:, None]


@frozen(eq=False)
class Products(FeatureMap):
    """The products of some of a map's features. Each row of `factors` lists those of one."""

    inner: FeatureMap
    factors: Array

    def __call__(self, X: Array) -> Array:
        features = self.inner(X)
        return reduce(np.multiply, (features[:, each] for each in self.factors.T))


@frozen(kw_only=True)
class Splines(Sieve):
    """g(X) = a line + Σⱼ sⱼ(Xⱼ), for cubic splines sⱼ; with `interactions`, + Σ sⱼₖ(Xⱼ, Xₖ).

    Each sⱼ may be smooth, wavy, bent or rough, or have a single kink or step. An estimator picks
    among these, and sets each one's penalty, by the marginal likelihood of the moments. The line
    has no penalty, so beyond the data g goes on as that line does.

    Parameters
    ----------
    interactions
        With more than six columns, a first additive fit picks the six whose pairs get surfaces.
        Other pairs get a plain product, the most relevant first.
    size
        The B-splines per column. By default 5·n^⅕, fewer with many columns, and at least 2·n^⅓
        for a few endogenous columns or instruments.
    penalty
        A fixed weight on the squared coefficients of every curve, in place of any choice.

    >>> from oracles import Quadratic
    >>> x = np.linspace(-2, 2, 1000)
    >>> fit = Splines(penalty=1e-6).on(x[:, None]).minimize(Quadratic.around(x**2))
    >>> fit.predict(np.array([[1.0]])).round(2)
    array([1.])
    """

    interactions: bool = False
    size: int | None = field(default=None, validator=optional(ge(4)))
    penalty: float | None = field(default=None, validator=POSITIVE)

    @property
    def ignores_column_order(self) -> bool:
        return self.penalty is None  # a stated objective stays as it was stated

    def revises(self, sample: Sample) -> bool:
        return self.interactions and sample.stage == 1 and sample.X.shape[1] > _PAIRED

    def curves(self, sample: Sample) -> list[Block]:
        return self.curves_in(sample, np.ones(sample.X.shape[1], bool))

    def curves_in(self, sample: Sample, wanted: Array) -> list[Block]:
        """The blocks on the columns that the mask wants."""
        low, high = sample.X.min(axis=0), sample.X.max(axis=0)
        graded = ((low < sample.X) & (high > sample.X)).any(axis=0) & wanted
        order = np.lexsort((-sample.relevance, ~(sample.focus & (sample.focus.sum() < _PAIRED))))
        order = order[(wanted & (low < high))[order]].tolist()
        paired = order[:_PAIRED] if self.interactions else []
        if len(order) > _PAIRED and not sample.stage:
            paired = []
        full = self.size or basis_size(sample)
        lean = self.size or int(np.clip(_BUDGET // (graded.sum() or 1), 5, full))
        favoured = {*paired, *(order[:_PAIRED] if sample.stage else ())}
        sizes = {j: full if j in favoured else lean for j in order}
        if sample.focus.sum() < _PAIRED and not self.size:
            # A jump is located to within a knot, so the columns of interest get many more.
            fine = max(full, round(2 * sample.rows ** (1 / 3)))
            sizes |= dict.fromkeys(np.flatnonzero(sample.focus).tolist(), fine)
        promising = sample.focus | (sample.relevance >= 1)  # all of them, until a fit says more
        columns: dict[int, Any] = {
            j: Column.of(sample, j, sizes[j])
            for j in order
            if j in paired or (graded[j] and promising[j])
        }
        single = self.penalty is None
        blocks = [
            column.block(single and sizes[j] >= full).costing(np.log(graded.sum()) / 2)
            for j, column in columns.items()
            if column.curved
        ]
        rank = min(round(1.1 * sample.rows**0.2), 7)
        pairs = list(combinations(paired, 2))
        for j, k in pairs:
            blocks.append(_surface(columns[j], columns[k], rank).costing(np.log(len(pairs)) / 2))
        if self.interactions and len(order) > _PAIRED:
            blocks.append(_pair_products(sample, order, set(pairs)))
        return blocks


def basis_size(sample: Sample) -> int:
    """The B-splines for one column: enough that the penalty, not their number, smooths the fit."""
    return int(np.clip(5 * sample.rows**0.2, 5, max(sample.rows / 8, 5)))


def _surface(first: Column, second: Column, rank: int) -> Block:
    """Each side has its line and then its leading bends, whose prior sizes fall off."""
    sides = [np.column_stack([c.sites, c.bends[:, : rank - 1]]) for c in (first, second)]
    features = Tensor(first.basis.times(sides[0]), second.basis.times(sides[1]))
    bent = np.indices((sides[0].shape[1], sides[1].shape[1])).reshape(2, -1) > 0
    identity, columns = np.eye(bent.shape[1]), (first.basis.column, second.basis.column)
    parts: list[Any] = [("product", columns, identity[:, :1], COST)]
    if bent[0].any():
        parts.append(("varying slope", columns, identity[:, ~bent[1]], COST))
    if bent[1].any():
        parts.append(("varying slope", columns[::-1], identity[:, ~bent[0]], COST))
    if bent.all(axis=0).any():
        parts.append(("surface", columns, identity, COST))
    return Block.of(features, parts)


def _pair_products(sample: Sample, order: list[int], covered: set[tuple[int, int]]) -> Block:
    pairs: list[tuple[int, int]] = []
    for pair in combinations(order, 2):
        if len(pairs) >= min(_BUDGET, max(sample.rows / 4, _PAIRED)):
            break
        if pair not in covered:
            pairs.append(pair)
    return products(sample, pairs, COST + np.log(len(pairs)))


def products(sample: Sample, factors: Sequence[tuple[int, ...]], cost: float) -> Block:
    """The products of these equally long lists of standardised columns, a component each."""
    mean, unit = sample.standardizer()
    standard = Affine(None, mean, np.vstack([0 * unit, np.diag(unit)]))
    components = [Component("product", each, 1, cost) for each in factors]
    return Block(Products(standard, np.array(factors)), len(factors), components)
