"""How a table becomes the float matrix that function classes take."""

from __future__ import annotations

import warnings
from collections.abc import Hashable
from functools import cached_property
from itertools import count, repeat
from typing import Any

import numpy as np
from attrs import evolve, frozen

from saddleplay.arrays import Array
from saddleplay.tables.table import Table, in_order, levels_of

MAX_UNABSORBED = 50  # as many as an effect may have groups, which a fit must be able to tell apart
MAX_CATEGORIES = 1000
MAX_INDICATOR_CELLS = 500_000_000
_MISSING, _UNSEEN = -1, -2


@frozen(eq=False)
class Schema:
    """How a table becomes a matrix: each column's name, and its levels if it is text.

    A text column becomes one indicator per level, so that a tree can isolate any of them. The first
    level comes last, where a linear model finds it redundant. Two levels need only the second. The
    columns at the `absorbed` positions get no indicators, and are read by `codes`.
    """

    names: tuple[Hashable, ...] | None
    levels: tuple[tuple[Any, ...] | None, ...]
    absorbed: tuple[int, ...] = ()

    @staticmethod
    def learn(table: Table, used: Array | None = None, absorbable: Array | None = None) -> Schema:
        """Take the levels from the `used` rows. Of the columns in the mask `absorbable`, those of
        many levels are absorbed."""
        levels: list[tuple[Any, ...] | None] = []
        absorbed = []
        for position, column in enumerate(table.columns):
            found = None
            if column.dtype == object:
                found = levels_of(column if used is None else column[used], table.title(position))
                if absorbable is not None and absorbable[position] and len(found) > MAX_UNABSORBED:
                    absorbed.append(position)
                elif len(found) > MAX_CATEGORIES:
                    raise ValueError(
                        f"{table.title(position)} has {len(found)} categories, and the limit is"
                        f" {MAX_CATEGORIES}. Group the rare ones, or drop it if it is an"
                        " identifier."
                    )
            levels.append(found)
        return Schema(table.names, tuple(levels), tuple(absorbed))

    def merged(self, other: Schema) -> Schema:
        """With the levels of another table of the same columns too."""
        if self.names is not None and other.names is not None:
            theirs = [dict(zip(other.names, other.levels, strict=True)).get(n) for n in self.names]
        else:
            theirs = [*other.levels, *[None] * len(self.levels)]
        levels = (
            own and (*own, *in_order(set(more or ()).difference(own)))
            for own, more in zip(self.levels, theirs, strict=False)
        )
        return Schema(self.names, tuple(levels))

    @cached_property
    def _encoded(self) -> list[tuple[int, tuple[Any, ...] | None]]:
        return [each for each in enumerate(self.levels) if each[0] not in self.absorbed]

    @cached_property
    def origins(self) -> Array:
        """For each column of the matrix, the position of the table's column behind it."""
        widths = [1 if levels is None else len(_indicated(levels)) for _, levels in self._encoded]
        return np.repeat(np.array([position for position, _ in self._encoded], int), widths)

    def name(self, position: int) -> str:
        """A name for a column of the table."""
        return str(self.names[position]) if self.names else f"x{position}"

    @property
    def matrix_names(self) -> list[str]:
        """A name for each column of the matrix."""
        return [
            self.name(position) if levels is None else f"{self.name(position)}={level}"
            for position, levels in self._encoded
            for level in (
                [None] if levels is None else [(*levels, None)[k] for k in _indicated(levels)]
            )
        ]

    def located_factors(self, table: Table) -> list[int]:
        """Where a table has the absorbed columns."""
        positions = self.locate(table)
        return [positions[k] for k in self.absorbed]

    def codes(self, table: Table, used: Array | None = None, known: bool = True) -> Array:
        """The number of each row's level in each absorbed column, of shape (rows, absorbed).

        It is negative for a level that the fit never saw, which is an error if all must be `known`.
        """
        positions = self.located_factors(table)
        codes = np.zeros((len(table), len(positions)), int)
        for own, position, k in zip(codes.T, positions, self.absorbed, strict=True):
            own[:] = _codes(table, position, self.levels[k] or (), used if known else False)
        return table.complete(np.where(codes == _MISSING, np.nan, codes), positions, used).astype(
            int
        )

    def encode(self, table: Table, used: Array | None = None, allow_nan: bool = False) -> Array:
        """The (rows, columns) matrix, with named columns matched by name.

        Rows outside the mask `used` are never read: they become copies of a row that is.
        """
        positions = self.locate(table)
        if isinstance(table.columns, np.ndarray) and not any(self.levels):
            in_place = positions == list(range(len(table.columns)))
            matrix = table.columns.T if in_place else table.columns.T.take(positions, axis=1)
        else:
            indicators = sum(len(_indicated(levels)) for _, levels in self._encoded if levels)
            if len(table) * indicators > MAX_INDICATOR_CELLS:
                raise ValueError(
                    f"{table.label} would need {indicators:,} indicators on {len(table):,} rows,"
                    f" and the limit is {MAX_INDICATOR_CELLS:,} cells. Group the rare categories."
                )
            parts = (_expand(table, positions[k], levels, used) for k, levels in self._encoded)
            matrix = np.column_stack([np.zeros((len(table), 0)), *parts])
        return table.complete(matrix, [positions[k] for k in self.origins], used, allow_nan)

    def without_unseen(self, table: Table) -> Table:
        """With the categories that the fit never saw as missing. One that its column does not
        declare may be a misspelling, so it gets a warning."""
        for position, levels in zip(self.locate(table), self.levels, strict=True):
            column = table.columns[position]
            if levels is None or column.dtype != object:
                continue
            if unseen := set(column).difference(levels, [None]):
                metadata: Any = column.dtype.metadata or {"levels": ()}
                if strange := unseen.difference(metadata["levels"]):
                    warnings.warn(
                        f"{table.title(position)} has the category {min(strange, key=str)!r},"
                        f" which the fit"
                        " never saw. It is treated as missing.",
                        stacklevel=5,
                    )
                columns = list(table.columns)
                columns[position] = np.array(
                    [None if each in unseen else each for each in column], object
                )
                table = evolve(table, columns=columns)
        return table

    def locate(self, table: Table) -> list[int]:
        """Where a table has each column: by name if both have names."""
        if self.names is not None and table.names is not None:
            if missing := [name for name in self.names if name not in table.names]:
                raise ValueError(f"{table.label} lacks the columns {missing}, which the fit used.")
            return [table.names.index(name) for name in self.names]
        if len(table.columns) != len(self.levels):
            raise ValueError(
                f"{table.label} has {len(table.columns)} features, but predict is expecting"
                f" {len(self.levels)} features as input. Reshape your data to (rows, columns)."
            )
        return list(range(len(self.levels)))


