"""The span of a scikit-learn transformer's features."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from attrs import evolve, frozen

from oracles.actions import Array
from oracles.base import Oracle
from oracles.classes.blocks import Block, Component, Sample
from oracles.classes.maps import Affine, transform
from oracles.classes.sieve import Sieve, require_few
from oracles.sets.span import Span
from oracles.sets.vectors import Space
from saddleplay.linalg import orthonormalizer, standardizer


@frozen
class Features(Sieve):
    """The functions X ↦ transformer(X) @ β, for any scikit-learn transformer, with no penalty.

    With no transformer the features are X's columns. If β is free, a constant is added.
    Otherwise `coefficients` maps the number of features to the set of β: `Simplex`, `Ball` or
    `lambda k: Box(k, -2, 2)`, for instance.

    >>> from sklearn.preprocessing import PolynomialFeatures
    >>> from oracles import Quadratic
    >>> X = np.array([[0.0], [1.0], [2.0]])
    >>> parabola = Features(PolynomialFeatures(2)).on(X).minimize(Quadratic.around(X[:, 0] ** 2))
    >>> parabola.predict(np.array([[3.0]])).round(6)
    array([9.])
    """

    transformer: Any = None
    coefficients: Callable[[int], Oracle] | None = None

    @property
    def has_units(self) -> bool:
        return self.coefficients is not None

    @property
    def rescales(self) -> bool:
        return self.coefficients is None

    @property
    def is_bounded(self) -> bool:
        return self.coefficients is not None

    @property
    def is_continuous(self) -> bool:
        return self.transformer is None or _is_smooth(self.transformer)

    @property
    def is_linear(self) -> bool:
        return self.transformer is None and self.coefficients is None

    @property
    def fixed_penalty(self) -> float:
        return 0.0

    def curves(self, sample: Sample) -> list[Block]:
        transformer = self.transformer
        if transformer is not None:
            from sklearn.base import clone

            transformer = clone(transformer).fit(sample.X)
        require_few(transform(transformer, sample.X[:1]).shape[1], type(self).__name__)
        raw = transform(transformer, sample.X)
        if self.coefficients is None:
            # Centring first keeps a column with a large mean from looking like the constant.
            mean = standardizer(raw, sample.weights)[0]
            padded = np.column_stack([np.ones(len(raw)), raw - mean])
            rotation = orthonormalizer(padded, sample.weights)
        else:
            mean, rotation = np.zeros(raw.shape[1]), np.eye(raw.shape[1] + 1, raw.shape[1], k=-1)
        width = rotation.shape[1]
        everything = Component("features", tuple(range(sample.X.shape[1])), width, None)
        block = Block(Affine(transformer, mean, rotation), width, [everything], smoothed=False)
        if self.coefficients is None:
            return [block]
        return [evolve(block, limit=partial(fixed_limit, self.coefficients(width)))]

    def blocks(self, sample: Sample) -> list[Block]:
        return self.curves(sample)

    def on(self, X: Array, weights: Array | None = None, bound: float | None = None) -> Span:
        (block,) = self.blocks(Sample.plain(X, weights))
        coefficients = (block.limit and block.limit(None)) or Space(block.width)
        return Span.within(block.features(X), coefficients, block.features, bound, weights)


def fixed_limit(coefficients: Oracle, pilot: Array | None) -> Oracle:
    """A limit that no pilot fit changes."""
    return coefficients


def _is_smooth(transformer: Any) -> bool:
    """Whether it is built only from those of scikit-learn's transformers that have no jumps."""
    from sklearn import compose, decomposition, kernel_approximation, pipeline, preprocessing

    match transformer:
        case pipeline.Pipeline(steps=parts) | pipeline.FeatureUnion(transformer_list=parts):
            return all(_is_smooth(part) for _, part in parts)
        case compose.ColumnTransformer(transformers=parts, remainder=rest):
            return all(_is_smooth(part) for _, part, _ in parts) and _is_smooth(rest)
        case preprocessing.SplineTransformer(degree=degree):
            return bool(degree > 0)
    smooth = (
        preprocessing.PolynomialFeatures,
        preprocessing.StandardScaler,
        preprocessing.RobustScaler,
        preprocessing.MinMaxScaler,
        preprocessing.MaxAbsScaler,
        preprocessing.PowerTransformer,
        kernel_approximation.Nystroem,
        kernel_approximation.RBFSampler,
        decomposition.PCA,
    )
    return transformer in (None, "drop", "passthrough") or isinstance(transformer, smooth)
