"""The contract of a game's loss."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from attrs import frozen

from games.saddle_form import SaddleForm
from oracles import Action, Objective, Oracle, PairingError
from oracles.objectives import weighted_sum

if TYPE_CHECKING:
    from games.position import Position


class Bounds(NamedTuple):
    """An interval that holds the game's value, and the loss at the averaged actions."""

    lower: float
    upper: float
    value: float

    @property
    def gap(self) -> float:
        """The interval's width."""
        return max(self.upper - self.lower, 0.0) + 0.0  # which turns −0 into 0


class Loss(ABC):
    """ℓ(x, y), convex in the minimiser's x and concave in the maximiser's y.

    A subclass turns each side's action into the other side's objective. Both objectives are to be
    minimised, so a player never needs to know its side. Losses add, and scale by numbers ≥ 0.

    >>> from oracles import Linear
    >>> class Inner(Loss):
    ...     def minimizer_objective(self, y):
    ...         return Linear(y)
    ...     def maximizer_objective(self, x):
    ...         return Linear(-x)
    >>> (Inner() + 2 * Inner()).value(np.array([1.0, 2.0]), np.array([1.0, 1.0]))
    9.0
    """

    __slots__ = ()
    __array_ufunc__ = None  # so that a numpy scalar on the left defers to __rmul__

    @abstractmethod
    def minimizer_objective(self, y: Any) -> Objective:
        """x ↦ ℓ(x, y). `np.asarray(y)` gives the coordinates of any action."""

    @abstractmethod
    def maximizer_objective(self, x: Any) -> Objective:
        """y ↦ −ℓ(x, y)."""

    @property
    def shape(self) -> tuple[int, int] | None:
        """The sizes of x and y, if the loss fixes them."""
        return None

    def value(self, x: Action, y: Action) -> float:
        """ℓ(x, y)."""
        return self.minimizer_objective(y).value(np.asarray(x))

    def bounds(self, position: Position) -> Bounds | None:
        """min ℓ(·, ȳ) and max ℓ(x̄, ·) at the averages. A loss may know better ones, or none."""
        x, y = position.x, position.y
        return Bounds(position.best_x(y)[0], position.best_y(x)[0], self.value(x, y))

    def error(self, position: Position) -> float | None:
        """What a run's `tol` and restarts go by, for a loss whose gap cannot serve."""
        return None

    def check_sets(self, x_set: Oracle, y_set: Oracle) -> None:
        """Refuse sets on which the loss is not the function that it stands for."""
        return

    def transparent(self, x: Action, y: Action) -> bool:
        """Whether the convexity that `bounds` rests on at x and y is known by construction.

        Two objectives that are not of one function, as when a constant is left out, are refused.
        """
        sides = [
            (self.minimizer_objective(y), np.asarray(x)),
            (self.maximizer_objective(x), np.asarray(y)),
        ]
        own, negated = (objective.value(point) for objective, point in sides)
        size = sum(np.abs(objective.gradient(point)) @ np.abs(point) for objective, point in sides)
        if abs(own + negated) > 1e-6 * (size + abs(own)) + 1e-9:
            raise PairingError(
                f"The {type(self).__name__}'s objectives disagree: the minimiser's gives ℓ ="
                f" {own:.6g} and the maximiser's {-negated:.6g}. A gap needs their constants too."
            )
        return all(objective.transparent for objective, _ in sides)

    def saddle_form(self, x: Any, y: Any) -> SaddleForm:
        """The loss on two cvxpy expressions, for `solve_exactly`."""
        raise PairingError(
            f"cvxpy cannot solve a {type(self).__name__}, which has no `saddle_form`. State it as a"
            " CvxpyLoss."
        )

    def __add__(self, other: Loss) -> Loss:
        return LossSum((self, other), (1.0, 1.0)) if isinstance(other, Loss) else NotImplemented

    def __mul__(self, factor: float) -> Loss:
        return LossSum((self,), (factor,))

    def __rmul__(self, factor: float) -> Loss:
        return self * factor


@frozen(eq=False)
class LossSum(Loss):
    """Σ factorₖ·lossₖ."""

    terms: tuple[Loss, ...]
    factors: tuple[float, ...]

    def __attrs_post_init__(self) -> None:
        names = " and ".join(type(term).__name__ for term in self.terms)
        if not all(factor >= 0 for factor in self.factors):
            raise PairingError(f"A negative multiple of {names} is not convex-concave.")
        if len(shapes := {term.shape for term in self.terms} - {None}) > 1:
            raise PairingError(f"Cannot add {names}: their shapes are {shapes}.")

    @property
    def shape(self) -> tuple[int, int] | None:
        return next((term.shape for term in self.terms if term.shape), None)

    def minimizer_objective(self, y: Any) -> Objective:
        return weighted_sum([term.minimizer_objective(y) for term in self.terms], self.factors)

    def maximizer_objective(self, x: Any) -> Objective:
        return weighted_sum([term.maximizer_objective(x) for term in self.terms], self.factors)

    def check_sets(self, x_set: Oracle, y_set: Oracle) -> None:
        for term in self.terms:
            term.check_sets(x_set, y_set)

    def transparent(self, x: Action, y: Action) -> bool:
        return all(term.transparent(x, y) for term in self.terms)

    def saddle_form(self, x: Any, y: Any) -> SaddleForm:
        return SaddleForm.sum([term.saddle_form(x, y) for term in self.terms], self.factors)
