"""What every kind of last step takes and gives."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
from attrs import frozen

from iv.estimators.score_tests import ScoreTest
from iv.model.clusters import Clusters
from iv.model.curves import Curve
from oracles import Array


@frozen(eq=False)
class Calibrated:
    """Each row's m(g) as `values` (n,), and for each condition the weighted `representers` and the
    `residuals`, both (conditions, n). The `population` (n,) weights the values. `strength` is the
    F of the representer as an instrument, or infinite where it does not serve as one."""

    population: Array
    values: Array
    representers: Array
    residuals: Array
    strength: float = np.inf
    shares: Array | None = None

    @property
    def estimate(self) -> float:
        """The debiased estimate."""
        return float(self.population @ self.values + np.sum(self.representers * self.residuals))

    def influence(self, residuals: Array) -> Array:
        """What each row adds to its error, if the noise is these residuals."""
        own = self.population * (self.values - self.estimate)
        return np.asarray(own + np.sum(self.representers * residuals, axis=0))


class Calibration(ABC):
    """A last step, for one functional of one function, averaged over a weighted population."""

    __slots__ = ()

    def beyond_lines(self, curves: Sequence[Curve]) -> list[Curve]:
        """A fold's curves, less anything that this step would fit again."""
        return list(curves)

    def beyond_tests(
        self, number: int, representer: Callable[[Array], Array], rows: Array
    ) -> Array:
        """The same for a condition's representer, on some rows."""
        return representer(rows)

    @abstractmethod
    def apply(self, plain: Array, residuals: Array, representers: Array) -> Calibrated:
        """From m(ĝ) (n,), and the residuals and the weighted representers, both (conditions, n)."""

    @abstractmethod
    def influence(self, found: Calibrated, way: Clusters) -> Array:
        """What each row adds to the estimate's error, allowing for its cluster's leverage."""

    def test(self, found: Calibrated) -> ScoreTest | None:
        """A score test of the effect's value, if there is one."""
        return None
