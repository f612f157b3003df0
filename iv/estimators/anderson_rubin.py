"""A confidence set for one slope that holds however weak the instruments are."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from attrs import frozen
from scipy.linalg import eigvals
from scipy.special import chdtri

from oracles import Array


@frozen(eq=False)
class AndersonRubin:
    """The reduced forms of y and of x, end to end, with their covariance, in units of `scale`."""

    fitted: Array
    covariance: Array
    scale: float

    def accepted(self, level: float) -> list[tuple[float, float]]:
        """The intervals of β where the instruments do not predict y − β·x.

        With a = the reduced form of y − β·x and V its covariance, the ends are where
        critical·V − a·aᵀ is singular, which is a quadratic eigenvalue problem.
        """
        count = len(self.fitted) // 2
        margin = chdtri(count, 1 - level) * self.covariance - np.outer(self.fitted, self.fitted)
        margin = margin / (np.abs(margin).max() or 1.0)
        (yy, yx), (xy, xx) = (np.hsplit(half, 2) for half in np.vsplit(margin, 2))
        zero, one = np.zeros_like(yy), np.eye(count)
        roots = eigvals(
            np.block([[zero, one], [-yy, yx + xy]]), np.block([[one, zero], [zero, xx]])
        )
        ends = np.sort(
            roots.real[np.isfinite(roots) & (np.abs(roots.imag) <= 1e-9 * np.abs(roots))]
        )
        intervals: list[tuple[float, float]] = []
        for low, high in pairwise([-np.inf, *ends.tolist(), np.inf]):
            beta = np.tan((np.arctan(low) + np.arctan(high)) / 2)
            if low < high and np.linalg.eigvalsh(yy - beta * (yx + xy) + beta**2 * xx)[0] > -1e-12:
                start = intervals.pop()[0] if intervals and intervals[-1][1] == low else low
                intervals.append((start, high))
        return [(float(low * self.scale), float(high * self.scale)) for low, high in intervals]
