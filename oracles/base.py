"""The two contracts of this package: oracles, and the function classes that make them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any

import numpy as np
from attrs import frozen

from oracles.actions import Action, Array
from oracles.errors import PairingError, UnboundedError
from oracles.objectives import Linear, Objective, Quadratic


class Oracle(ABC):
    """Minimises objectives over one set of actions, each a vector of shape (size,).

    >>> class Signs(Oracle):
    ...     size, exact = 2, True
    ...     def minimize(self, objective, previous=None, rng=None):
    ...         return np.where(objective.linear > 0, -1.0, 1.0)
    >>> Signs().minimize(Linear(np.array([3.0, -1.0])))
    array([-1.,  1.])
    """

    __slots__ = ()

    @property
    @abstractmethod
    def size(self) -> int:
        """The length of an action."""

    @property
    @abstractmethod
    def exact(self) -> bool:
        """Whether `minimize` returns a true minimiser. Only then is a gap a certificate."""

    @abstractmethod
    def minimize(
        self,
        objective: Objective,
        previous: Action | None = None,
        rng: np.random.Generator | None = None,
    ) -> Action:
        """Return a minimiser. `previous` is the last action, for oracles that start warm."""

    def center(self) -> Action:
        """The action nearest the origin, which a player plays before it has seen anything."""
        return self.minimize(Quadratic(1.0, np.zeros(self.size)), rng=np.random.default_rng(0))

    def contains(self, point: Array) -> bool:
        """Whether the point lies in an exact oracle's set, up to rounding."""
        edge = np.asarray(self.minimize(Quadratic.around(point)))
        outward = point - edge
        if np.abs(outward).max() <= 1e-6 * np.abs(point).max():
            return True
        # An interior-point projection has half the digits of a linear solve, so that one decides.
        outward /= np.linalg.norm(outward)
        with suppress(PairingError):
            edge = np.asarray(self.minimize(Linear(-outward)))
        size = max(np.abs(point).max(), np.abs(edge).max()) or 1e-3
        return bool(outward @ (point - edge) <= 1e-4 * size)

    def bounding_box(self) -> tuple[Array, Array]:
        """A lower and an upper limit for each coordinate, which may be infinite.

        By default, from 2·size linear minimisations. The first that is unbounded ends them.
        """
        limits = np.outer([-np.inf, np.inf], np.ones(self.size))
        with suppress(UnboundedError):
            for coordinate in range(self.size):
                axis = np.eye(1, self.size, coordinate)[0]
                for limit, sign in zip(limits, (1.0, -1.0), strict=True):
                    limit[coordinate] = np.asarray(self.minimize(Linear(sign * axis)))[coordinate]
        return limits[0], limits[1]

    def enclosing_ball(self) -> tuple[Array, float]:
        """The centre and radius of a Euclidean ball that holds the set. The radius may be inf."""
        lower, upper = self.bounding_box()
        radius = float(np.linalg.norm(upper - lower)) / 2
        return (lower + upper) / 2 if np.isfinite(radius) else np.asarray(self.center()), radius

    def diameter(self) -> float:
        """An upper bound on the Euclidean distance between two actions; infinite if none."""
        return 2 * self.enclosing_ball()[1]

    def describe(self) -> tuple[Any, list[Any]]:
        """A fresh cvxpy expression of shape (size,), and constraints that keep it in the set."""
        raise PairingError(f"{type(self).__name__} is not a set that cvxpy can describe.")

    def separable(self, objective: Objective) -> Linear | Quadratic:
        """Pass a linear or diagonal quadratic objective of the right size, and refuse others."""
        if not isinstance(objective, Linear | Quadratic):
            raise PairingError(
                f"{type(self).__name__} minimises Linear and Quadratic objectives, but got"
                f" {type(objective).__name__}. Use a gradient player, or an exact oracle."
            )
        if len(objective.linear) != self.size:
            raise PairingError(
                f"{type(self).__name__} has {self.size} coordinates, but the objective has"
                f" {len(objective.linear)}."
            )
        return objective


@frozen(eq=False)
class Wrapper(Oracle):
    """A greedy oracle that is built on another."""

    inner: Any

    @property
    def size(self) -> int:
        return self.inner.size

    @property
    def exact(self) -> bool:
        return False


class FunctionClass(ABC):
    """A class of functions, which becomes an oracle once it meets a sample.

    Over a sample, minimising a quadratic objective is weighted regression, and minimising a
    linear one over bounded functions is weighted classification.
    """

    __slots__ = ()

    @property
    def has_units(self) -> bool:
        """Whether the class limits its functions' values, so that a target must not be rescaled."""
        return False

    @property
    def rescales(self) -> bool:
        """Whether the class has a free constant, and can restate its limits for a scaled target."""
        return True

    @property
    def is_bounded(self) -> bool:
        """Whether a linear objective has a minimum over the class, with no `bound`."""
        return False

    @property
    def screens_columns(self) -> bool:
        """Whether the class copes with more columns than rows."""
        return False

    @property
    def is_continuous(self) -> bool:
        """Whether its functions are sure to have no jumps."""
        return False

    @property
    def is_linear(self) -> bool:
        """Whether its functions are the affine ones, with no limit or penalty."""
        return False

    @property
    def is_universal(self) -> bool:
        """Whether the class stands for any function at all, so that an estimator may add terms."""
        return False

    @property
    def ignores_column_order(self) -> bool:
        """Whether nothing in the class refers to a column by its position."""
        return self.is_universal

    @property
    def reads_tensors(self) -> bool:
        """Whether its last columns are a flattened image, of which none may be left out."""
        return False

    def shaped(self, shape: tuple[int, ...]) -> FunctionClass:
        """The class for rows whose last columns are a flattened array of this shape."""
        return self

    def as_critic(self) -> FunctionClass:
        """The class that tests moments in this one's place. It must hold −f along with f."""
        return self

    @abstractmethod
    def on(self, X: Array, weights: Array | None = None, bound: float | None = None) -> Oracle:
        """The oracle over this class's values on the rows of X, of shape (n, columns).

        Rows whose entry in `weights`, of shape (n,), is zero do not shape the class.
        `bound`, if given, limits the absolute value of the functions on the sample.
        """
