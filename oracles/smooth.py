"""An objective given by two Python functions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from attrs import frozen

from oracles.actions import Array
from oracles.objectives import Objective


@frozen(eq=False)
class Smooth(Objective):
    """A convex `function` of a vector, and its gradient or a subgradient, `derivative`.

    No oracle minimises it exactly, so it suits gradient players and Fenchel games.

    >>> Smooth(lambda x: np.exp(x).sum(), np.exp).tangent(np.zeros(1))
    Linear(linear=array([1.]), constant=1.0)
    """

    function: Callable[[Array], Any]
    derivative: Callable[[Array], Any]

    def value(self, x: Array) -> float:
        return float(self.function(x))

    def gradient(self, x: Array) -> Array:
        slope = np.asarray(self.derivative(x), dtype=float)
        if slope.shape != x.shape:
            raise ValueError(
                f"The gradient has shape {slope.shape}, but its argument has {x.shape}."
            )
        return slope
