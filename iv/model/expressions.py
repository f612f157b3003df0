"""Python expressions in a formula that run, but do not mean what a statistician reads in them."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from iv.model.variables import Variables
from oracles import Array
from saddleplay.tables.columns import is_missing

_LOGICAL = (ast.BitAnd, ast.BitOr)
_FILLED = (
    r"{0}\.(fillna|combine_first|(is|not)(na|null))\(|\b(isnan|isfinite|nan_to_num|fmax|fmin)\({0}"
)


def check_expression(
    expression: str, variables: Variables, values: Any, evaluate: Callable[[str], Any]
) -> None:
    """Refuse the habits of R and Stata that Python reads otherwise. `values` has the variables, on
    which `evaluate` gives any part of the expression."""
    tree, own = ast.parse(expression.strip(), mode="eval"), variables.among([expression])
    complete = values[list(own.uses)].notna().all(axis=1).to_numpy()

    def column(node: ast.AST) -> Array:
        """A part's value on each row, or nothing if it has none."""
        with suppress(Exception):  # such as a part that needs a name which a lambda binds
            if (found := np.asarray(evaluate(ast.unparse(node)))).shape == complete.shape:
                return found
        return np.zeros(0)

    nodes = list(ast.walk(tree))
    faults = chain(
        map(_misread, nodes),
        (_unknown_level(node, values) for node in nodes),
        (_miscounted(node, column, complete) for node in nodes),
    )
    for fault in filter(None, faults):
        raise ValueError(f"In {variables.spelled(expression)}, {variables.spelled(fault)}")
    if (whole := column(tree.body)).dtype == bool and whole.all() == whole.any():
        message = f"{variables.spelled(expression)} is {whole[0]} on every row. Check its codes."
        warnings.warn(message, stacklevel=6)


def require_values(factors: list[Any], variables: Variables, values: Any) -> None:
    """A comparison or an indicator would turn a gap into a zero, so gaps are refused beforehand,
    unless the factor fills or tests that very variable."""
    for factor in factors:
        for alias, use in variables.among([factor]).uses.items():
            count = values[alias].isna().sum()
            if count and not re.search(_FILLED.format(alias), factor.expr):
                raise ValueError(
                    f"{use.name} is missing (NaN) in {count} rows. Drop or fill those rows."
                )


def _is_logical(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, _LOGICAL)


def _misread(node: ast.AST) -> str | None:
    if isinstance(node, ast.Compare):
        sides = (side for side in (node.left, *node.comparators) if _is_logical(side))
        if any(
            isinstance(part, ast.Constant) for side in sides for part in ast.iter_child_nodes(side)
        ):
            return (
                "& and | come before a comparison. Put brackets round each one, as in (a > 1) & b."
            )
    is_xor = isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitXor)
    if is_xor and isinstance(getattr(node, "right", None), ast.Constant):
        return "^ is no power. Write **."
    return None


def _miscounted(node: ast.AST, column: Callable[[ast.AST], Array], complete: Array) -> str | None:
    """`complete` masks the rows on which no variable is missing."""
    is_sum = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub)
    parts = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
    if is_sum and all(column(part).dtype == bool for part in parts):
        return "two conditions do not add up as numbers. Write 1 * (condition) for each, or |."
    for part in parts if isinstance(node, ast.Compare) else ():
        if len(found := column(part)) and (count := np.sum(is_missing(found) & complete)):
            return (
                f"{ast.unparse(part)} is missing (NaN) in {count} rows, which would count as false."
            )
    return None


def _unknown_level(node: ast.AST, values: Any) -> str | None:
    """A label is never equal to its code, so such a test would silently be false."""
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq | ast.NotEq):
        parts = [node.left, node.comparators[0]]
    elif isinstance(node, ast.Call) and getattr(node.func, "attr", None) == "isin" and node.args:
        parts = [getattr(node.func, "value", node), *getattr(node.args[0], "elts", ())]
    else:
        return None
    for name in (part.id for part in parts if isinstance(part, ast.Name) and part.id in values):
        if (column := values[name]).dtype.kind == "O":
            levels = list(getattr(column.dtype, "categories", column.dropna().unique()))
            for constant in (part.value for part in parts if isinstance(part, ast.Constant)):
                if constant not in levels:
                    return f"{constant!r} is no level of {name}, which has {levels[:10]}."
    return None
