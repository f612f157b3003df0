"""Where the data were, so that a prediction elsewhere can be flagged."""

from __future__ import annotations

import numpy as np
from attrs import frozen

from iv.model.problem import Domain
from oracles import Array
from saddleplay.linalg import whiten
from saddleplay.slices import chunks

_MOST_JOINT = 50


@frozen(eq=False)
class Support:
    """Each column's range, and the smallest ellipsoid of the sample's own shape that holds it all.

    Past 50 columns there is no ellipsoid, since it would hold nearly everything in the ranges.
    """

    low: Array
    high: Array
    mean: Array
    whitener: Array
    radius: float

    @staticmethod
    def of(domain: Domain) -> Support:
        """Rows that the function never reads are copies of rows that it does."""
        X, weights = domain.stacked
        mean, width = weights @ X, X.shape[1]
        low, high, gram = X[0], X[0], np.zeros((width, width) if width <= _MOST_JOINT else (0, 0))
        for rows in chunks(len(X)):
            columns = np.ascontiguousarray(X[rows].T)
            low, high = np.minimum(low, columns.min(axis=1)), np.maximum(high, columns.max(axis=1))
            if gram.size:
                columns = columns - mean[:, None]
                gram += (columns * weights[rows]) @ columns.T
        shape = Support(low, high, mean, whiten(gram) if gram.any() else np.zeros((width, 0)), 0.0)
        radius = max(shape._distances(X[rows]).max() for rows in chunks(len(X)))
        return Support(low, high, mean, shape.whitener, radius * (1 + 1e-9))

    def _distances(self, X: Array) -> Array:
        standard = self.whitener.T @ (X - self.mean).T
        return np.einsum("ji,ji->i", standard, standard)

    def excludes(self, X: Array) -> Array:
        """The mask of the encoded rows that lie outside."""
        return ((self.low > X) | (self.high < X)).any(axis=1) | (self._distances(X) > self.radius)
