"""A formula's columns as a table."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Sequence
from typing import Any

from attrs import field, frozen

from iv.model.factors import labels_of, variables_of
from oracles import Array
from saddleplay.tables.table import Table


@frozen(eq=False)
class Designed(Table):
    """A formula's columns, which remember the variables that they were computed from.

    So moving `educ` also moves `I(educ**2)` and `educ:black`.
    """

    spec: Any = field(kw_only=True)
    factors: Sequence[Any] = field(kw_only=True)
    variables: Any = field(kw_only=True)

    @staticmethod
    def of(
        spec: Any, factors: Sequence[Any], variables: Any, label: str, like: Any = None
    ) -> Designed:
        """`spec` is formulaic's. Its intercept is left out, since every class has a constant. The
        terms that are large `factors` come last, as labels. The variables take the kinds of those
        in `like`, on which the encoding depends."""
        from formulaic.errors import DataMismatchWarning

        if like is not None:
            if missing := [name for name in like.columns if name not in variables.columns]:
                raise ValueError(f"The data lack the columns {missing}, which the formula uses.")
            variables = variables[like.columns].copy()
            for name in like.columns:
                variables[name] = _conformed(variables[name], like[name])
        try:
            with warnings.catch_warnings():
                # formulaic would go on, and treat the row as the reference level.
                warnings.simplefilter("error", DataMismatchWarning)
                matrix = spec.get_model_matrix(variables).drop(columns="Intercept", errors="ignore")
        except Exception as error:
            mismatch = error if isinstance(error, DataMismatchWarning) else error.__cause__
            if not isinstance(mismatch, DataMismatchWarning):
                raise
            found = str(mismatch).partition(": ")[2].partition(". ")[0]
            raise ValueError(f"{label} has a category that the fit never saw: {found}.") from error
        table = Table.read(matrix, label)
        names, columns = table.names or (), table.columns
        if factors:
            names += tuple(map(str, factors))
            columns = [*columns, *(labels_of(term, variables) for term in factors)]
        return Designed(
            label, names, columns, table.index, spec=spec, factors=factors, variables=variables
        )

    def on(self, variables: Any) -> Designed:
        """The same columns for other values of the variables."""
        return Designed.of(self.spec, self.factors, variables, self.label, self.variables)

    def pick(self, rows: Array) -> Designed:
        variables = self.variables.iloc[rows].reset_index(drop=True)
        return Designed.of(self.spec, self.factors, variables, self.label)

    def _variable(self, key: Any) -> Any:
        if key not in self.variables.columns:
            raise ValueError(
                f"column is {key!r}, but the formula's variables are"
                f" {list(self.variables.columns)}."
            )
        return key

    def numbers(self, key: Any) -> Array:
        return Table.read(self.variables[self._variable(key)], self.label).numbers(0)

    def changed(self, key: Any, values: Any) -> Designed:
        variables = self.variables.copy()
        variables[self._variable(key)] = values
        return self.on(variables)

    def name_of(self, key: Any, default: str | None = None) -> str:
        return str(key)

    def dependents(self, key: Any) -> list[int]:
        names = [
            self.spec.column_names[k]
            for k in self.spec.variable_indices.get(self._variable(key), ())
        ]
        names += [str(term) for term in self.factors if key in variables_of([term])]
        return [position for position, name in enumerate(self.names or ()) if name in names]

    def sources(self, positions: Sequence[int]) -> list[Hashable]:
        variables = list(self.variables.columns)
        touched = {name: set(self.dependents(name)) for name in variables}
        own = [name for name in variables if touched[name] and touched[name] <= set(positions)]
        return [*own] or [name for name in variables if touched[name] & set(positions)]


def _conformed(values: Any, known: Any) -> Any:
    """A variable in the kind that it had in the fit."""
    if known.dtype.kind in "iuf":
        if values.dtype.kind not in "iufb":
            raise ValueError(f"{known.name} holds text or categories, but was numeric in the fit.")
        return values * 1 if values.dtype.kind == "b" else values
    levels = known.dropna().unique().tolist()
    if unseen := set(values.dropna().unique().tolist()) - set(levels):
        raise ValueError(
            f"{known.name} has the category {unseen.pop()!r}, which the fit never saw. It saw"
            f" {levels[:10]}."
        )
    return values if values.isna().any() else values.astype(object).astype(known.dtype)
