"""A formula's categorical terms of many levels, which stay labels so that they can be absorbed."""

from __future__ import annotations

from typing import Any

import numpy as np

from oracles import Array
from saddleplay.tables.schema import MAX_UNABSORBED


def is_large_factor(term: Any, data: Any) -> bool:
    """For terms such as `unit`, `C(unit)` and `C(state):C(year)`, on a pandas frame."""
    parts = [_categories(factor, data) for factor in term.factors]
    if any(part is None for part in parts):
        return False
    return len(set(_joined(parts)) if len(parts) > 1 else parts[0].unique()) > MAX_UNABSORBED


def labels_of(term: Any, data: Any) -> Array:
    """Each row's level of such a term, or None where any part of it is missing."""
    parts = [_categories(factor, data, known=True) for factor in term.factors]
    labels = _joined(parts)
    labels[np.any([part.isna() for part in parts], axis=0)] = None
    return labels


def _joined(parts: list[Any]) -> Array:
    values = [part.tolist() for part in parts]
    return np.fromiter(
        zip(*values, strict=True) if len(parts) > 1 else values[0], object, len(parts[0])
    )


def _categories(factor: Any, data: Any, known: bool = False) -> Any:
    """A factor's values as a series, if they are categories or are `known` to be."""
    import pandas as pd
    from formulaic.transforms import TRANSFORMS
    from formulaic.utils.layered_mapping import LayeredMapping
    from formulaic.utils.stateful_transforms import stateful_eval

    if factor.expr in data.columns:
        return data[factor.expr] if known or data[factor.expr].dtype.kind == "O" else None
    if not factor.expr.startswith("C("):
        return None
    value = stateful_eval(factor.expr, LayeredMapping(data, TRANSFORMS), None, {}, None)
    return pd.Series(getattr(value, "__wrapped__", value))


def variables_of(terms: list[Any]) -> set[str]:
    """The names of the columns that some terms read."""
    from formulaic import Formula

    return set(map(str, Formula(terms).required_variables))
