"""Intervals and p-values for a linear model's coefficients."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import frozen
from scipy.special import stdtr, stdtrit

from iv.estimators.anderson_rubin import AndersonRubin
from iv.report.summary import Summary
from iv.report.tables import check_level, coefficient_table
from oracles import Array

_WEAK_NOTE = "Weak instruments make the standard errors mislead. The intervals allow for that."


@frozen(eq=False)
class Coefficients:
    """The intercept and then the slopes. `endogenous` holds positions among those, and `test` is
    for the only one.

    With G `clusters`, a ratio is Student's t on G − 1 degrees of freedom times √(G / (G − 1)).
    """

    names: Sequence[str]
    sizes: Array
    errors: Array
    clusters: int | None
    weak: bool
    endogenous: Sequence[int]
    test: AndersonRubin | None

    def _reference(self) -> tuple[float, float]:
        count = self.clusters or 1e12  # which leaves the normal distribution
        return count - 1, (1 - 1 / count) ** 0.5

    def accepted(self, level: float) -> list[tuple[float, float]]:
        """The Anderson-Rubin set."""
        if self.test is None:
            raise ValueError(
                "The Anderson-Rubin set needs exactly one endogenous column, and instruments that"
                " vary in more than one cluster."
            )
        return self.test.accepted(check_level(level))

    def intervals(self, level: float) -> Array:
        """A row for each coefficient."""
        freedom, shrinkage = self._reference()
        critical = stdtrit(freedom, (1 + check_level(level)) / 2) / shrinkage
        margins = critical * np.where(self.weak & (self.errors > 0), np.inf, self.errors)
        intervals = self.sizes[:, None] + np.outer(margins, [-1, 1])
        if self.weak and self.test is not None and (accepted := self.accepted(level)):
            intervals[self.endogenous[0]] = accepted[0][0], accepted[-1][1]
        return intervals

    def summary(self, facts: dict[str, Any], level: float) -> Summary:
        """The coefficients that are no reference level."""
        freedom, shrinkage = self._reference()
        ratios = np.abs(self.sizes) / self.errors.clip(min=1e-300) * shrinkage
        p_values = np.where(self.weak, np.nan, 2 * stdtr(freedom, -ratios))
        shown = np.flatnonzero((self.errors > 0) | (self.sizes != 0))
        sizes, errors = self.sizes[shown], self.errors[shown]
        intervals = self.intervals(level)[shown]
        names = [self.names[k] for k in shown.tolist()]
        table = coefficient_table(names, sizes, errors, p_values[shown], intervals, level)
        if self.test is not None:
            spans = " and ".join(f"[{low:.4g}, {high:.4g}]" for low, high in self.accepted(level))
            name = f"Anderson-Rubin set for {self.names[self.endogenous[0]]}"
            facts = facts | {name: spans or "empty, so the instruments contradict each other"}
        title = "Two-stage least squares" if self.endogenous else "Least squares"
        return Summary(title, facts, table, [_WEAK_NOTE] * self.weak)
