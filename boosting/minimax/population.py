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
_HEAVY = 0.01  # of the rows. So many with one X, if not all alike, must be seen by every committee
_MANY, _MOSTLY_ALIKE = 50, 0.1  # so many cells, if so few are mixed, are copies at any size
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
    if isinstance(subgroups, str | dict):
        raise TypeError('subgroups must hold a label for each row, as data["sex"] does.')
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
    first = rows.X[:_SAMPLED]
    spans = np.nan_to_num(np.fmax.reduce(first, axis=0) - np.fmin.reduce(first, axis=0))
    direction = rng.normal(size=len(spans)) / np.where(
        spans > 0, spans, np.abs(np.nan_to_num(first[0])) + 1
    )
    keys = np.einsum("ij,j->i", rows.X, direction)
    if (gaps := np.isnan(keys)).any():
        keys[gaps] = np.einsum("ij,j->i", np.nan_to_num(rows.X[gaps], nan=np.pi), direction)
    strata = np.zeros(len(keys), np.uint16)
    for mask in [*(each.mask for each in rows.subgroups), *_classes(rows.y)]:
        strata += mask * rng.integers(1, 2**16, dtype=np.uint16)
    order = keys.argsort()
    is_new = np.append(True, np.diff(keys[order]) != 0)
    if not is_new.all():
        order, cells = np.lexsort((strata, np.atleast_2d(rows.y)[0], keys)), is_new.cumsum() - 1
        differs = _differs(rows, order)
        is_mixed = np.bincount(cells, differs & ~is_new) > 0
    if is_new.all() or not _may_hold_copies(rows.X, is_mixed):
        folds = np.empty(len(keys), np.uint8)
        folds[order] = _in_turn(strata[order], count)
        return rows, folds
    is_heavy = (is_mixed & (np.bincount(cells) > max(_HEAVY * len(keys), _MOST_COPIES)))[cells]
    starts = np.flatnonzero(differs | is_heavy)
    leads, weights = (is_new | is_heavy)[starts], np.add.reduceat(rows.weights[order], starts)
    folds = _in_turn(strata[order[starts[leads]]], count)[leads.cumsum() - 1]
    return rows.take(order[starts])._replace(weights=weights), folds


def _may_hold_copies(X: Array, is_mixed: Array) -> bool:
    """Whether rows with one X should share a fold. Oversampling leaves copies, and one in another
    fold would have been fitted. But every committee must see the levels of a lone category, and the
    few cells of a design. `is_mixed` marks the values of X whose rows are not all alike."""
    cells = len(is_mixed)
    if cells <= X.shape[1] + 1 and not np.any((X != 0) & (X != 1) & ~np.isnan(X)):
        return False
    return bool(
        cells * _MOST_COPIES >= len(X) or (cells >= _MANY and is_mixed.mean() < _MOSTLY_ALIKE)
    )


def _in_turn(strata: Array, count: int) -> Array:
    folds = np.empty(len(strata), np.uint8)
    folds[strata.argsort(kind="stable")] = np.arange(len(strata)) % count
    return folds


def _classes(y: Array) -> Array:
    return np.atleast_2d(y > 0) if np.all(np.abs(y) == 1) else np.zeros((0, len(y)), bool)


def _differs(rows: Population, order: Array) -> Array:
    """Whether each row in this `order` differs in anything from the one before."""
    is_new = np.arange(len(order)) == 0
    for values in *rows.X.T, *np.atleast_2d(rows.y), *(each.mask for each in rows.subgroups):
        after, before = values[order[1:]], values[order[:-1]]
        is_new[1:] |= (after != before) & ~(np.isnan(after) & np.isnan(before))
    return is_new
