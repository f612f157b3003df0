"""What a sieve offers on a sample: blocks of features, and the components of a prior on each."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from enum import Flag, auto
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, field, frozen

from oracles.actions import Array, Function
from oracles.base import Oracle
from oracles.classes.maps import FeatureMap, Held, OnColumns
from saddleplay.linalg import effective_rows, standardizer
from saddleplay.slices import spans

COST = 2.0
"""The log evidence that a component must gain, which noise alone does about once in forty."""


@frozen(eq=False)
class Sample:
    """The rows on which a sieve places its features. The `weights` are positive, and sum to one.

    `focus` marks the columns of most interest: a learner's endogenous ones, or a critic's excluded
    instruments. `keys` holds each column's position in the user's table, and its name there. The
    functions are fitted to outcomes that were divided by `scale`. `proposals` are blocks that
    an estimator found promising, for a sieve that `is_universal`.

    From the second `stage` on, `relevance` says how strongly the last fit depended on each column,
    `interacting` marks those that it combined, and `curves` are its nonlinear parts.
    """

    X: Array
    weights: Array
    focus: Array
    keys: Sequence[tuple[int, Hashable]]
    scale: float = 1.0
    stage: int = 0
    relevance: Array = field()
    interacting: Array = field()
    curves: Sequence[Function] = ()
    proposals: Sequence[Block] = ()

    @relevance.default
    def _equal(self) -> Array:
        return np.ones(self.X.shape[1])

    @interacting.default
    def _none(self) -> Array:
        return np.zeros(self.X.shape[1], bool)

    @staticmethod
    def plain(X: Array, weights: Array | None) -> Sample:
        """The rows of positive weight, with no column singled out."""
        X = np.asarray(X, float)
        weights = np.ones(len(X)) if weights is None else weights
        used, width = weights > 0, X.shape[1]
        keys = [(position, None) for position in range(width)]
        return Sample(X[used], weights[used] / weights.sum(), np.zeros(width, bool), keys)

    @property
    def rows(self) -> float:
        """Kish's effective sample size."""
        return effective_rows(self.weights)

    def standardizer(self) -> tuple[Array, Array]:
        """Each column's mean, and one over its spread, which is zero for a constant column."""
        return standardizer(self.X, self.weights)


class Trait(Flag):
    """What an estimator needs to know of a component's functions."""

    NONE = 0
    LINEAR = auto()
    BREAKPOINT = auto()
    """One kink or step, which is of use only to a fit that can leave it out."""
    CATCH_ALL = auto()
    """The prior for a curve of which nothing is known."""
    DENSE = auto()
    """Functions of all the columns at once, with no part that reads only some."""


class Component(NamedTuple):
    """`rank` directions in a block's span that share one prior variance.

    `cost` is the gain in log evidence that admits the component. With None it is always in, with
    the fixed `variance`.
    """

    kind: str
    columns: tuple[int, ...]
    rank: int
    cost: float | None
    traits: Trait = Trait.NONE
    variance: float = np.inf

    @property
    def linear(self) -> bool:
        """Whether its functions are lines."""
        return Trait.LINEAR in self.traits

    def reads(self, columns: Array) -> bool:
        """Whether its functions depend on any column of the mask."""
        return bool(columns[list(self.columns)].any())


Limit = Callable[[Array | None], Oracle | None]


@frozen(eq=False)
class Block:
    """`width` features. The columns of `roots` are the components' directions, end to end; None
    stands for the identity.

    A `limit` gives the set of the coefficients. It may size the set from a pilot fit's
    coefficients, and returns None if it needs one and gets none. If `smoothed`, the prior applies
    within the limit too.
    """

    features: FeatureMap
    width: int
    components: Sequence[Component]
    roots: Array | None = None
    limit: Limit | None = None
    smoothed: bool = True

    @staticmethod
    def of(features: FeatureMap, parts: Iterable[tuple[Any, ...]]) -> Block:
        """From each component's fields, with directions of shape (width, rank) for the rank."""
        parts = [part for part in parts if part[2].size]
        components = [Component(part[0], part[1], part[2].shape[1], *part[3:]) for part in parts]
        roots = np.hstack([part[2] for part in parts])
        return Block(features, len(roots), components, roots)

    @property
    def ranks(self) -> list[int]:
        """Each component's number of directions."""
        return [component.rank for component in self.components]

    def directions(self, kept: Array) -> Array:
        """The directions of the components that the mask keeps, of shape (width, total rank)."""
        wanted = np.repeat(kept, self.ranks)
        if self.roots is not None:
            return self.roots[:, wanted]
        return (np.arange(self.width)[:, None] == np.flatnonzero(wanted)).astype(float)

    def restricted(self, kept: Array) -> Block:
        """Only these components, on as few features as span them."""
        if kept.all() or (self.limit is not None and self.limit(None) is not None):
            return self
        roots = self.directions(kept)
        axes, singular, _ = np.linalg.svd(roots / np.linalg.norm(roots, axis=0), False)
        axes = axes[:, singular > 1e-7 * singular[0]]
        components = [each for each, keep in zip(self.components, kept, strict=True) if keep]
        return Block(self.features.times(axes), axes.shape[1], components, axes.T @ roots)

    def reads(self, columns: Array) -> bool:
        """Whether any component depends on a column of the mask."""
        return any(component.reads(columns) for component in self.components)

    def among(self, positions: Array) -> Block:
        """The same block for a wider matrix, in which its columns are at these positions."""
        moved = [
            c._replace(columns=tuple(positions[list(c.columns)].tolist())) for c in self.components
        ]
        return evolve(self, features=OnColumns(self.features, positions), components=moved)

    def held(self, columns: Array, row: Array) -> Block:
        """Its functions of the other columns, with those of the mask held as they are in a row."""
        rest = [
            c._replace(columns=tuple(j for j in c.columns if not columns[j]))
            for c in self.components
        ]
        return evolve(self, features=Held(self.features, columns, row), components=rest)

    def costing(self, extra: float) -> Block:
        """With every optional component dearer by `extra`."""
        dearer = [c._replace(cost=c.cost + extra) if c.cost else c for c in self.components]
        return evolve(self, components=dearer)


def expand(matrix: Array, blocks: Sequence[Block]) -> Array:
    """From one column per feature to one per direction of a component."""
    pairs = zip(blocks, spans(block.width for block in blocks), strict=True)
    return np.hstack(
        [matrix[:, at] if b.roots is None else matrix[:, at] @ b.roots for b, at in pairs]
    )


def components_of(blocks: Sequence[Block]) -> list[Component]:
    """Every block's components, end to end."""
    return [component for block in blocks for component in block.components]


def ranks_of(blocks: Sequence[Block]) -> list[int]:
    """Each component's number of directions, end to end."""
    return [rank for block in blocks for rank in block.ranks]


def by_block(values: Array, blocks: Sequence[Block]) -> list[Array]:
    """Split one value per component."""
    return [values[own] for own in spans(len(block.components) for block in blocks)]