def _indicated(levels: tuple[Any, ...]) -> list[int]:
    """The positions of the levels that get an indicator, in order."""
    return [*range(1, len(levels)), *[0] * (len(levels) != 2)]


def _expand(
    table: Table, position: int, levels: tuple[Any, ...] | None, used: Array | None
) -> Array:
    column = table.columns[position]
    if levels is None:
        if column.dtype == object:
            raise ValueError(f"{table.title(position)} holds text, but was numeric in the fit.")
        return column
    codes = _codes(table, position, levels, used)
    indicators = (codes[:, None] == _indicated(levels)).astype(float)
    indicators[codes < 0] = np.nan
    return indicators


def _codes(table: Table, position: int, levels: tuple[Any, ...], checked: Any) -> Array:
    """An unseen level is an error on the rows of the mask `checked`, where None means all."""
    column, numbers = table.columns[position], dict(zip(levels, count())) | {None: _MISSING}
    codes = np.fromiter(map(numbers.get, column, repeat(_UNSEEN)), int, len(column))
    if column.dtype != object:
        codes[np.isnan(column)] = _MISSING
    if (unseen := (codes == _UNSEEN) & (True if checked is None else checked)).any():
        raise ValueError(
            f"{table.title(position)} has the category {column[unseen.argmax()]!r}, which the fit"
            " never saw."
        )
    return codes
