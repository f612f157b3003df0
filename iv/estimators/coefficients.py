"""Intervals and p-values for some estimates, whether the instruments are strong or weak."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from attrs import frozen
from scipy.special import stdtr, stdtrit

from iv.estimators.score_tests import Intervals, ScoreTest, span
from iv.report.tables import check_level
from oracles import Array

WEAK_NOTE = (
    "Where the instruments are weak, a standard error would mislead. The interval and the p-value"
    " come from a score test, which allows for that."
)
_ALONE_NOTE = (
    "An estimate that rests on one row or cluster has no interval, since its noise cannot be seen."
)


@frozen(eq=False)
class Coefficients:
    """k named `estimates` with their standard `errors`. Their ratio is Student's t with `freedom`
    degrees of freedom, which is one number or k.

    `tests` maps the positions of any others to the score test that gives their intervals, or to
    None if the data put no limit on them.
    """

    names: Sequence[str]
    estimates: Array
    errors: Array
    freedom: Any
    tests: Mapping[int, ScoreTest | None]

    @property
    def notes(self) -> list[str]:
        """On any estimate with no degrees of freedom, whose error must be infinite."""
        return [_ALONE_NOTE] * bool(np.any(self.freedom == 0))

    @property
    def p_values(self) -> Array:
        """Two-sided, of a value of zero."""
        ratios = np.abs(self.estimates) / np.maximum(self.errors, 1e-300)
        p_values = np.asarray(2 * stdtr(np.maximum(self.freedom, 1), -ratios))
        for k, test in self.tests.items():
            p_values[k] = 1.0 if test is None else test.p_value(0.0)
        return p_values

    def intervals(self, level: float) -> Array:
        """Of shape (k, 2)."""
        margins = stdtrit(np.maximum(self.freedom, 1), (1 + check_level(level)) / 2) * self.errors
        ends = self.estimates[:, None] + np.outer(margins, [-1, 1])
        for k, test in self.tests.items():
            ends[k] = span(test, level)
        return ends

    def sets(self, level: float) -> list[Intervals]:
        """The values that are not rejected, which under weak instruments may be two half-lines."""
        sets = [[(low, high)] for low, high in self.intervals(level).tolist()]
        for k, test in self.tests.items():
            sets[k] = (test and test.accepted(level)) or sets[k]
        return sets

    def table(self, level: float) -> dict[str, Any]:
        """The columns of a summary, without any reference level."""
        percent, ends = f"{100 * level:g}%", self.intervals(level)
        table = {
            "term": np.array(self.names, object),
            "estimate": self.estimates,
            "std. error": self.errors,
            "p-value": self.p_values,
            f"{percent} lower": ends[:, 0],
            f"{percent} upper": ends[:, 1],
        }
        shown = (self.errors != 0) | (self.estimates != 0) | (len(self.names) == 1)
        return {title: column[shown] for title, column in table.items()}
