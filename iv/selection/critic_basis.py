"""An orthonormal basis Q of one critic's span, on the rows of its condition."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
from attrs import frozen

from iv.model.clusters import Clusters
from iv.model.fixed_effects import FixedEffects
from iv.model.problem import EncodedCondition, applied
from iv.selection.variates import Columns, ControlVariates, with_variates
from oracles import Array
from oracles.classes.blocks import Block, Component, components_of, expand, ranks_of
from oracles.classes.maps import Joined
from saddleplay.linalg import effective_rows, whiten
from saddleplay.slices import chunks, some_rows
from saddleplay.threads import in_parallel

_STORED_ROWS = 32_768  # up to this many rows the features are computed once and kept
_NOISE_ROWS = 12_000  # so many estimate a variance to about a percent


@frozen(eq=False)
class CriticBasis:
    """`features` are those of the `blocks` and then any variates, less the fixed effects, and
    `gram` has their inner products. `rotation` takes them to Q, whose first `known` columns are
    functions of the controls alone. `parts` are the rows on which the noise is estimated."""

    condition: EncodedCondition
    clusters: Clusters
    blocks: Sequence[Block]
    features: Columns
    gram: Array
    rotation: Array
    known: int
    parts: Sequence[Any]

    @staticmethod
    def of(
        condition: EncodedCondition,
        clusters: Clusters,
        blocks: Sequence[Block],
        variates: bool = False,
        separate: bool = False,
    ) -> CriticBasis:
        """If `separate`, the functions of the controls come first, and their predictions join."""
        weights, equation = condition.weights, condition.stated
        fixed_effects, own = condition.fixed_effects, Joined([block.features for block in blocks])
        predictions = np.zeros((len(weights), 0))
        if equation is not None and separate and (count := len(equation.learned.models)):
            predictions = equation.learned.predictions
            blocks = [*blocks, Block(own, count, [Component("predictions", (), count, None)])]
        parts: Sequence[Any] = chunks(len(weights))
        if len(weights) > _NOISE_ROWS and clusters.codes is None:
            sampled = some_rows(weights, _NOISE_ROWS)
            parts = [sampled[each] for each in chunks(len(sampled))]

        features = stored(
            lambda rows: np.hstack([own(condition.given[rows]), predictions[rows]]), fixed_effects
        )
        if equation is not None and variates:
            features = with_variates(features, equation)
        gram = inner_products(features, None, weights)
        width = sum(block.width for block in blocks)
        rotation, known = whiten(gram[:width, :width]), 0
        if separate:
            axes, known = _controls_first(rotation.T @ gram[:width, :width], blocks, condition)
            rotation = rotation @ axes
        rotation = np.pad(rotation, ((0, len(gram) - width), (0, 0)))
        return CriticBasis(condition, clusters, blocks, features, gram, rotation, known, parts)

    def __len__(self) -> int:
        return int(self.rotation.shape[1])

    @property
    def weights(self) -> Array:
        """Those of the rows."""
        return self.condition.weights

    @property
    def rows(self) -> float:
        """The effective sample size."""
        return effective_rows(self.weights)

    @cached_property
    def embedding(self) -> Array:
        """Takes the blocks' coefficients to Q's coordinates."""
        return self.rotation.T @ self.gram[:, : sum(block.width for block in self.blocks)]

    @cached_property
    def orthonormal(self) -> Columns:
        """Q."""
        return stored(
            lambda rows: self.features(rows) @ self.rotation, FixedEffects.none(self.weights)
        )

    def values(self, combination: Array) -> Array:
        """Combinations of the features on the rows of the `parts`, and zero on the others."""
        values = np.zeros((len(self.weights), *combination.shape[1:]))
        for rows in self.parts:
            values[rows] = self.features(rows) @ combination
        return values

    @cached_property
    def leverage(self) -> Array:
        """Each row's, for the rows of the `parts`."""
        leverage = np.zeros(len(self.weights))
        for rows in self.parts:
            values = self.orthonormal(rows)
            leverage[rows] = self.weights[rows] * np.vecdot(values, values)
        return leverage

    @cached_property
    def share(self) -> float:
        """How much of the moments' variance comes from the rows of the `parts`."""
        return self.rows * sum(float(np.sum(self.weights[rows] ** 2)) for rows in self.parts)

    @cached_property
    def _shapes(self) -> tuple[Array, Array]:
        def covariance(clusters: Clusters) -> Array:
            added = ((r, self.orthonormal(r) * self.weights[r, None]) for r in self.parts)
            return clusters.covariance(added) / self.share

        independent = np.eye(len(self)) / self.rows
        if np.ptp(self.weights[self.weights > 0]):
            independent = covariance(Clusters(None, len(self.weights)))
        unclustered = self.clusters.codes is None
        return independent, independent if unclustered else covariance(self.clusters)

    def even_covariance(self, noise: Array) -> Array:
        """The moments' covariance for noise of unit variance on every row, which is as correlated
        within clusters as this `noise` (n,) is."""
        correlation = self.clusters.correlation(noise[:, None], self.weights)
        return (1 - correlation) * self._shapes[0] + correlation * self._shapes[1]

    @cached_property
    def variates(self) -> ControlVariates:
        """What the features beyond the blocks' are worth as control variates."""
        count = len(self.gram) - self.embedding.shape[1]
        slopes = self.rotation.T @ self.gram[:, len(self.gram) - count :]
        errors = np.eye(len(self.gram), count, count - len(self.gram)) - self.rotation @ slopes
        first = self.values(errors[:, :1]).sum(axis=1)
        spare = self.rows * (1 - self.condition.fixed_effects.count / len(self.weights)) - len(self)
        return ControlVariates.of(
            self.blocks,
            self.embedding,
            self.gram,
            errors,
            slopes,
            self.even_covariance(first),
            (self.rows, spare),
        )

    @cached_property
    def applied(self) -> Columns:
        """The condition's functional of each feature, on each row."""
        own, probes = Joined([block.features for block in self.blocks]), self.condition.probes
        return stored(partial(applied, probes, own), FixedEffects.none(self.weights))

    @cached_property
    def functional(self) -> tuple[Array, Array]:
        """The mean and the covariance of the condition's functional on each column of Q."""
        if not self.condition.probes:
            return np.zeros(len(self)), np.zeros((len(self), len(self)))
        mean, square = np.zeros(len(self.gram)), np.zeros(self.gram.shape)
        for rows in chunks(len(self.weights)):
            root = np.sqrt(self.weights[rows])
            scaled = self.applied(rows) * root[:, None]
            mean, square = mean + root @ scaled, square + scaled.T @ scaled
        covariance = self.rotation.T @ (square - np.outer(mean, mean)) @ self.rotation
        return mean @ self.rotation, covariance


