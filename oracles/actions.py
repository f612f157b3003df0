"""What a player plays: a vector, or a vector that remembers where it came from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from attrs import field, frozen

from saddleplay.arrays import Array as Array


def as_point(values: Any) -> Array:
    """Any sequence of numbers, as an array of floats."""
    return np.asarray(values, dtype=float)


class Function(ABC):
    """A fitted function, which has a value on rows outside its sample too."""

    __slots__ = ()

    @abstractmethod
    def predict(self, X: Any) -> Array:
        """Map rows of shape (n, columns) to values of shape (n,)."""

    @classmethod
    def merge(cls, functions: Sequence[Self], weights: Array) -> Function:
        """Return Σ weightₖ·functionₖ. A class whose sums have a compact form overrides this."""
        return Mixture(tuple(functions), weights)


@frozen(eq=False)
class Mixture(Function):
    """The weighted sum Σ weightₖ·functionₖ. With no terms it is the zero function."""

    functions: tuple[Function, ...] = ()
    weights: Array = field(factory=lambda: np.zeros(0))

    @staticmethod
    def of(functions: Sequence[Function], weights: Sequence[float] | Array) -> Mixture:
        """Flatten nested mixtures, so that a function shared between them is held once."""
        terms: dict[int, Function] = {}
        totals: dict[int, float] = {}
        for function, weight in zip(functions, weights, strict=True):
            if isinstance(function, Mixture):
                parts = list(zip(function.functions, weight * function.weights, strict=True))
            else:
                parts = [(function, weight)]
            for part, share in parts:
                if share:
                    terms[id(part)] = part
                    totals[id(part)] = totals.get(id(part), 0.0) + share
        return Mixture(tuple(terms.values()), np.fromiter(totals.values(), float))

    def predict(self, X: Any) -> Array:
        total = np.zeros(len(X))
        for function, weight in zip(self.functions, self.weights, strict=True):
            total += weight * function.predict(X)
        return total


def combine(functions: Sequence[Function], weights: Array) -> Function:
    """Return Σ weightₖ·functionₖ in the most compact form that the functions offer."""
    mixture = Mixture.of(functions, weights)
    if len({type(function) for function in mixture.functions}) != 1:
        return mixture
    return mixture.functions[0].merge(mixture.functions, mixture.weights)


@frozen(eq=False)
class Annotated:
    """An action that carries more than its coordinates, which `np.asarray` extracts."""

    values: Array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype=dtype, copy=copy)


@frozen(eq=False)
class Fitted(Annotated):
    """A function together with its `values`, of shape (n,), on the oracle's sample.

    >>> from oracles import Features, Quadratic
    >>> line = Features().on(np.array([[0.0], [1.0]]))
    >>> action = line.minimize(Quadratic.around(np.array([1.0, 3.0])))
    >>> action.predict(np.array([[2.0]])).round(6)
    array([5.])
    """

    function: Function

    def predict(self, X: Any) -> Array:
        """Evaluate the function on new rows."""
        return self.function.predict(X)


Action: TypeAlias = Array | Annotated
