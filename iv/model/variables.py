"""The columns that a formula mentions, under plain aliases, as the one reader gives them.

With aliases, no name can clash with Python, with a transform or with formulaic's own names.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from attrs import evolve, frozen

from saddleplay.tables.columns import as_frame
from saddleplay.tables.table import Table, levels_of

_TOKEN = re.compile(
    r"""\bQ\(\s*(?P<mark>['"])(?P<quoted>.*?)(?P=mark)\s*\)"""
    r"""|`(?P<ticked>[^`]*)`|'[^']*'|"[^"]*"|(?<![\w.])(?P<word>[^\W\d][\w.]*)"""
)
_ALIAS = re.compile(r"\bv\d+__\b")
_MOST_LISTED = 12
_MODULES = ("np", "contr")


class Use(NamedTuple):
    """A column, and what a formula takes it for: a "term" of its own; a "label", inside C(); a
    "flag", beside a logical operator; or any other "operand" of a Python expression."""

    name: str
    kind: str


@frozen(eq=False)
class Variables:
    """Each alias's use, and for a message the first few `columns` that the data have."""

    uses: Mapping[str, Use]
    columns: Sequence[Any]

    @staticmethod
    def in_formula(formula: str, columns: Collection[Any]) -> tuple[Variables, str]:
        """Those of a formula, and the formula in their aliases."""
        aliases: dict[Use, str] = {}

        def replace(match: re.Match[str]) -> str:
            before, after = formula[: match.start()].rstrip(), formula[match.end() :].lstrip()
            name, rest = match["quoted"] or match["ticked"], ""
            if match["word"] is not None:
                name, rest = _column_in(match["word"], after, columns)
            if name is None:
                return match[0]
            if name not in columns:
                raise ValueError(f"The formula uses {name!r}, which is not a column of the data.")
            use = Use(name, _kind(before, rest + after))
            return aliases.setdefault(use, f"v{len(aliases)}__") + rest

        aliased = _TOKEN.sub(replace, formula)
        return Variables(
            {alias: use for use, alias in aliases.items()}, list(columns)[:_MOST_LISTED]
        ), aliased

    def among(self, expressions: Iterable[Any]) -> Variables:
        """Those that some terms or factors read."""
        found = {alias for each in expressions for alias in _ALIAS.findall(str(each))}
        return evolve(self, uses={alias: use for alias, use in self.uses.items() if alias in found})

    @property
    def names(self) -> list[str]:
        """The columns."""
        return list(dict.fromkeys(use.name for use in self.uses.values()))

    def spelled(self, text: Any) -> str:
        """With the columns' own names."""
        return _ALIAS.sub(lambda m: self.uses[m[0]].name if m[0] in self.uses else m[0], str(text))

    def read(self, data: Any, like: Any = None) -> Any:
        """A pandas frame of the aliases. If it is `like` an earlier one, it has that one's kinds
        and categories."""
        import pandas as pd

        frame = nw.from_native(data, eager_only=True)
        if missing := [name for name in self.names if name not in frame.columns]:
            raise ValueError(f"The data lack the columns {missing}, which the formula uses.")
        columns = {
            alias: column_for(
                use, frame.get_column(use.name).to_native(), None if like is None else like[alias]
            )
            for alias, use in self.uses.items()
        }
        index = nw.maybe_get_index(frame)
        return pd.DataFrame(columns, index=pd.RangeIndex(len(frame)) if index is None else index)


def column_for(use: Use, data: Any, like: Any = None) -> Any:
    """One column as floats, flags or a pandas categorical. An operand keeps its text or its
    dates."""
    import pandas as pd

    is_operand = use.kind in ("operand", "flag")
    if is_operand and (kept := _as_it_is(data)) is not None:
        return kept
    was_labels = like is not None and like.dtype.kind == "O"
    as_labels = use.kind == "label" or was_labels
    (values,) = (Table.read_labels if as_labels else Table.read)(data, "the data").columns
    if not (as_labels or values.dtype == object):
        return values > 0 if use.kind == "flag" and np.isin(values, (0, 1)).all() else values
    if like is not None and not was_labels:
        raise ValueError(f"{use.name} holds text or categories, but was numeric in the fit.")
    if is_operand:
        dtype = like.dtype if like is not None else _declared_type(values)
        return pd.array(values, dtype)
    codes, found = pd.factorize(values)
    if was_labels:
        levels = like.cat.categories
    elif values.dtype == object or values.dtype.metadata:
        levels = pd.Index(list(levels_of(found.astype(values.dtype), use.name)))
    else:
        levels = pd.Index(np.sort(found))
    numbers = dict(zip(levels.tolist(), count()))  # as keys, True is 1 and 2.0 is 2
    renumbered = np.array([numbers.get(each, -1) for each in pd.Index(found).tolist()], int)
    if (renumbered < 0).any():
        raise ValueError(
            f"{use.name} has the category {found.tolist()[renumbered.argmin()]!r}, which the fit"
            f" never saw. It saw {levels[:10].tolist()}."
        )
    return pd.Categorical.from_codes(np.append(renumbered, -1)[codes], levels, ordered=True)


def _as_it_is(data: Any) -> Any:
    """An operand that plain floats would change: dates, long integers, or short floats. The last
    become the decimals that they print as, so that a stored 0.2 is not above 0.2."""
    series = as_frame(data, "the data")
    if series is None:
        return np.asarray(data) if np.asarray(data).dtype.kind in "mM" else None
    if series.dtype.is_temporal():
        is_pandas = series.implementation.is_pandas()
        return data.array if is_pandas else series.to_numpy()
    if series.dtype == nw.Float32:
        return np.asarray(series.fill_null(np.nan).to_numpy(), np.float32).astype(str).astype(float)
    if series.dtype.is_integer() and not series.null_count() and series.abs().max() > 2**53:
        return series.to_numpy()
    return None


def _declared_type(values: Any) -> Any:
    import pandas as pd

    levels = (values.dtype.metadata or {}).get("levels")
    return object if levels is None else pd.CategoricalDtype(levels, ordered=True)


def _column_in(word: str, after: str, columns: Collection[Any]) -> tuple[str | None, str]:
    """The longest column that a dotted word begins with, and the attributes that follow it."""
    if re.match(r"=(?!=)", after):  # a keyword argument
        return None, ""
    parts = word.split(".")
    for size in range(len(parts) - after.startswith("("), 0, -1):
        name = ".".join(parts[:size])
        if name in columns and not (size < len(parts) and name in _MODULES):
            return name, word[len(name) :]
    return None, ""


def _kind(before: str, after: str) -> str:
    if re.search(r"\bC\($", before) and after.startswith((")", ",")):
        return "label"
    opened: list[bool] = []  # for each open bracket, whether it begins Python code
    for match in re.finditer(r"[\w.]\(|\{|\(|[)}]", before):
        opened = opened[:-1] if match[0] in ")}" else [*opened, match[0] != "("]
    if not (any(opened) or after.startswith(".")):
        return "term"
    if before.endswith("(") and after.startswith(")") and not opened[-1]:
        before, after = before[:-1].rstrip(), after[1:].lstrip()
    logical = before.endswith(("&", "|", "~", "^")) or re.match(r"[&|]|\^\s*[^\d\s]", after)
    return "flag" if logical and any(opened) else "operand"
