"""A formula's columns as a table."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from attrs import field, frozen

from iv.model.terms import Terms
from iv.model.variables import column_for
from oracles import Array
from saddleplay.tables.table import Table

_POINTS, _ROUNDS, _MOST_TERMS = 200, 3, 20  # of the search for a jump


@frozen(eq=False)
class Designed(Table):
    """A formula's columns, which remember the `values` of the variables behind them.

    So moving `educ` also moves `I(educ**2)` and `educ:black`.
    """

    terms: Terms = field(kw_only=True)
    values: Any = field(kw_only=True)

    @staticmethod
    def of(terms: Terms, values: Any, label: str) -> Designed:
        """On a frame of the terms' variables."""
        table = terms.table(values, label)
        return Designed(label, table.names, table.columns, table.index, terms=terms, values=values)

    def on(self, data: Any) -> Designed:
        """The same columns for another data frame."""
        return Designed.of(self.terms, self.terms.variables.read(data, self.values), self.label)

    def pick(self, rows: Array) -> Designed:
        columns = [column[rows] for column in self.columns]
        values = self.values.iloc[rows].reset_index(drop=True)
        return Designed(self.label, self.names, columns, terms=self.terms, values=values)

    def _aliases(self, key: Any) -> list[str]:
        variables = self.terms.variables
        if key not in variables.names:
            raise ValueError(
                f"column is {key!r}, but the formula's variables are {variables.names}."
            )
        return [alias for alias, use in variables.uses.items() if use.name == key]

    def is_numeric(self, key: Any) -> bool:
        return all(self.values[alias].dtype.kind in "fiu" for alias in self._aliases(key))

    def is_plain(self, key: Any) -> bool:
        return all(self.terms.variables.uses[alias].kind == "term" for alias in self._aliases(key))

    def numbers(self, key: Any) -> Array:
        if not self.is_numeric(key):
            raise ValueError(f"The formula takes {key} as categories, so it has no slope.")
        return np.asarray(self.values[self._aliases(key)[0]], float)

    def changed(self, key: Any, values: Any) -> Designed:
        changed = self.values.copy()
        for alias in self._aliases(key):
            column = np.broadcast_to(np.asarray(values), len(self))
            changed[alias] = column_for(self.terms.variables.uses[alias], column, changed[alias])
        return Designed.of(self.terms, changed, self.label)

    def jump_in(self, key: Any) -> str | None:
        """Along the variable, each term's largest change is narrowed down. A jump does not
        shrink."""
        if self.is_plain(key):
            return None
        values = self.numbers(key)
        seen = np.nanquantile(values, np.linspace(0, 1, _POINTS), method="nearest")
        for k in self.dependents(key)[:_MOST_TERMS]:
            row, sizes = np.abs(self.columns[k]).argmax(), []
            points = np.union1d(seen, np.linspace(seen[0], seen[-1], _POINTS))
            for _ in range(_ROUNDS):
                column = self.pick(np.full(len(points), row)).changed(key, points).columns[k]
                place = np.abs(np.diff(column)).argmax()
                sizes.append(abs(column[place + 1] - column[place]))
                points = np.linspace(points[place], points[place + 1], _POINTS)
            if sizes[-1] > sizes[0] / 10:
                return str((self.names or ())[k])
        return None

    def name_of(self, key: Any, default: str | None = None) -> str:
        return str(key)

    def dependents(self, key: Any) -> list[int]:
        self._aliases(key)
        among = self.terms.variables.among
        return [k for k, term in enumerate(self.terms.sources) if key in among([term]).names]

    def sources(self, positions: Sequence[int]) -> list[Hashable]:
        touched = {name: set(self.dependents(name)) for name in self.terms.variables.names}
        own = [name for name, places in touched.items() if places and places <= set(positions)]
        return [*own] or [name for name, places in touched.items() if places & set(positions)]
