"""Exact oracles over linear combinations of features."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from attrs import field, frozen

from oracles.actions import Action, Array, Fitted, Function
from oracles.base import Oracle
from oracles.errors import PairingError, UnboundedError
from oracles.objectives import Linear, Objective
from oracles.sets.vectors import ConvexSet, Space
from saddleplay.linalg import orthonormalizer

Basis = Callable[[Any], Array]


@frozen(eq=False)
class LinearFunction(Function):
    """X ↦ features(X) @ coefficients."""

    features: Basis
    coefficients: Array

    def predict(self, X: Any) -> Array:
        return self.features(X) @ self.coefficients

    @classmethod
    def merge(cls, functions: Sequence[Self], weights: Array) -> Function:
        features = functions[0].features
        if any(function.features is not features for function in functions):
            return Function.merge(functions, weights)
        return cls(features, weights @ np.array([function.coefficients for function in functions]))


@frozen(eq=False, init=False)
class Span(Oracle):
    """{basis @ β : β in `coefficients`}, for a basis of shape (n, k).

    `coefficients` is any oracle of size k, by default all of ℝᵏ. `features` maps new rows to
    their rows of the basis; by default they are such rows already.

    >>> from oracles import Quadratic
    >>> constants = Span(np.ones((2, 1)))
    >>> constants.minimize(Quadratic.around(np.array([1.0, 3.0]))).values
    array([2., 2.])
    """

    basis: Array = field(repr=False)
    coefficients: Oracle
    features: Basis = field(repr=False)
    _rotation: Array | None = field(repr=False)

    def __init__(
        self, basis: Any, coefficients: Oracle | None = None, features: Basis = np.asarray
    ) -> None:
        basis, rotation = np.asarray(basis, dtype=float), None
        if basis.ndim != 2 or not np.isfinite(basis).all():
            raise ValueError("A Span's basis must be a matrix of finite numbers.")
        if coefficients is None:
            # Raw features, such as a year and its square, would not survive the normal equations.
            rotation = orthonormalizer(basis)
            basis, coefficients = basis @ rotation, Space(rotation.shape[1])
        if coefficients.size != basis.shape[1]:
            raise PairingError(
                f"The Span has {basis.shape[1]} features, but its coefficients, a"
                f" {type(coefficients).__name__}, have size {coefficients.size}."
            )
        self.__attrs_init__(basis, coefficients, features, rotation)

    @staticmethod
    def within(
        basis: Array,
        coefficients: Oracle,
        features: Basis,
        bound: float | None,
        weights: Array | None = None,
    ) -> Span:
        """The members whose values on the rows of positive weight are within any `bound`."""
        if bound is not None:
            rows = np.unique(basis if weights is None else basis[weights > 0], axis=0)
            coefficients = ConvexSet(coefficients.size, _Within(rows, bound, coefficients))
        return Span(basis, coefficients, features)

    @property
    def size(self) -> int:
        return len(self.basis)

    @property
    def exact(self) -> bool:
        return self.coefficients.exact

    @property
    def unconstrained(self) -> bool:
        """Whether this is a whole linear subspace."""
        return isinstance(self.coefficients, Space)

    def action(self, coefficients: Array) -> Fitted:
        """The member with these coefficients on `basis`."""
        raw = coefficients if self._rotation is None else self._rotation @ coefficients
        return Fitted(self.basis @ coefficients, LinearFunction(self.features, raw))

    def center(self) -> Action:
        """Exactly zero if the coefficients may be, since a greedy opponent magnifies rounding."""
        own = np.asarray(self.coefficients.center())
        return super().center() if own.any() else self.action(own)

    def describe(self) -> tuple[Any, list[Any]]:
        coefficients, constraints = self.coefficients.describe()
        return self.basis @ coefficients, constraints

    def minimize(
        self,
        objective: Objective,
        previous: Action | None = None,
        rng: np.random.Generator | None = None,
    ) -> Fitted:
        reduced = objective.pull_back(self.basis)
        if self.unconstrained and isinstance(objective, Linear) and isinstance(reduced, Linear):
            # A slope orthogonal to the span, up to rounding, is flat on it and not unbounded.
            rounding = 1e-9 * np.linalg.norm(objective.linear) * np.linalg.norm(self.basis, axis=0)
            if np.all(np.abs(reduced.linear) <= rounding):
                return self.action(np.zeros(self.coefficients.size))
        try:
            best = self.coefficients.minimize(reduced, rng=rng)
        except UnboundedError as error:
            raise UnboundedError(
                f"A {type(objective).__name__} objective has no minimum over an unbounded Span."
                " Bound the functions or their coefficients, or add a ridge penalty."
            ) from error
        return self.action(np.asarray(best))


@frozen(eq=False)
class _Within:
    """Keeps basis @ β inside ±bound, and β inside its own set. A class, so that it pickles."""

    basis: Array
    bound: float
    coefficients: Oracle

    def __call__(self, beta: Any) -> list[Any]:
        member, constraints = self.coefficients.describe()
        values = self.basis @ beta
        return [*constraints, member == beta, values <= self.bound, values >= -self.bound]
