"""Grown trees, as a function of new rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from attrs import frozen

from oracles.actions import Array, Function
from oracles.trees.bins import Bins
from oracles.trees.routing import add_predictions, leaf_dtype
from saddleplay.threads import each_share


@frozen(eq=False)
class Trees(Function):
    """A sum of trees: `splits` (trees, leaves − 1, 4), their `gains`, and `values` (trees, leaves).

    `oracles.trees.routing` explains the layout of a split.
    """

    bins: Bins
    splits: Array
    gains: Array
    values: Array

    def predict(self, X: Any) -> Array:
        X = np.asarray(X, dtype=float)
        return np.concatenate(
            each_share(lambda own: self.predict_codes(self.bins.encode(X[own])), len(X))
        )

    def predict_codes(self, codes: Array) -> Array:
        """Predict on rows that `bins` has already encoded."""
        out = np.zeros(codes.shape[1])
        like: Array = np.empty(0, leaf_dtype(self.values.shape[1]))
        add_predictions(out, codes, self.splits, self.values, like)
        return out

    def column_gains(self) -> Array:
        """The summed gain of the splits on each of the sample's columns."""
        made = self.splits[..., 0] >= 0
        columns = self.bins.columns[self.splits[..., 1][made]]
        return np.bincount(columns, self.gains[made], self.bins.n_features).astype(float)

    @classmethod
    def merge(cls, functions: Sequence[Self], weights: Array) -> Function:
        first = functions[0]
        if any(
            f.bins is not first.bins or f.gains.shape[1] != first.gains.shape[1] for f in functions
        ):
            return Function.merge(functions, weights)
        factors = np.repeat(weights, [len(trees.values) for trees in functions])[:, None]
        return cls(
            first.bins,
            np.concatenate([trees.splits for trees in functions]),
            np.concatenate([trees.gains for trees in functions]),
            np.concatenate([trees.values for trees in functions]) * factors,
        )
