"""Mixtures of permutations."""

from typing import Any

import numpy as np
from attrs import frozen

from oracles.actions import Array
from oracles.objectives import Linear, Objective
from oracles.sets.vectors import VectorSet


@frozen(eq=False, init=False)
class Permutations(VectorSet):
    """The Birkhoff polytope: mixtures of the permutation matrices of n `items`, each flattened
    row by row to shape (n²,). A best response solves an assignment problem.

    >>> Permutations(2).minimize(Linear(np.array([1.0, 0.0, 0.0, 1.0])))
    array([0., 1., 1., 0.])
    """

    items: int

    def __init__(self, items: int) -> None:
        self.__attrs_init__(max(items, 0) ** 2, items)

    def constrain(self, x: Any) -> list[Any]:
        square = x.reshape((self.items, self.items), order="C")
        return [x >= 0, square.sum(axis=0) == 1, square.sum(axis=1) == 1]

    def center(self) -> Array:
        return np.full(self.size, 1 / self.items)

    def bounding_box(self) -> tuple[Array, Array]:
        return np.zeros(self.size), np.ones(self.size)

    def diameter(self) -> float:
        return (2 * self.items) ** 0.5

    def closed_form(self, objective: Objective) -> Array | None:
        from scipy.optimize import linear_sum_assignment

        if not isinstance(objective, Linear):
            return None
        costs = self.separable(objective).linear.reshape(self.items, self.items)
        return np.eye(self.items)[linear_sum_assignment(costs)[1]].ravel()
