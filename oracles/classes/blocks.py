"""What a sieve offers on a sample: blocks of features, and the components of a prior on each."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from attrs import evolve, field, frozen

from oracles.actions import Array, Function
from oracles.base import Oracle
from oracles.classes.maps import FeatureMap
from saddleplay.slices import spans

COST = 2.0
"""The log evidence that a component must gain, which noise alone does about once in forty."""


@frozen(eq=False)
class Sample:
    """The rows on which a sieve places its features. The `weights` are positive, and sum to one.

    `focus` marks the columns of most interest: a learner's endogenous ones, or a critic's excluded
    instruments. `keys` holds each column's position in the user's table, and its name there. The
    functions are fitted to outcomes that were divided by `scale`. `indexes` are promising weights
    for sums of the columns, for a sieve that `takes_indexes`.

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
    indexes: Sequence[Array] = ()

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
        return 1 / float(self.weights @ self.weights)

    def standardizer(self) -> tuple[Array, Array]:
        """Each column's mean, and one over its spread, which is zero for a constant column."""
        mean = self.X[0] + self.weights @ (self.X - self.X[0])
        spread = np.sqrt(self.weights @ (self.X - mean) ** 2)
        return mean, 1 / np.where(spread > 0, spread, np.inf)


class Component(NamedTuple):
    """`rank` directions in a block's span that share one prior variance.

    `cost` is the gain in log evidence that admits the component. With None it is always in, with
    the fixed `variance`.
    """

    kind: str
    columns: tuple[int, ...]
    rank: int
    cost: float | None
    variance: float = np.inf

    @property
    def linear(self) -> bool:
        """Whether its functions are lines."""
        return self.kind in ("constant", "line", "lines")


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
    def of(
        features: FeatureMap, parts: Iterable[tuple[str, tuple[int, ...], Array, float | None]]
    ) -> Block:
        """From each component's kind, columns, directions of shape (width, rank), and cost."""
        kinds, columns, roots, costs = zip(*(part for part in parts if part[2].size), strict=True)
        ranks = [root.shape[1] for root in roots]
        components = list(map(Component, kinds, columns, ranks, costs))
        return Block(features, len(roots[0]), components, np.hstack(roots))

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
