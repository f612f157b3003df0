"""One argument of a call, as named columns."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from attrs import frozen

from saddleplay.arrays import Array
from saddleplay.tables.columns import (
    Columns,
    array_columns,
    as_frame,
    frame_columns,
    is_missing,
    label_column,
)


@frozen(eq=False)
class Table:
    """One argument's columns: floats with NaN for missing, or text with None for missing."""

    label: str
    names: tuple[Hashable, ...] | None
    columns: Columns
    index: Any = None

    @staticmethod
    def read(data: Any, label: str, vector_allowed: bool = True) -> Table:
        """Read a frame, a series, or anything that numpy makes a vector or a matrix of."""
        if isinstance(data, Table):
            return data
        if data is None:
            raise ValueError(f"{label} is required, but is None.")
        if (frame := as_frame(data, label)) is None:
            return Table(label, None, array_columns(data, label, vector_allowed))
        if 0 in frame.shape:
            raise ValueError(f"{label} is empty.")
        return Table(label, _names(frame), frame_columns(frame, label), nw.maybe_get_index(frame))

    @staticmethod
    def read_labels(data: Any, label: str) -> Table:
        """Read one column whose values only name groups or classes. They keep their own type, as
        floats would merge long identifiers, and text such as "1.1" and "1.10"."""
        if isinstance(data, Table):
            return data
        values, frame = label_column(data, label), as_frame(data, label)
        if frame is None:
            return Table(label, None, [values])
        return Table(label, _names(frame), [values], nw.maybe_get_index(frame))

    def __len__(self) -> int:
        return len(self.columns[0])

    @staticmethod
    def join(tables: Sequence[Table | None], label: str) -> Table:
        """Aligned tables side by side. A missing or repeated name gives way to the table's."""
        parts = [table for table in tables if table is not None]
        names: list[Hashable] = []
        for table in parts:
            for position, name in enumerate(table.names or [None] * len(table.columns)):
                plain = isinstance(name, str) and name not in names
                names.append(name if plain else f"{table.label}[{position}]")
        index = next((table.index for table in parts if table.index is not None), None)
        return Table(label, tuple(names), [column for t in parts for column in t.columns], index)

    def take(self, rows: Array) -> Table:
        """The rows where the mask is true."""
        return self if rows.all() else self.pick(np.flatnonzero(rows))

    def pick(self, rows: Array) -> Table:
        """The rows with these numbers."""
        return Table(self.label, self.names, [column[rows] for column in self.columns])

    def column(self, position: int) -> Table:
        """One column alone."""
        names = self.names and (self.names[position],)
        return Table(self.label, names, [self.columns[position]])

    def position(self, key: Any, parameter: str = "column") -> int:
        """Where the column of this name or position is. `parameter` is for the message."""
        count = len(self.columns)
        if isinstance(key, bool | np.bool_):
            raise ValueError(f"{parameter} lists columns by name or position, not by a mask.")
        if self.names is not None and key in self.names:
            return self.names.index(key)
        if isinstance(key, Integral) and -count <= int(key) < count:
            return int(key) % count
        has = f"the columns {list(self.names)}" if self.names else f"{count} unnamed columns"
        raise ValueError(f"{parameter} lists {key!r}, but {self.label} has {has}.")

    def name_of(self, key: Any, default: str | None = None) -> str:
        """A column's name for a report."""
        position = self.position(key)
        return str(self.names[position]) if self.names else default or f"x{position}"

    def numbers(self, key: Any) -> Array:
        """A numeric column."""
        column = self.columns[self.position(key)]
        if column.dtype == object:
            raise ValueError(f"{self.title(self.position(key))} holds text, so it has no slope.")
        return np.asarray(column)

    def changed(self, key: Any, values: Any) -> Table:
        """A copy with one column set to a value, or to one for each row."""
        columns, position = list(self.columns), self.position(key)
        columns[position] = np.full(len(self), values, columns[position].dtype)
        return Table(self.label, self.names, columns, self.index)

    def dependents(self, key: Any) -> list[int]:
        """The positions of the columns that `changed` moves."""
        return [self.position(key)]

    def is_numeric(self, key: Any) -> bool:
        """Whether `numbers` can give this column."""
        return bool(self.columns[self.position(key)].dtype != object)

    def is_plain(self, key: Any) -> bool:
        """Whether every column that it moves is a line in it."""
        return True

    def jump_in(self, key: Any) -> str | None:
        """The name of any column that jumps as this one changes smoothly."""
        return None

    def sources(self, positions: Sequence[int]) -> list[Hashable]:
        """The keys that move the columns at these positions."""
        return [self.names[position] if self.names else position for position in positions]

    def groups(self) -> tuple[Array, Array]:
        """The distinct labels of the one column, in order, and each row's number among them."""
        (values,) = self.columns
        plain = values.dtype != object and not values.dtype.metadata
        if plain:
            labels, codes = np.unique(values, return_inverse=True)
        else:
            labels = np.fromiter(set(values), values.dtype)
        if is_missing(labels).any():
            count = is_missing(values).sum()
            raise ValueError(f"{self.title(0)} is missing (NaN) in {count} rows. Drop those rows.")
        if not plain:
            labels = np.fromiter(levels_of(values, self.title(0)), object)
            numbers = {label: k for k, label in enumerate(labels)}
            codes = np.array([numbers[value] for value in values])
        return labels, codes

    def title(self, position: int) -> str:
        """How a message refers to a column."""
        if self.names is None and len(self.columns) == 1:
            return self.label
        name = int(position) if self.names is None else self.names[position]
        return f"column {name!r} of {self.label}"

    def complete(
        self,
        matrix: Array,
        positions: Sequence[int] | Array,
        used: Array | None,
        allow_nan: bool = False,
    ) -> Array:
        """Refuse a gap in a matrix whose columns came from these `positions`.

        Rows outside the mask `used` are never read: they become copies of a row that is.
        """
        bad = np.isinf(matrix) if allow_nan else ~np.isfinite(matrix)
        if used is not None and bad.any():
            bad &= used[:, None]
        if bad.any():
            column = int(bad.any(axis=0).argmax())
            raise ValueError(
                f"{self.title(positions[column])} is"
                f" {'infinite (inf)' if allow_nan else 'missing (NaN) or infinite'} in"
                f" {bad[:, column].sum()} of the rows in use. Drop or fill those rows."
            )
        if used is None or used.all():
            return matrix
        return np.where(used[:, None], matrix, matrix[used.argmax()])

    def vector(self, used: Array | None = None) -> Array:
        """The table's one numeric column, which must be finite on the `used` rows."""
        if len(self.columns) != 1:
            raise ValueError(f"{self.label} must be one column, but has {len(self.columns)}.")
        if self.columns[0].dtype == object:
            raise ValueError(f"{self.label} must be numeric, but holds text or categories.")
        values = self.complete(self.columns[0][:, None], [0], used)[:, 0]
        if (size := np.abs(values).max()) and not 1e-100 < size < 1e100:
            raise ValueError(
                f"{self.label} is of size {size:.3g}, whose square no float holds. Rescale it."
            )
        return values


