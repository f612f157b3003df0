"""An estimated function of one column, with its pointwise and uniform bands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import frozen
from scipy.special import ndtr, stdtrit

from iv.inference.setup import Setup
from iv.report.plots import plot_band
from iv.report.summary import Summarized
from oracles import Array
from saddleplay.summary import Summary

_DRAWS = 4000
_WEAK_NOTE = "Where the instruments are weak, no band is drawn. An effect still gets an interval."


@frozen(eq=False, repr=False)
class Band(Summarized):
    """A function of one `column` at the points `x`, with its `std_error`, all of shape (points,).

    `pointwise` and `uniform` are (lower, upper). The first holds the truth at any one point, and
    the second at all of them at once, with probability `level`. A curve's `slope` is another
    `Band`.
    """

    column: str
    label: str
    x: Array
    estimate: Array
    std_error: Array
    level: float
    critical_values: tuple[float, float]
    density: tuple[Array, Array]
    facts: dict[str, Any]
    slope: Band | None = None
    notes: Sequence[str] = ()

    @staticmethod
    def of(
        setup: Setup,
        names: tuple[str, str],
        x: Array,
        values: Array,
        level: float,
        sample: Array,
        weights: Array,
        weak: Array | bool,
    ) -> Band:
        """`names` are the column's and the function's. `values` has the estimate at each x, and
        then a root of its covariance. The column's `sample` and its `weights` give the density."""
        errors = np.linalg.norm(values[:, 1:], axis=1)
        standard = values[:, 1:] / np.where(errors > 0, errors, np.inf)[:, None]
        root = np.asarray(np.linalg.qr(standard.T, "r"))
        rng = np.random.default_rng(setup.seed)
        sups = np.abs(rng.standard_normal((_DRAWS, len(root))) @ root).max(axis=1)
        # Each point has its own estimate of the variance, so each gets Student's tail.
        tails = (1 + level) / 2, max(ndtr(np.quantile(sups, level)), (1 + level) / 2)
        each, uniform = stdtrit(setup.problem.freedom, tails).tolist()
        edges = np.histogram_bin_edges(x, min(30, len(x)))
        return Band(
            *names,
            x,
            values[:, 0],
            np.where(weak, np.inf, errors),
            level,
            (each, uniform),
            np.histogram(sample, edges, weights=weights),
            setup.facts,
            notes=[*[_WEAK_NOTE] * bool(np.any(weak)), *setup.staged.notes, *setup.notes],
        )

    def _ends(self, critical: float) -> tuple[Array, Array]:
        return self.estimate - critical * self.std_error, self.estimate + critical * self.std_error

    @property
    def pointwise(self) -> tuple[Array, Array]:
        """The pointwise band's lower and upper ends."""
        return self._ends(self.critical_values[0])

    @property
    def uniform(self) -> tuple[Array, Array]:
        """The uniform band's lower and upper ends."""
        return self._ends(self.critical_values[1])

    def summary(self) -> Summary:
        """A row for each point."""
        table: dict[str, Any] = {
            "x": self.x,
            "estimate": self.estimate,
            "std. error": self.std_error,
        }
        for name, ends in ("pointwise", self.pointwise), ("uniform", self.uniform):
            table |= {f"{name} lower": ends[0], f"{name} upper": ends[1]}
        facts = {"x": self.column, "Level": self.level} | self.facts
        return Summary(self.label, facts, table, self.notes)

    def plot(self, ax: Any = None) -> Any:
        """Draw the curve, its bands and the data's density, and return matplotlib's axes."""
        return plot_band(self, ax)


def grid(values: Array, weights: Array) -> Array:
    """Up to 50 points, from the 5th to the 95th percentile."""
    low, high = np.quantile(values, [0.05, 0.95], method="inverted_cdf", weights=weights)
    distinct = np.unique(values[(low <= values) & (values <= high)])
    return distinct if len(distinct) <= 50 else np.linspace(low, high, 50)
