"""A Halpern player's update, in one compiled pass."""

import numpy as np

from oracles import Array
from saddleplay.compiled import compiled


@compiled(fastmath={"reassoc"}, error_model="numpy")
def step(
    pull: Array, first: Array, wanted: Array, strengths: Array, stretch: float, share: float
) -> tuple[Array, float]:
    """The pull that goes `stretch` of the way to the `wanted` one, and then keeps that `share` of
    its distance from the `first`. Also the length of the plain step, in the strengths' units."""
    found, squares = np.empty(len(pull)), 0.0
    for k in range(len(pull)):
        change = wanted[k] - pull[k]
        found[k] = first[k] + share * (pull[k] + stretch * change - first[k])
        squares += change * change / strengths[k]
    return found, squares**0.5
