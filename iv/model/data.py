"""The data of one call. Every estimator's input passes here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from iv.model.clusters import Clusters
from iv.model.declaration import Condition
from iv.model.encoder import Encoder
from iv.model.problem import Factor, Probe
from iv.model.residual import Term
from oracles import Array
from saddleplay.tables.columns import as_frame
from saddleplay.tables.table import Table, check_aligned, read_weights


class Data:
    """The tables of one call, aligned, and without the rows of zero weight.

    An object is called by the name of the argument that it came in, or else by its role.
    """

    def __init__(self, named: Mapping[str, Any], sample_weight: Any, clusters: Any) -> None:
        self.named = named
        self.arguments: dict[str, list[Any]] = {}  # by function, once a declaration is bound
        self._names = {id(value): name for name, value in list(named.items())[::-1]}
        for name, value in named.items():
            if isinstance(value, tuple):
                self._names |= {id(part): f"{name}[{k}]" for k, part in enumerate(value)}
        self._read: dict[int, tuple[Any, Table]] = {}
        self._taken: dict[int, Table] = {}
        self._aligned: list[Table] = []
        rows = len(self.whole(named["X"], "X"))
        self.counted, self.weights = np.ones(rows, bool), np.full(rows, 1 / rows)
        if sample_weight is not None:
            weights = read_weights(self.whole(sample_weight, "sample_weight"))
            self.counted = weights > 0
            self.weights = weights[self.counted] / weights.sum()
        if len(self.weights) == 1:
            raise ValueError("One row (n_samples=1) is too few to estimate anything.")
        self.clusters = Clusters(None, len(self.weights))
        if clusters is not None:
            self.clusters = Clusters.read([self.labels(c, "clusters") for c in _columns(clusters)])

    @property
    def sole_unknown(self) -> str | None:
        """The name of the only unknown, or of the only one that reads X."""
        X, names = self.named["X"], list(self.arguments)
        if len(names) > 1:
            names = [name for name in names if any(each is X for each in self.arguments[name])]
        return names[0] if len(names) == 1 else None

    @property
    def outcome(self) -> str:
        """The name of y."""
        y = self.named["y"]
        return "y" if y is None else self.whole(y, "y").name_of(0, "y")

    def whole(self, data: Any, role: str) -> Table:
        """Some data on all of the user's rows."""
        if id(data) not in self._read:
            table = Table.read(data, self._names.get(id(data), role))
            self._align(table)
            self._read[id(data)] = data, table  # holding the object keeps its id from being reused
        return self._read[id(data)][1]

    def table(self, data: Any, role: str) -> Table:
        """Some data on the rows in use."""
        if id(data) not in self._taken:
            self._taken[id(data)] = self.whole(data, role).take(self.counted)
        return self._taken[id(data)]

    def optional(self, data: Any, role: str) -> Table:
        """The same, where None is a column of zeros, whose functions are the constants."""
        if data is None:
            return Table(role, None, np.zeros((1, len(self.weights))))
        return self.table(data, role)

    def labels(self, data: Any, role: str) -> Table:
        """A column of labels on the rows in use."""
        table = Table.read_labels(data, role)
        self._align(table)
        return table.take(self.counted)

    def _align(self, table: Table) -> None:
        check_aligned(*self._aligned, table)
        if not self._aligned or (table.index is not None and self._aligned[-1].index is None):
            self._aligned.append(table)

    def shares(self, condition: Condition) -> Array:
        """A condition's row weights, which sum to one."""
        weights = self.weights
        if condition.rows is not None:
            weights = weights * self.mask(condition.rows, "rows")
        if condition.weights is not None:
            weights = weights * read_weights(self.table(condition.weights, "weights"), weights > 0)
        if not weights.any():
            raise ValueError("A Condition has no row of positive weight.")
        return weights if weights is self.weights else weights / weights.sum()

    def product(self, factors: Sequence[Any], used: Array) -> Factor:
        """The product of numbers and columns, which must be finite on the `used` rows."""
        total: Factor = 1.0
        for factor in factors:
            if not is_number(factor):
                column = self.table(factor, "a column of a residual").vector(used)
                total = column if len(factors) == 1 else total * column
            elif np.isfinite(float(factor)):
                total = total * float(factor)
            else:
                raise ValueError(f"A residual has the coefficient {factor}.")
        return total

    def mask(self, data: Any, role: str) -> Array:
        """A boolean column that selects some row."""
        table = self.table(data, role)
        values = table.vector()
        if not np.isin(values, (0, 1)).all():
            raise ValueError(f"{table.label} must be a boolean mask with one entry per row.")
        if not values.any():
            raise ValueError(f"{table.label} selects no rows of positive weight.")
        return values > 0

    def probes(self, terms: Sequence[Term], encoder: Encoder, used: Array) -> tuple[Probe, ...]:
        """A functional's terms, encoded for the function that it is applied to."""
        tables = [self.table(term.argument, "the functional's argument") for term in terms]
        pairs = zip(tables, terms, strict=True)
        return tuple(
            Probe(encoder.encode(t, used), self.product(each.factors, used)) for t, each in pairs
        )


def is_number(value: Any) -> bool:
    """Whether it is one number, and not a column."""
    return isinstance(value, Real | np.bool_) or getattr(value, "shape", None) == ()


def as_operand(value: Any) -> Any:
    """A polars series would answer `series - residual` with an error of its own."""
    series = nw.from_native(value, series_only=True, pass_through=True)
    polars = isinstance(series, nw.Series) and series.implementation.is_polars()
    if polars and (series.dtype.is_numeric() or series.dtype == nw.Boolean):
        numbers = series.cast(nw.Float64).to_numpy()
        # Floats would merge long identifiers, which are labels and never in a residual.
        return value if series.dtype.is_integer() and (abs(numbers) > 2**53).any() else numbers
    return value


def _columns(labels: Any) -> list[Any]:
    """Those of a frame or a matrix, of a short list of columns, or one column alone."""
    if (frame := as_frame(labels, "clusters")) is not None and len(frame.shape) == 2:
        return [column.to_native() for column in frame.iter_columns()]
    if isinstance(labels, np.ndarray) and labels.ndim == 2:
        return list(labels.T)
    if isinstance(labels, tuple | list) and labels and np.ndim(labels[0]):
        return list(labels) if len(labels) < len(labels[0]) else list(zip(*labels, strict=True))
    return [labels]
