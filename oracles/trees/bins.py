"""Columns reduced to one byte a cell."""

from __future__ import annotations

from typing import Any

import numpy as np
from attrs import frozen

from oracles.actions import Array
from oracles.trees.splits import scramble
from saddleplay.compiled import compiled

_SAMPLE = 100_000  # rows enough to place 255 quantiles


@frozen(eq=False)
class Bins:
    """Cut points for the columns of a sample. Code 0 is NaN, and values take the codes from 1.

    `edges` is (kept, 256), padded with infinity, and `columns` says which column each row serves.
    """

    columns: Array
    edges: Array
    n_features: int

    @staticmethod
    def fit(X: Array, weights: Array, max_bins: int) -> tuple[Bins, Array]:
        """Cut each column at quantiles of its weighted rows. Returns the bins and X's codes."""
        rows = slice(None) if weights.all() else weights > 0
        edges = np.full((X.shape[1], 256), np.inf)
        used = X[rows]
        sample = used
        if len(used) > 2 * _SAMPLE:
            sample = used[np.sort(np.random.default_rng(0).integers(len(used), size=_SAMPLE))]
        for column in range(X.shape[1]):
            cuts = _cuts(np.sort(sample[:, column]), max_bins)
            # Among few values, a sample may have missed a rare one.
            if sample is not used and len(cuts) < max_bins // 2:
                cuts = _cuts(np.sort(used[:, column]), max_bins)
            edges[column, : len(cuts)] = cuts
        codes = Bins(np.arange(X.shape[1]), edges, X.shape[1]).encode(X)
        # Ties and random draws go by position. Ordering the columns by their content makes the
        # trees the same whatever order they came in.
        prints = np.empty(len(codes))
        _fingerprints(prints, codes, weights.copy())
        order = np.argsort(prints, kind="stable")
        return Bins(order, edges[order], X.shape[1]), codes[order]

    @property
    def count(self) -> int:
        """The number of codes that the widest column uses."""
        return int(np.isfinite(self.edges).sum(axis=1).max()) + 2

    def encode(self, X: Any) -> Array:
        """The codes of X (n, n_features), with shape (kept, n)."""
        X = np.asarray(X, dtype=float)
        if X.ndim != 2 or X.shape[1] != self.n_features:
            raise ValueError(
                f"The trees read {self.n_features} columns, but X has shape {X.shape}."
            )
        # One array type, whatever the caller's layout, means one compilation.
        view = np.ascontiguousarray(X).view()
        view.flags.writeable = False
        codes = np.empty((len(self.columns), len(X)), np.uint8)
        _encode(codes, view, self.columns, self.edges)
        return codes


def _cuts(ordered: Array, max_bins: int) -> Array:
    ordered = ordered[: np.searchsorted(ordered, np.nan)]
    steps = np.flatnonzero(ordered[1:] != ordered[:-1])
    if len(steps) >= max_bins:
        # On a small sample, bins of a row or two would cost more to search than they could gain.
        max_bins = min(max_bins, max(len(ordered) // 6, 64))
        # A value that fills many bins' worth of rows counts as one, which frees the rest.
        mass = np.minimum(
            steps - np.concatenate(([-1], steps[:-1])), len(ordered) // max_bins
        ).cumsum()
        quantiles = np.arange(1, max_bins) * (mass[-1] + 1) // max_bins
        steps = steps[np.unique(np.searchsorted(mass, quantiles))]
    below, above = ordered[steps], ordered[steps + 1]
    # A hair past the midpoint, so that a change of units cannot round a midpoint across the cut.
    cuts = below + (above / 2 - below / 2) * (1 + 1e-7)
    return np.where(cuts < above, cuts, below)


@compiled()
def _encode(codes: Array, X: Array, columns: Array, edges: Array) -> None:
    values, below = np.empty(512), np.empty(512, np.uintp)
    for start in range(0, len(X), 512):
        count = min(512, len(X) - start)
        for j in range(len(columns)):
            cuts, out = edges[j], codes[j][start:]
            for i in range(count):
                values[i], below[i] = X[start + i, columns[j]], 0
            # A binary search with the rows innermost has no branch and no chain of waits.
            for level in range(7, -1, -1):
                step = np.uintp(1 << level)
                for i in range(count):
                    below[i] += step * np.uintp(cuts[below[i] + step - np.uintp(1)] < values[i])
            for i in range(count):
                out[i] = 0 if np.isnan(values[i]) else below[i] + np.uintp(1)


@compiled(fastmath={"reassoc"})
def _fingerprints(prints: Array, codes: Array, weights: Array) -> None:
    """A hash of each column that ignores the order of rows and columns, and takes a weight
    for so many repeats."""
    company = np.zeros(codes.shape[1], np.uint32)
    for column in codes:
        for i in range(len(column)):
            company[i] += np.uint32(column[i]) ** 2
    for j, column in enumerate(codes):
        total = 0.0
        for i in range(len(column)):
            total += weights[i] * np.int32(scramble(company[i], column[i]) >> np.uint64(33))
        prints[j] = total
