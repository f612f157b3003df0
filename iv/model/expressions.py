"""Python expressions in a formula that run, but do not mean what a statistician reads in them."""

from __future__ import annotations

import ast
import re
from typing import Any

from iv.model.variables import Variables

_LOGICAL = (ast.BitAnd, ast.BitOr)
_FILLED = (
    r"{0}\.(fillna|combine_first|(is|not)(na|null))\(|\b(isnan|isfinite|nan_to_num|fmax|fmin)\({0}"
)


def check_expression(expression: str, variables: Variables, values: Any) -> None:
    """Refuse the habits of R and Stata that Python reads otherwise. `values` has the variables."""
    for node in ast.walk(ast.parse(expression.strip(), mode="eval")):
        if fault := _misread(node) or _unknown_level(node, values):
            raise ValueError(f"In {variables.spelled(expression)}, {variables.spelled(fault)}")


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
    if isinstance(node, ast.BinOp):
        if isinstance(node.op, ast.BitXor) and isinstance(node.right, ast.Constant):
            return "^ is no power. Write **."
        conditions = (isinstance(s, ast.Compare) or _is_logical(s) for s in (node.left, node.right))
        if isinstance(node.op, ast.Add | ast.Sub) and all(conditions):
            return "two conditions do not add up as numbers. Write 1 * (condition) for each, or |."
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
