"""A loss written so that cvxpy can dualise one side."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple


class SaddleForm(NamedTuple):
    """ℓ = Σ ⟨u, v⟩ over the `pairs`, + x_term − y_term, in cvxpy expressions.

    Each u is an affine vector in the minimiser's variables and carries the loss's scale, and each v
    is one in the maximiser's. The terms are convex. The constraints bind any auxiliary variables.
    """

    pairs: Sequence[tuple[Any, Any]] = ()
    x_term: Any = 0.0
    y_term: Any = 0.0
    x_constraints: Sequence[Any] = ()
    y_constraints: Sequence[Any] = ()

    @staticmethod
    def sum(forms: Sequence[SaddleForm], factors: Sequence[float]) -> SaddleForm:
        """The form of Σ factorₖ·lossₖ."""
        scaled = list(zip(forms, factors, strict=True))
        return SaddleForm(
            [(factor * u, v) for form, factor in scaled for u, v in form.pairs],
            sum(factor * form.x_term for form, factor in scaled),
            sum(factor * form.y_term for form, factor in scaled),
            [each for form in forms for each in form.x_constraints],
            [each for form in forms for each in form.y_constraints],
        )
