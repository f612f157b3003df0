"""What a minimax fit found, for each subgroup and each bound."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from boosting.minimax.population import Population, effective_counts
from oracles import Array
from saddleplay.figures import GREY, INK, axes
from saddleplay.summary import Summary


class Line(NamedTuple):
    """A subgroup's risk, or a bounded quantity. A limit that it lacks is infinite."""

    name: str
    rows: int
    value: float
    std_error: float
    low: float = -np.inf
    high: float = np.inf


def risk_lines(rows: Population, losses: Array, measure: str) -> list[Line]:
    """The mean loss of all the rows, and of each subgroup."""
    means = rows.means([np.ones(len(losses), bool), *(each.mask for each in rows.subgroups)])
    risks, counts = means @ losses, effective_counts(means)
    errors = np.sqrt(
        (means @ losses**2 - risks**2).clip(min=0) / np.where(counts > 1.5, counts - 1, np.nan)
    )
    names = [f"{measure}: {name}" for name in ["all rows", *(each.name for each in rows.subgroups)]]
    return list(map(Line, names, np.diff(means.indptr).tolist(), risks.tolist(), errors.tolist()))


@frozen(eq=False)
class Report:
    """`lines` are measured on held-out rows, unless the `facts` say otherwise."""

    title: str
    facts: Mapping[str, Any]
    lines: Sequence[Line]
    notes: Sequence[str] = ()

    def summary(self) -> Summary:
        """The table."""
        table: dict[str, Any] = dict(zip(Line._fields, zip(*self.lines, strict=True), strict=True))
        if np.isinf([table["low"], table["high"]]).all():
            del table["low"], table["high"]
        return Summary(self.title, self.facts, table, self.notes)

    def plot(self, ax: Any = None) -> Any:
        """Each value with its 95% interval, and a tick at each limit."""
        names, _, values, errors, *limits = zip(*self.lines, strict=True)
        ax, places = axes(ax), np.arange(len(names))
        ax.errorbar(values, places, xerr=1.96 * np.nan_to_num(errors), fmt="o", color=INK)
        for limit in map(np.array, limits):
            ax.plot(
                limit[np.isfinite(limit)], places[np.isfinite(limit)], "|", color=GREY, ms=14, mew=2
            )
        ax.set_yticks(places, names, parse_math=False)
        ax.set_ylim(len(places) - 0.5, -0.5)
        ax.set_xlabel(f"{self.facts['Measured on'].capitalize()}, with 95% intervals")
        return ax
