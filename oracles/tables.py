"""Users' arrays and data frames, read as columns of floats or of text."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from attrs import frozen
from sklearn.utils import check_array

from oracles.actions import Array

_DATE = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?([ T].*)?|\d\d?[-/.]\d\d?[-/.]\d{4}( .*)?")


@frozen(eq=False)
class Table:
    """One argument's columns: floats with NaN for missing, or text with None for missing."""

    label: str
    names: tuple[Hashable, ...] | None
    columns: list[Array] | Array
    index: Any = None

    @staticmethod
    def read(data: Any, label: str, vector_allowed: bool = True) -> Table:
        """Read a frame, a series, or anything that numpy makes a vector or a matrix of."""
        if isinstance(data, Table):
            return data
        frame = data
        if not isinstance(data, np.ndarray):  # asking narwhals would outlast a small prediction
            frame = nw.from_native(data, eager_only=True, allow_series=True, pass_through=True)
        if isinstance(frame, nw.DataFrame | nw.Series):
            names = (frame.name,) if isinstance(frame, nw.Series) else tuple(frame.columns)
            if not names or not len(frame):
                raise ValueError(f"{label} is empty.")
            named = None if names in [(None,), ("",)] else names
            return Table(label, named, _columns(frame, label), nw.maybe_get_index(frame))
        if data is None:
            raise ValueError(f"{label} is required, but is None.")
        if getattr(getattr(data, "dtype", None), "kind", "") in ("m", "M"):
            raise ValueError(f"{label} has the type {data.dtype}. Convert it to numbers.")
        if vector_allowed and _is_text(data):
            return Table(label, None, [np.array(data, object)])
        if np.ma.isMaskedArray(data):
            data = np.ma.filled(data.astype(float), np.nan)
        try:
            matrix = check_array(
                data, dtype=float, ensure_all_finite=False, ensure_2d=not vector_allowed
            )
        except (TypeError, ValueError) as error:
            raise type(error)(f"{label} could not be read as numbers: {error}") from error
        return Table(label, None, matrix.reshape(len(matrix), -1).T)

    @staticmethod
    def rows_of(data: Any, label: str) -> Table:
        """Only the length and any pandas index of a vector, for `check_aligned`."""
        wrapped = nw.from_native(data, allow_series=True, pass_through=True)
        index = (
            nw.maybe_get_index(wrapped) if isinstance(wrapped, nw.Series | nw.DataFrame) else None
        )
        return Table(label, None, [np.asarray(data)], index)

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

    def sources(self, positions: Sequence[int]) -> list[Hashable]:
        """The keys that move the columns at these positions."""
        return [self.names[position] if self.names else position for position in positions]

    def groups(self) -> tuple[Sequence[Any], Array]:
        """The one column's distinct labels in order, and each row's number among them."""
        if len(self.columns) != 1 or self.columns[0].dtype != object:
            labels, codes = np.unique(self.vector(), return_inverse=True)
            return [f"{label:.12g}" for label in labels], codes
        if (missing := sum(value is None for value in self.columns[0])) > 0:
            raise ValueError(f"{self.title(0)} is missing in {missing} rows.")
        numbers = {label: k for k, label in enumerate(in_order(set(self.columns[0])))}
        return list(numbers), np.array([numbers[value] for value in self.columns[0]])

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


def _columns(frame: Any, label: str) -> list[Array] | Array:
    if isinstance(frame, nw.Series):
        return [_column(frame, label)]
    if all(dtype.is_numeric() for dtype in frame.schema.values()):
        matrix = frame.to_numpy()  # one conversion takes a fifth of the time of one for each column
        if matrix.dtype.kind in "fiu":
            return np.ascontiguousarray(matrix, float).T
    return [_column(each, label) for each in frame.iter_columns()]


def _column(series: Any, label: str) -> Array:
    dtype, title = series.dtype, f"Column {series.name!r} of {label}"
    if dtype.is_numeric() or dtype == nw.Boolean:
        return np.asarray(series.cast(nw.Float64).fill_null(np.nan).to_numpy(), dtype=float)
    if series.null_count() == len(series):
        return np.full(len(series), np.nan)
    categorical = dtype in (nw.Categorical, nw.Enum)
    if not (categorical or dtype in (nw.String, nw.Object)):
        raise ValueError(f"{title} has the type {dtype}. Convert it to numbers or to text.")
    present = ~series.is_null().to_numpy().astype(bool)
    values = np.full(len(series), None, object)
    values[present] = series.filter(~series.is_null()).to_list()
    distinct = set(values[present])
    if not categorical and not any(isinstance(value, str) for value in distinct):
        try:
            return np.where(present, values, np.nan).astype(float)
        except TypeError as error:
            raise ValueError(f"{title} holds objects that are neither numbers nor text.") from error
    if not categorical and 2 * sum(map(_is_number, distinct)) > len(distinct):
        raise ValueError(
            f"{title} holds numbers as text, such as"
            f" {min(filter(_is_number, distinct), key=str)!r}. Convert it to a numeric type, or to"
            " a categorical one if these are labels."
        )
    if not categorical and all(_DATE.fullmatch(str(value)) for value in distinct):
        raise ValueError(
            f"{title} holds dates as text, such as {min(distinct)!r}. Convert it to a number of"
            " days, or to a categorical type if each date is a label."
        )
    return values


def _is_text(data: Any) -> bool:
    """Whether a plain vector holds labels."""
    if not isinstance(data, np.ndarray | list | tuple) or getattr(data, "ndim", 1) != 1:
        return False
    return all(isinstance(each, str) for each in data) and not all(map(_is_number, set(data)))


def _is_number(value: Any) -> bool:
    with suppress(TypeError, ValueError):
        float(str(value).replace(",", "").strip("$€£% "))
        return True
    return False


def in_order(levels: set[Any]) -> tuple[Any, ...]:
    """Numbers first, and then text, each sorted."""
    return tuple(sorted(levels, key=lambda level: (isinstance(level, str), level)))