def stored(columns: Columns, fixed_effects: FixedEffects) -> Columns:
    """Less the fixed effects, which need every row at once. A few rows are kept in any case."""
    count = len(fixed_effects.weights)
    if count > _STORED_ROWS and not fixed_effects:
        return columns
    return fixed_effects.remove(np.vstack([columns(rows) for rows in chunks(count)])).__getitem__


def inner_products(first: Columns, second: Columns | None, weights: Array) -> Array:
    """firstᵀ·diag(weights)·second, where None stands for the first again."""

    def of_chunk(rows: slice) -> Array:
        if second is not None:
            return np.asarray(first(rows).T * weights[rows] @ second(rows))
        scaled = first(rows) * np.sqrt(weights[rows])[:, None]
        return np.asarray(scaled.T @ scaled)  # numpy halves the work for a matrix and its transpose

    return reduce(np.add, in_parallel(of_chunk, chunks(len(weights))))


def _controls_first(
    embedding: Array, blocks: Sequence[Block], condition: EncodedCondition
) -> tuple[Array, int]:
    """New axes, of which so many leading ones span the components that read no instrument."""
    alone = [not each.reads(condition.excluded) for each in components_of(blocks)]
    spanned = expand(embedding, blocks)[:, np.repeat(alone, ranks_of(blocks))]
    axes, singular, _ = np.linalg.svd(spanned / np.linalg.norm(spanned, axis=0).clip(min=1e-9))
    return axes, int(np.count_nonzero(singular > 1e-5))
