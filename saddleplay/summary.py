"""One table for terminals, notebooks and data frames."""

from collections.abc import Mapping, Sequence
from html import escape
from numbers import Integral, Real
from typing import Any

import narwhals.stable.v2 as nw
from attrs import field, frozen


@frozen(eq=False, repr=False)
class Summary:
    """A `title`, some named `facts`, a `table` of equally long columns, and `notes`.

    >>> print(Summary("Effect", {"Rows": 1200}, {"term": ["educ"], "estimate": [0.131504]}))
    Effect
    Rows: 1,200
    <BLANKLINE>
    term  estimate
    ----  --------
    educ    0.1315
    """

    title: str
    facts: Mapping[str, Any]
    table: Mapping[str, Sequence[Any]] = field(factory=dict)
    notes: Sequence[str] = ()

    def to_frame(self, backend: Any = "pandas") -> Any:
        """The table, unrounded, as a data frame of pandas or polars."""
        return nw.from_dict(
            {k: list(v) for k, v in self.table.items()}, backend=backend
        ).to_native()

    def _cells(self) -> list[tuple[list[str], bool]]:
        """Each column's header and cells as text, and whether it holds numbers."""
        return [
            ([name, *map(_text, values)], all(isinstance(value, Real) for value in values))
            for name, values in self.table.items()
            if len(values)
        ]

    def __repr__(self) -> str:
        lines = [_text(self.title), *(f"{_text(k)}: {_text(v)}" for k, v in self.facts.items())]
        columns = []
        for cells, numeric in self._cells():
            width = max(map(len, cells))
            ruled = [cells[0], "-" * width, *cells[1:]]
            columns.append([cell.rjust(width) if numeric else cell.ljust(width) for cell in ruled])
        for part in ["  ".join(row).rstrip() for row in zip(*columns, strict=True)], self.notes:
            lines += ["", *map(_text, part)] if part else []
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        def safe(value: Any) -> str:
            # Notebooks typeset whatever stands between two dollar signs in one element.
            return escape(_text(value)).replace("$", "<span>$</span>")

        facts = "<br>".join(f"{safe(k)}: {safe(v)}" for k, v in self.facts.items())
        columns = [
            [
                f'<{tag} style="text-align: {"right" if numeric else "left"}">{safe(cell)}</{tag}>'
                for tag, cell in zip(["th", *["td"] * len(cells)], cells, strict=False)
            ]
            for cells, numeric in self._cells()
        ]
        rows = "".join(f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True))
        notes = "".join(f"<p>{safe(note)}</p>" for note in self.notes)
        return f"<div><p><b>{safe(self.title)}</b><br>{facts}</p><table>{rows}</table>{notes}</div>"


def _text(value: Any) -> str:
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if isinstance(value, Real):
        return f"{float(value):,.0f}" if 1e4 <= abs(float(value)) < 1e12 else f"{float(value):.4g}"
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in str(value))
