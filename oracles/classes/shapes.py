"""Piecewise-linear functions under a constraint on their shape."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from attrs import evolve, field, frozen
from attrs.validators import ge, optional

from oracles.actions import Array
from oracles.classes.blocks import Block, Component, Limit, Sample, Trait
from oracles.classes.curves import Column
from oracles.classes.features import fixed_limit
from oracles.classes.sieve import POSITIVE, Sieve
from oracles.classes.sparse import l1_limit
from oracles.classes.splines import Splines, basis_size
from oracles.sets.vectors import Box


@frozen(kw_only=True)
class Shape(Sieve):
    """A sum of one constrained piecewise-linear function per shaped column, and `Splines` in the
    others. Within the constraint an estimator smooths it as it does `Splines`.

    `columns` are names or positions; by default the endogenous columns, or all if none is.
    `size` is the number of knots. Each constraint is a box or an ℓ1 ball in the right coordinates,
    so a projection is one active-set solve.
    """

    columns: Hashable | Sequence[Hashable] = None
    size: int | None = field(default=None, validator=optional(ge(2)))
    extended: ClassVar[bool] = True

    @property
    def has_units(self) -> bool:
        return True

    def coordinates(self, knots: Array) -> Array:
        """The matrix from the values at the knots to the constrained coefficients: the rises."""
        return np.diff(np.eye(len(knots)), axis=0)

    @abstractmethod
    def limit(self, knots: Array, scale: float) -> Limit:
        """The set of those coefficients, for a function divided by `scale`."""

    def lined(self, sample: Sample) -> Array:
        if self.columns is None:
            return ~sample.focus & sample.focus.any()
        listed = isinstance(self.columns, list | tuple)
        wanted: Any = self.columns if listed else [self.columns]
        for key in wanted:
            if not any(key in keys for keys in sample.keys):
                raise ValueError(f"{type(self).__name__} shapes {key!r}, which is not a column.")
        return np.array([not set(keys) & set(wanted) for keys in sample.keys])

    def curves(self, sample: Sample) -> list[Block]:
        others = self.lined(sample)
        size = self.size or basis_size(sample)
        columns = [Column.of(sample, j, size, degree=1) for j in np.flatnonzero(~others).tolist()]
        shaped = [self._block(column, sample.scale) for column in columns if column]
        return [*shaped, *Splines().curves_in(sample, others)]

    def _block(self, column: Column, scale: float) -> Block:
        knots = column.basis.knots[1:-1]
        forward = self.coordinates(knots)
        # Each feature has mean zero, which leaves the level to the constant.
        backward = np.linalg.inv(np.vstack([forward, column.gram.sum(axis=0)]))[:, :-1]
        components, roots = (
            [Component("line", (column.basis.column,), 1, None, Trait.LINEAR)],
            [column.sites],
        )
        if column.curved:
            curves: Any = column.block()
            components, roots = [*components, *curves.components], [*roots, curves.roots]
        features = evolve(column.basis, extended=self.extended).times(backward)
        directions = forward @ np.column_stack(roots)
        return Block(features, len(forward), components, directions, self.limit(knots, scale))


def _signed(count: int, positive: bool, free: int = 0) -> Limit:
    edge = np.where(np.arange(count) < free, np.inf, 0.0)
    return partial(
        fixed_limit, Box(count, -edge, np.inf) if positive else Box(count, -np.inf, edge)
    )


@frozen(kw_only=True)
class Monotone(Shape):
    """A `Shape` that never falls along its columns, or never rises if `increasing` is false.

    >>> from oracles import Quadratic
    >>> Monotone().on(np.arange(3.0)[:, None]).minimize(Quadratic.around([1, 3, 2])).values.round(6)
    array([1. , 2.5, 2.5])
    """

    increasing: bool = True

    def as_critic(self) -> Splines:
        return Splines()  # differences of such functions have any shape

    def limit(self, knots: Array, scale: float) -> Limit:
        return _signed(len(knots) - 1, self.increasing)


@frozen(kw_only=True)
class Convex(Shape):
    """A `Shape` whose slope never falls along its columns, or never rises if `concave`.

    >>> from oracles import Quadratic
    >>> Convex().on(np.arange(3.0)[:, None]).minimize(Quadratic.around([0, 3, 0])).values.round(6)
    array([1., 1., 1.])
    """

    concave: bool = False

    def as_critic(self) -> Splines:
        return Splines()  # differences of such functions have any shape

    def coordinates(self, knots: Array) -> Array:
        """The first slope, and then its changes."""
        slopes = (
            np.diff(np.eye(len(knots)), axis=0) * (np.diff(knots).mean() / np.diff(knots))[:, None]
        )
        return np.vstack([slopes[:1], np.diff(slopes, axis=0)])

    def limit(self, knots: Array, scale: float) -> Limit:
        return _signed(len(knots) - 1, not self.concave, free=1)


@frozen(kw_only=True)
class Lipschitz(Shape):
    """A `Shape` whose slope along its columns is within ±`constant`, in the data's own units.

    >>> from oracles import Quadratic
    >>> gentle = Lipschitz(constant=1).on(np.arange(2.0)[:, None])
    >>> gentle.minimize(Quadratic.around([0, 5])).values.round(6)
    array([2., 3.])
    """

    constant: float = field(validator=POSITIVE.validator)

    def limit(self, knots: Array, scale: float) -> Limit:
        rises = self.constant / scale * np.diff(knots)
        return partial(fixed_limit, Box(len(rises), -rises, rises))


@frozen(kw_only=True)
class BoundedVariation(Shape):
    """A `Shape` whose rises and falls along each of its columns sum to at most `total`.

    That is in y's units, and is by default the variation of an unconstrained pilot fit.

    >>> from oracles import Quadratic
    >>> calm = BoundedVariation(total=2).on(np.arange(3.0)[:, None])
    >>> calm.minimize(Quadratic.around([0, 7, 0])).values.round(6)
    array([2., 3., 2.])
    """

    total: float | None = field(default=None, validator=POSITIVE)
    extended: ClassVar[bool] = False

    def limit(self, knots: Array, scale: float) -> Limit:
        return partial(l1_limit, len(knots) - 1, self.total and self.total / scale)
