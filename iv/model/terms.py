"""Some terms of a formula, with all that their transforms learned at the fit."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from math import prod
from typing import Any

import numpy as np
from attrs import frozen

from iv.model.expressions import check_expression, require_values
from iv.model.variables import Variables
from oracles import Array
from saddleplay.tables.schema import MAX_CATEGORIES, MAX_INDICATOR_CELLS, MAX_UNABSORBED
from saddleplay.tables.table import Table

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_SAMPLED_ROWS = 50


@frozen(eq=False)
class Terms:
    """formulaic's `spec` gives a matrix, of which the `columns` are kept. The first `leading` of
    those come from the leading terms. The categorical `factors` of many levels follow as labels, so
    that they can be absorbed. `sources` has the term behind each of the `names`."""

    variables: Variables
    spec: Any
    columns: list[int]
    leading: int
    factors: Sequence[Any]
    names: tuple[str, ...]
    sources: Sequence[Any]

    @staticmethod
    def learn(leading: list[Any], controls: list[Any], variables: Variables, values: Any) -> Terms:
        """From a frame of the variables. Only the `controls` may be absorbed."""
        from formulaic import Formula, model_matrix

        terms = [*controls, *leading]
        variables = variables.among(terms)
        require_values(_factors(terms), variables, values)
        with named_errors(variables):
            for expression in _expressions(terms):
                check_expression(
                    expression, variables, values, lambda part: _value(part, values, {})
                )
            factors = [term for term in controls if _is_large_factor(term, values)]
            # The controls come first, so that an interaction never takes over their columns.
            encoded = [term for term in terms if term not in factors]
            for term in encoded:
                _require_few_levels(term, variables, values)
            formula = Formula([*Formula("1"), *encoded], _ordering="none")
            spec = model_matrix(
                formula, values, context=_transforms(), na_action="raise"
            ).model_spec
        places = [
            (term, k)
            for term in [*leading, *controls]
            if term not in factors
            for k in spec.term_indices[term]
        ]
        names = [*(spec.column_names[k] for _, k in places), *factors]
        spelled = tuple(map(variables.spelled, names))
        if repeated := [name for name in set(spelled) if spelled.count(name) > 1]:
            raise ValueError(f"Two terms are both called {repeated[0]}. Rename the column.")
        if empty := [term for term in leading if not spec.term_indices[term]]:
            raise ValueError(f"{variables.spelled(empty[0])} is constant, or repeats other terms.")
        count, sources = sum(term in leading for term, _ in places), [term for term, _ in places]
        return Terms(
            variables, spec, [k for _, k in places], count, factors, spelled, [*sources, *factors]
        )

    def table(self, values: Any, label: str) -> Table:
        """The terms' columns, on a frame of the variables."""
        require_values(_factors(self.sources), self.variables, values)
        with named_errors(self.variables):
            matrix = self.spec.get_model_matrix(values, context=_transforms())
            labels = [_labels(term, values) for term in self.factors]
        if not self.names:
            raise ValueError("The formula has no regressor.")
        numbers = np.asarray(matrix, float).T[self.columns]
        return Table(label, self.names, [*numbers, *labels] if labels else numbers, values.index)

    def check_row_by_row(self, values: Any) -> None:
        """Refuse a term such as a deviation from a mean, a rank or a lag. Rows that hold a
        variable's extremes or gaps would show it if they stood alone, as would a few in reverse."""
        for expression in _expressions(self.sources):
            own = values[list(self.variables.among([expression]).uses)]
            evaluate = partial(_evaluated, expression, state=self.spec.transform_state)
            whole, ranked = evaluate(own), own.select_dtypes("number")
            alone = [*own.isna().to_numpy().argmax(axis=0)]
            for column in ranked.fillna(ranked.mean()).to_numpy().T:
                alone += [column.argmin(), column.argmax()]
            some = np.arange(len(own))[:: -1 - len(own) // _SAMPLED_ROWS]
            for rows in [*np.array(list(set(alone)), int)[:, None], some]:
                if not _same(whole[rows], evaluate(own.iloc[rows])):
                    raise ValueError(
                        f"The term {self.variables.spelled(expression)} depends on other rows, so"
                        " it would change with the data. Use center() or scale(), or compute the"
                        " column beforehand."
                    )


def _factors(terms: Sequence[Any]) -> list[Any]:
    return list(dict.fromkeys(factor for term in terms for factor in term.factors))


def _expressions(terms: Sequence[Any]) -> list[str]:
    return [each.expr for each in _factors(terms) if each.eval_method.value == "python"]


@contextmanager
def named_errors(variables: Variables) -> Iterator[None]:
    """Gives formulaic's errors as `ValueError`s, in the columns' own names."""
    from formulaic.errors import DataMismatchWarning, FormulaicError

    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            # formulaic would go on, and treat the row as the reference level.
            warnings.simplefilter("error", DataMismatchWarning)
            yield
    except (DataMismatchWarning, FormulaicError, NameError, SyntaxError, ValueError) as error:
        cause = error.__cause__ if isinstance(error.__cause__, DataMismatchWarning) else error
        message = variables.spelled(_COLOUR.sub("", str(cause)))
        if isinstance(error, SyntaxError) or "is not present" in message:
            message += f" The data's columns begin {variables.columns}."
            message += " Write arithmetic, or a chain of methods, inside I(...)."
        if isinstance(cause, DataMismatchWarning):
            found = message.partition(": ")[2].partition(". ")[0]
            message = f"A term has a category that the fit never saw: {found}."
        raise ValueError(message) from None


@cache
def _transforms() -> dict[str, Any]:
    """formulaic's, but a B-spline goes on past its last knots, as any other term does."""
    from formulaic.transforms import TRANSFORMS, basis_spline, stateful_transform

    def bs(x: Any, *arguments: Any, _state: Any = None, **keywords: Any) -> Any:
        return basis_spline(x, *arguments, _state=_state, **{"extrapolation": "extend"} | keywords)

    return {**TRANSFORMS, "bs": stateful_transform(bs)}


def _value(expression: str, values: Any, state: Any) -> Any:
    from formulaic.utils.layered_mapping import LayeredMapping
    from formulaic.utils.stateful_transforms import stateful_eval

    value = stateful_eval(expression, LayeredMapping(values, _transforms()), None, state, None)
    return getattr(value, "__wrapped__", value)


def _evaluated(expression: str, values: Any, state: Any) -> Array:
    """A factor's values with a line for each row, and nothing if they cannot be found."""
    try:
        with warnings.catch_warnings(action="ignore"):
            value = _value(expression, values, state)
    except (ValueError, IndexError, KeyError):
        return np.zeros((len(values), 0))
    if isinstance(value, dict):
        return np.column_stack([own for key, own in value.items() if not str(key).startswith("__")])
    return np.asarray(value).reshape(len(values), -1)


def _same(first: Array, second: Array) -> bool:
    if first.shape != second.shape or first.dtype.kind not in "fiub":
        return np.array_equal(first, second)
    slack = 1e-12 * np.abs(first * 1.0).max(initial=0)
    return np.allclose(first, second, rtol=1e-9, atol=slack, equal_nan=True)


def _categories(factor: Any, values: Any) -> Any:
    """A factor's values as a series, if they are categories."""
    import pandas as pd

    if factor.expr in values:
        return values[factor.expr] if values[factor.expr].dtype == "category" else None
    return pd.Series(_value(factor.expr, values, {})) if factor.expr.startswith("C(") else None


def _is_large_factor(term: Any, values: Any) -> bool:
    """For terms such as `unit`, `C(unit)` and `C(state):C(year)`."""
    parts = [_categories(factor, values) for factor in term.factors]
    if any(part is None for part in parts):
        return False
    return (len(set(_labels(term, values))) if parts[1:] else parts[0].nunique()) > MAX_UNABSORBED


def _require_few_levels(term: Any, variables: Variables, values: Any) -> None:
    parts = (_categories(factor, values) for factor in term.factors)
    count = prod(part.nunique() for part in parts if part is not None)
    if count > MAX_CATEGORIES or count * len(values) > MAX_INDICATOR_CELLS:
        raise ValueError(
            f"{variables.spelled(term)} would need {count:,} indicators on {len(values):,} rows."
            f" The limits are {MAX_CATEGORIES:,} indicators and {MAX_INDICATOR_CELLS:,} cells."
            " Group the rare categories."
        )


def _labels(term: Any, values: Any) -> Array:
    """Each row's level of a categorical term, or None where any part of it is missing."""
    parts = [_categories(factor, values) for factor in term.factors]
    columns = [part.tolist() for part in parts]
    joined = zip(*columns, strict=True) if parts[1:] else columns[0]
    labels = np.fromiter(joined, object, len(values))
    labels[np.any([part.isna() for part in parts], axis=0)] = None
    return labels
