"""Feature maps: rows of shape (n, columns) to features of shape (n, width)."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import evolve, frozen

from oracles.actions import Array, Function
from saddleplay.slices import chunks
from saddleplay.threads import in_parallel


class FeatureMap(ABC):
    """Some functions of a row."""

    __slots__ = ()

    @abstractmethod
    def __call__(self, X: Array) -> Array:
        """Their values, of shape (n, width)."""

    def times(self, matrix: Array) -> FeatureMap:
        """X ↦ self(X) @ matrix. A map that can absorb the matrix overrides this."""
        return Combined(self, matrix)


@frozen(eq=False)
class Combined(FeatureMap):
    """X ↦ inner(X) @ matrix."""

    inner: FeatureMap
    matrix: Array

    def __call__(self, X: Array) -> Array:
        return self.inner(X) @ self.matrix

    def times(self, matrix: Array) -> Combined:
        return Combined(self.inner, self.matrix @ matrix)


@frozen(eq=False)
class Joined(FeatureMap):
    """Several maps side by side."""

    parts: Sequence[FeatureMap]

    def __call__(self, X: Array) -> Array:
        return np.hstack([part(X) for part in self.parts])


@frozen(eq=False)
class OnColumns(FeatureMap):
    """X ↦ inner(X[:, positions])."""

    inner: FeatureMap
    positions: Array

    def __call__(self, X: Array) -> Array:
        return self.inner(X[:, self.positions])

    def times(self, matrix: Array) -> OnColumns:
        return evolve(self, inner=self.inner.times(matrix))


@frozen(eq=False)
class Held(FeatureMap):
    """X ↦ inner(X), with the `columns` of a mask replaced by those of one `row`."""

    inner: FeatureMap
    columns: Array
    row: Array

    def __call__(self, X: Array) -> Array:
        return self.inner(np.where(self.columns, self.row, X))

    def times(self, matrix: Array) -> Held:
        return evolve(self, inner=self.inner.times(matrix))


@frozen(eq=False)
class Scaled(FeatureMap):
    """X ↦ factor(X)·inner(X), for a `factor` of width one."""

    factor: FeatureMap
    inner: FeatureMap

    def __call__(self, X: Array) -> Array:
        return self.factor(X) * self.inner(X)

    def times(self, matrix: Array) -> Scaled:
        return evolve(self, inner=self.inner.times(matrix))


@frozen(eq=False)
class Affine(FeatureMap):
    """X ↦ [1, transformer(X) − mean] @ rotation. With no transformer, X itself."""

    transformer: Any
    mean: Array
    rotation: Array

    def __call__(self, X: Array) -> Array:
        features = (transform(self.transformer, X) - self.mean) @ self.rotation[1:]
        features += self.rotation[0]
        return features

    def times(self, matrix: Array) -> Affine:
        return evolve(self, rotation=self.rotation @ matrix)


def transform(transformer: Any, X: Any) -> Array:
    """A scikit-learn transformer's output as a dense matrix."""
    features = X if transformer is None else transformer.transform(X)
    return np.asarray(features.toarray() if hasattr(features, "toarray") else features, float)


@frozen(eq=False)
class Expansion(Function):
    """The sum of some maps of width one, evaluated a chunk of rows at a time."""

    terms: Sequence[FeatureMap]

    def predict(self, X: Any) -> Array:
        X = np.asarray(X, float)
        total = np.zeros(len(X))

        def add(rows: slice) -> None:
            for term in self.terms:
                total[rows] += term(X[rows])[:, 0]

        list(in_parallel(add, chunks(len(X))))
        return total
