"""A loss written so that cvxpy can dualise one side."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np


class SaddleForm(NamedTuple):
    """ℓ = ⟨u, v⟩ for affine cvxpy vectors, u in the minimiser's variables and v in the maximiser's.

    Convex and concave parts live in each side's constraints, as epigraphs.
    """

    u: Any
    v: Any
    x_constraints: list[Any]
    y_constraints: list[Any]

    @staticmethod
    def of(u: Any = (), v: Any = (), x_term: Any = 0.0, y_term: Any = 0.0) -> SaddleForm:
        """The form of ⟨u, v⟩ + x_term − y_term, for affine u and v and convex terms."""
        import cvxpy as cp

        above_x, above_y, one = cp.Variable(1), cp.Variable(1), np.ones(1)
        coupled = isinstance(u, cp.Expression)
        return SaddleForm(
            cp.hstack([above_x, one, *[u] * coupled]),
            cp.hstack([one, -above_y, *[v] * coupled]),
            [above_x >= x_term],
            [above_y >= y_term],
        )

    @staticmethod
    def sum(forms: Sequence[SaddleForm], factors: Sequence[float]) -> SaddleForm:
        """The form of Σ factorₖ·lossₖ."""
        import cvxpy as cp

        return SaddleForm(
            cp.hstack([factor * form.u for form, factor in zip(forms, factors, strict=True)]),
            cp.hstack([form.v for form in forms]),
            [each for form in forms for each in form.x_constraints],
            [each for form in forms for each in form.y_constraints],
        )