def _names(frame: Any) -> tuple[Hashable, ...] | None:
    names = (frame.name,) if isinstance(frame, nw.Series) else tuple(frame.columns)
    return None if names in [(None,), ("",)] else names


def check_aligned(*tables: Table) -> None:
    """Refuse tables whose rows do not correspond, by their number or by their pandas index."""
    for table in tables[1:]:
        if len(table) != len(tables[0]):
            raise ValueError(
                f"{table.label} has {len(table)} rows, but {tables[0].label} has {len(tables[0])}."
            )
    indexed = [table for table in tables if table.index is not None]
    for table in indexed[1:]:
        if not table.index.equals(indexed[0].index):
            raise ValueError(
                f"The index of {table.label} does not match that of {indexed[0].label}. Align them"
                " with .loc, or pass .to_numpy() to match rows by position."
            )


def read_weights(table: Table, used: Array | None = None) -> Array:
    """Sample weights: finite, not negative, and not all zero, on the `used` rows."""
    weights = table.vector(used)
    if (weights < 0).any():
        raise ValueError(f"{table.label} is negative in {(weights < 0).sum()} rows.")
    if not weights.any():
        raise ValueError(f"{table.label} is zero in every row: some weight must be positive.")
    return weights


def levels_of(column: Array, title: str) -> tuple[Any, ...]:
    """The distinct labels that a column holds, in its declared order if it has one. `title` is for
    a message."""
    found = set(column) - {None}
    padded = (each for each in found if isinstance(each, str) and each != each.strip())
    if twins := [each for each in padded if each.strip() in found and not column.dtype.metadata]:
        raise ValueError(
            f"{title} has both {min(twins).strip()!r} and {min(twins)!r}. Strip the spaces, or make"
            " it categorical if they differ."
        )
    metadata: Any = column.dtype.metadata or {"levels": ()}
    declared = [each for each in metadata["levels"] if each in found]
    return (*declared, *in_order(found.difference(declared)))


def in_order(levels: set[Any]) -> tuple[Any, ...]:
    """Numbers first, and then text, each sorted."""
    try:
        texts = {level for level in levels if isinstance(level, str)}
        return (*sorted(levels - texts), *sorted(texts))
    except TypeError as error:
        raise ValueError(
            f"Labels must be sortable, as numbers, text and dates are: {error}."
        ) from None
