"""How a table becomes the float matrix that function classes take."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
from attrs import frozen

from saddleplay.arrays import Array
from saddleplay.tables.table import Table, in_order

MAX_CATEGORIES = 1000
MAX_INDICATOR_CELLS = 500_000_000


@frozen(eq=False)
class Schema:
    """How a table becomes a matrix: each column's name, and its sorted levels if it is text.

    A text column becomes one indicator per level, so that a tree can isolate any of them. The first
    level comes last, where a linear model finds it redundant. Two levels need only the second.
    """

    names: tuple[Hashable, ...] | None
    levels: tuple[tuple[Any, ...] | None, ...]

    @staticmethod
    def learn(table: Table, used: Array | None = None) -> Schema:
        """Take the levels from the `used` rows."""
        levels: list[tuple[Any, ...] | None] = []
        for position, column in enumerate(table.columns):
            found = None
            if column.dtype == object:
                seen = set(column if used is None else column[used]) - {None}
                found = in_order(seen)
                if len(found) > MAX_CATEGORIES:
                    raise ValueError(
                        f"{table.title(position)} has {len(found)} categories, and the limit is"
                        f" {MAX_CATEGORIES}. Group the rare ones, or drop it if it is an"
                        " identifier."
                    )
            levels.append(found)
        return Schema(table.names, tuple(levels))

    def merged(self, other: Schema) -> Schema:
        """With the levels of another table of the same columns too."""
        if self.names is not None and other.names is not None:
            theirs = [dict(zip(other.names, other.levels, strict=True)).get(n) for n in self.names]
        else:
            theirs = [*other.levels, *[None] * len(self.levels)]
        levels = (
            own and in_order({*own, *(more or ())})
            for own, more in zip(self.levels, theirs, strict=False)
        )
        return Schema(self.names, tuple(levels))

    @cached_property
    def origins(self) -> Array:
        """For each column of the matrix, the position of the table's column behind it."""
        widths = [1 if levels is None else len(_indicated(levels)) for levels in self.levels]
        return np.repeat(np.arange(len(widths)), widths)

    @property
    def matrix_names(self) -> list[str]:
        """A name for each column of the matrix."""
        names = self.names or [f"x{position}" for position in range(len(self.levels))]
        return [
            str(name) if levels is None else f"{name}={level}"
            for name, levels in zip(names, self.levels, strict=True)
            for level in (
                [None] if levels is None else [(*levels, None)[k] for k in _indicated(levels)]
            )
        ]

    def encode(self, table: Table, used: Array | None = None, allow_nan: bool = False) -> Array:
        """The (rows, columns) matrix, with named columns matched by name.

        Rows outside the mask `used` are never read: they become copies of a row that is.
        """
        positions = self._locate(table)
        if isinstance(table.columns, np.ndarray) and not any(self.levels):
            in_place = positions == list(range(len(table.columns)))
            matrix = table.columns.T if in_place else table.columns.T.take(positions, axis=1)
        else:
            indicators = sum(len(_indicated(levels)) for levels in self.levels if levels)
            if len(table) * indicators > MAX_INDICATOR_CELLS:
                raise ValueError(
                    f"{table.label} would need {indicators:,} indicators on {len(table):,} rows,"
                    f" and the limit is {MAX_INDICATOR_CELLS:,} cells. Group the rare categories."
                )
            pairs = zip(positions, self.levels, strict=True)
            matrix = np.column_stack([_expand(table, at, levels, used) for at, levels in pairs])
        return table.complete(matrix, [positions[k] for k in self.origins], used, allow_nan)

    def _locate(self, table: Table) -> list[int]:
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
    numbers = {None: -1} | {level: number for number, level in enumerate(levels)}
    codes = np.array([-1 if value != value else numbers.get(value, -2) for value in column])
    unseen = (codes == -2) & (True if used is None else used)
    if unseen.any():
        raise ValueError(
            f"{table.title(position)} has the category {column[unseen.argmax()]!r}, which the fit"
            " never saw."
        )
    indicators = (codes[:, None] == _indicated(levels)).astype(float)
    indicators[codes < 0] = np.nan
    return indicators
