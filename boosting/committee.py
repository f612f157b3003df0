"""A fitted booster: a constant plus weighted stages."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from oracles import Array, Function
from oracles.actions import combine
from oracles.sets.product import Blocks
from oracles.trees.model import Trees
from saddleplay.threads import each_share


class Stage(NamedTuple):
    """One round's weak learner, as one function per output, and its weight."""

    functions: tuple[Any, ...]
    weight: float

    @staticmethod
    def of(function: Function, weight: float) -> Stage:
        return Stage(function.functions if isinstance(function, Blocks) else (function,), weight)


class Inputs:
    """Rows to predict on. All the trees of a fit share their bins, so the rows are coded once."""

    def __init__(self, X: Array) -> None:
        self._X = X
        self._codes: Array | None = None

    def __call__(self, functions: Sequence[Function]) -> Array:
        """The functions' values, of shape (functions, n)."""
        return np.array([self._evaluate(function) for function in functions])

    def _evaluate(self, function: Function) -> Array:
        if not isinstance(function, Trees):
            return function.predict(self._X)
        if self._codes is None:
            self._codes = function.bins.encode(self._X)
        return function.predict_codes(self._codes)


@frozen(eq=False)
class Committee:
    """scores = base + Σ weightₘ·stageₘ(X), of shape (outputs, n)."""

    base: Array
    stages: list[Stage]

    @cached_property
    def _merged(self) -> list[Function]:
        weights = np.array([stage.weight for stage in self.stages])
        outputs = range(len(self.base))
        return [combine([stage.functions[k] for stage in self.stages], weights) for k in outputs]

    def scores(self, X: Array) -> Array:
        """The scores after the last stage."""
        merged = self._merged
        return self.base[:, None] + np.hstack(
            each_share(lambda rows: Inputs(X[rows])(merged), len(X))
        )

    def staged_scores(self, X: Array) -> Iterator[Array]:
        """The scores after each stage."""
        inputs, scores = Inputs(X), self.base[:, None]
        for stage in self.stages:
            scores = scores + stage.weight * inputs(stage.functions)
            yield scores

    def importances(self, columns: int, by_weight: bool) -> Array:
        """Each column's summed gain. With `by_weight`, a stage shares out its weight instead."""
        totals = np.zeros(columns)
        for functions, weight in self.stages:
            for function in functions:
                if isinstance(function, Trees):
                    gains = function.column_gains()
                elif hasattr(function, "estimator"):
                    gains = function.estimator.feature_importances_
                else:
                    continue
                totals += gains * (weight / (gains.sum() or 1.0) if by_weight else 1.0)
        return totals
