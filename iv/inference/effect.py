"""Estimates with their sampling variance."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from attrs import field, frozen
from scipy.special import stdtr, stdtrit

from iv.report.plots import plot_effect
from iv.report.summary import Summarized, Summary
from iv.report.tables import check_level, coefficient_table
from oracles import Array

WEAK_NOTE = "Where the instruments are weak, the data put no limit on the effect."


@frozen(eq=False, repr=False)
class Effect(Summarized):
    """One estimate, or several with their `names` and `covariance`.

    `estimate`, `std_error` and `p_value` are numbers for one, and arrays for several. If the
    instruments are `weak`, a standard error would pretend to know, so it is infinite. `step` is a
    derivative's half-width. Intervals use Student's t with `freedom` degrees of freedom.

    >>> effect = Effect("Mean", ["all"], np.array([3.0]), np.array([[0.25]]), freedom=10_000)
    >>> effect.std_error, np.round(effect.conf_int(0.95), 2)
    (0.5, array([2.02, 3.98]))
    """

    title: str
    names: Sequence[str]
    estimates: Array
    covariance: Array
    freedom: int
    weak: Array | bool = False
    step: float | None = None
    facts: Mapping[str, Any] = field(factory=dict)
    notes: Sequence[str] = ()

    def _shaped(self, values: Array) -> Any:
        return float(values[0]) if len(self.names) == 1 else values

    @property
    def estimate(self) -> Any:
        """The debiased estimate."""
        return self._shaped(self.estimates)

    @property
    def std_error(self) -> Any:
        """Its standard error."""
        return self._shaped(np.where(self.weak, np.inf, np.sqrt(self.covariance.diagonal())))

    @property
    def p_value(self) -> Any:
        """The two-sided p-value of no effect."""
        ratios = np.abs(self.estimates) / np.maximum(self.std_error, 1e-300)
        return self._shaped(2 * stdtr(self.freedom, -ratios))

    def conf_int(self, level: float = 0.95) -> Any:
        """(lower, upper), or for several estimates an array with such a row for each."""
        margin = stdtrit(self.freedom, (1 + check_level(level)) / 2) * self.std_error
        ends = np.column_stack([self.estimates - margin, self.estimates + margin])
        return tuple(ends[0].tolist()) if len(ends) == 1 else ends

    def summary(self, level: float = 0.95) -> Summary:
        """A table for a terminal or a notebook, with `to_frame`."""
        errors, p_values = np.atleast_1d(self.std_error, self.p_value)
        intervals = np.reshape(self.conf_int(level), (-1, 2))
        table = coefficient_table(self.names, self.estimates, errors, p_values, intervals, level)
        step = {} if self.step is None else {"Central difference": f"±{self.step:.3g}"}
        return Summary(
            self.title,
            {**self.facts, **step},
            table,
            [*[WEAK_NOTE] * bool(np.any(self.weak)), *self.notes],
        )

    def plot(self, level: float = 0.95, ax: Any = None) -> Any:
        """Draw the estimates with their intervals, and return matplotlib's axes."""
        return plot_effect(self, level, ax)
