"""Estimates with their sampling variance."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from attrs import field, frozen

from iv.estimators.coefficients import WEAK_NOTE, Coefficients
from iv.estimators.score_tests import ScoreTest
from iv.report.exports import Exported
from iv.report.plots import plot_effect
from iv.report.summary import Summarized
from oracles import Array
from saddleplay.summary import Summary

_FEW_NOTE = "The instruments vary in too few rows or clusters to bound the effect at this level."


@frozen(eq=False, repr=False)
class Effect(Summarized, Exported):
    """One estimate, or several with their `names` and `covariance`.

    `estimate`, `std_error` and `p_value` are numbers for one, and arrays for several. An interval
    inverts any score test in `tests`, and otherwise uses Student's t with `freedom` degrees of
    freedom. If the instruments are `weak`, a standard error would pretend to know, so it is
    infinite. `estimand` says what is estimated, and `assumptions` under what. `step` is a
    derivative's half-width.

    >>> effect = Effect("Mean", ["all"], np.array([3.0]), np.array([[0.25]]), freedom=10_000)
    >>> effect.std_error, np.round(effect.conf_int(0.95), 2)
    (0.5, array([2.02, 3.98]))
    """

    title: str
    names: Sequence[str]
    estimates: Array
    covariance: Array
    freedom: Array | float
    weak: Array | bool = False
    step: float | None = None
    facts: Mapping[str, Any] = field(factory=dict)
    notes: Sequence[str] = ()
    tests: Sequence[ScoreTest | None] = ()
    estimand: str = ""
    assumptions: Sequence[str] = ()

    def _shaped(self, values: Array) -> Any:
        return float(values[0]) if len(self.names) == 1 else values

    @property
    def _coefficients(self) -> Coefficients:
        weak = np.broadcast_to(self.weak, len(self.names))
        errors, tests = np.sqrt(self.covariance.diagonal()), dict(enumerate(self.tests))
        return Coefficients(
            self.names,
            self.estimates,
            np.where(weak | (np.asarray(self.freedom) == 0), np.inf, errors),
            self.freedom,
            {k: tests.get(k) for k in range(len(weak)) if weak[k] or tests.get(k)},
        )

    @property
    def estimate(self) -> Any:
        """The debiased estimate. It is NaN for a group in which too little varies."""
        return self._shaped(self.estimates)

    @property
    def std_error(self) -> Any:
        """Its standard error."""
        return self._shaped(self._coefficients.errors)

    @property
    def p_value(self) -> Any:
        """The two-sided p-value of no effect."""
        return self._shaped(self._coefficients.p_values)

    def conf_int(self, level: float = 0.95) -> Any:
        """(lower, upper), or for several estimates an array with such a row for each."""
        ends = self._coefficients.intervals(level)
        return tuple(ends[0].tolist()) if len(ends) == 1 else ends

    def confidence_set(self, level: float = 0.95) -> Any:
        """The values that the data do not reject, as a list of intervals, or such a list for each
        estimate. With weak instruments it may be two half-lines, of which `conf_int` is the
        span."""
        sets = self._coefficients.sets(level)
        return sets[0] if len(sets) == 1 else sets

    def summary(self, level: float = 0.95) -> Summary:
        """A table for a terminal or a notebook, with `to_frame`."""
        step = {} if self.step is None else {"Central difference": f"+/-{self.step:.3g}"}
        notes = [f"This estimates {self.estimand}."] * bool(self.estimand)
        notes += [f"It assumes: {' '.join(self.assumptions)}"] * bool(self.assumptions)
        notes += [WEAK_NOTE] * bool(np.any(self.weak))
        unbounded = np.isinf(self._coefficients.intervals(level)).any(axis=1)
        unexplained = unbounded & np.isfinite(self._coefficients.errors)
        notes += self._coefficients.notes + [_FEW_NOTE] * bool(unexplained.any())
        table = self._coefficients.table(level)
        return Summary(self.title, {**self.facts, **step}, table, [*notes, *self.notes])

    def plot(self, level: float = 0.95, ax: Any = None) -> Any:
        """Draw the estimates with their intervals, and return matplotlib's axes."""
        return plot_effect(self, level, ax)
