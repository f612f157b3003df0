"""The rows of a minimax fit, with their subgroups."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import csr_array

from oracles import Array
from saddleplay.tables.columns import as_frame
from saddleplay.tables.table import Table

MAX_SUBGROUPS = 200
_MOST_COPIES = 10  # of the average row, beyond which equal rows are the cells of a design
_SAMPLED = 10_000  # rows, which show the columns' sizes well enough


class Subgroup(NamedTuple):
    """The rows in which a `column` of the subgroups has one value, as a `mask` of shape (n,)."""

    name: str
    column: int
    mask: Array


class Population(NamedTuple):
    """n rows: `X` (n, columns) as numbers, `y` (n,), `weights` (n,) that sum to one, and the
    `subgroups`. Two classes are ±1, and more are ±1 of shape (classes, n)."""

    X: Array
    y: Array
    weights: Array
    subgroups: Sequence[Subgroup] = ()

    def take(self, rows: Array) -> Population:
        """The rows with these numbers."""
        weights, subgroups = (
            self.weights[rows],
            [g._replace(mask=g.mask[rows]) for g in self.subgroups],
        )
        return Population(self.X[rows], self.y[..., rows], weights / weights.sum(), subgroups)

    def means(self, masks: Sequence[Array]) -> Any:
        """The sparse matrix that takes a value on each row to its mean within each mask."""
        rows = [np.flatnonzero(mask) for mask in masks]
        shares = np.concatenate([self.weights[at] / self.weights[at].sum() for at in rows])
        ends = np.cumsum([0, *map(len, rows)])
        return csr_array((shares, np.concatenate(rows), ends), (len(rows), len(self.weights)))

    def required_subgroups(self, subject: object) -> Sequence[Subgroup]:
        """For a part that cannot do without them."""
        if not self.subgroups:
            raise ValueError(f"{type(subject).__name__} needs them: call fit(X, y, subgroups=...).")
        return self.subgroups


def effective_counts(means: Any) -> Array:
    """Kish's number of rows behind each row of a matrix of `means`."""
    return 1 / np.add.reduceat(means.data**2, means.indptr[:-1])


def label_tables(subgroups: Any) -> list[Table]:
    """One for each column."""
    if subgroups is None:
        return []
    if isinstance(frame := as_frame(subgroups, "subgroups"), nw.DataFrame):
        return [Table.read_labels(each.to_native(), "subgroups") for each in frame.iter_columns()]
    if np.ndim(subgroups) != 2:
        return [Table.read_labels(subgroups, "subgroups")]
    return [Table.read_labels(each, "subgroups") for each in np.asarray(subgroups, object).T]


def subgroups_of(tables: Sequence[Table]) -> list[Subgroup]:
    """Each value of each column."""
    found: list[Subgroup] = []
    for column, table in enumerate(tables):
        labels, codes = table.groups()
        if len(found) + len(labels) > MAX_SUBGROUPS:
            raise ValueError(
                f"{table.title(0)} has {len(labels):,} values, and the limit is {MAX_SUBGROUPS}"
                " subgroups in all. Cut a continuous column into bands, and merge rare values."
            )
        title = table.name_of(0, f"column {column}" if len(tables) > 1 else "subgroup")
        found += [
            Subgroup(f"{title}={label}", column, codes == k) for k, label in enumerate(labels)
        ]
    return found


def dealt(rows: Population, count: int, rng: np.random.Generator) -> tuple[Population, Array]:
    """The rows with any copies merged, and the number of each one's fold.

    They are dealt out along a random direction, within each subgroup and class, so that the folds
    look alike whatever the order of the rows.
    """
    spans = np.nan_to_num(
        np.fmax.reduce(rows.X[:_SAMPLED], axis=0) - np.fmin.reduce(rows.X[:_SAMPLED], axis=0)
    )
    direction = rng.normal(size=len(spans)) / np.where(spans > 0, spans, 1.0)
    keys = np.einsum("ij,j->i", rows.X, direction)
    if (gaps := np.isnan(keys)).any():
        keys[gaps] = np.einsum("ij,j->i", np.nan_to_num(rows.X[gaps]), direction)
    order = keys.argsort()
    if (starts := _first_copies(rows, keys, order)) is not None:
        weights = np.add.reduceat(rows.weights[order], starts)
        rows, order = rows.take(order[starts])._replace(weights=weights), np.arange(len(starts))
    strata = np.zeros(len(order), np.uint16)
    for mask in [*(each.mask for each in rows.subgroups), *_classes(rows.y)]:
        strata += mask * rng.integers(1, 2**16, dtype=np.uint16)
    folds = np.empty(len(order), np.uint8)
    folds[order[strata[order].argsort(kind="stable")]] = np.arange(len(order)) % count
    return rows, folds


def _classes(y: Array) -> Array:
    return np.atleast_2d(y > 0) if np.all(np.abs(y) == 1) else np.zeros((0, len(y)), bool)


def _first_copies(rows: Population, keys: Array, order: Array) -> Array | None:
    """Where in the `order` each distinct row begins, if equal rows are copies, as after
    oversampling. A copy in another fold would have been fitted. Equal rows are no copies if they
    differ in y, or if they are what few values allow."""
    is_new = np.append(True, np.diff(keys[order]) != 0)
    starts, repeats = np.flatnonzero(is_new), np.flatnonzero(~is_new)
    if not len(repeats) or len(starts) * _MOST_COPIES < len(keys):
        return None
    for values in rows.X.T, rows.y, *(each.mask for each in rows.subgroups):
        if not np.array_equal(
            values[..., order[repeats]], values[..., order[repeats - 1]], equal_nan=True
        ):
            return None
    distinct = max(len(np.unique(column[order[starts]])) for column in rows.X.T)
    return (
        starts if distinct * _MOST_COPIES >= len(starts) and distinct > _MOST_COPIES / 2 else None
    )
