"""Where the instruments do not vary, so that the data say nothing of an effect."""

from itertools import compress
from typing import Any

import numpy as np

from iv.model.equation import Equation
from oracles import Array, Forest, Quadratic
from oracles.trees.regions import regions
from saddleplay.linalg import standardized

_LEAST_SHARE = 0.1  # of the rows
_STILL = 0.02  # of the instruments' variance on the other rows


class OverlapWarning(UserWarning):
    """The instruments vary on only some of the rows, so effects on the others are assumed."""


def unmoved_rows(equation: Equation, instruments: Array) -> str | None:
    """A sentence that names any large region of the controls where these partialled instruments
    hardly vary. A small tree finds it, in the size of the instruments."""
    squares = np.mean(standardized(instruments, equation.weights) ** 2, axis=1)
    shallow, deep = (_still_regions(equation, squares, depth) for depth in (1, 2))
    rules, share = deep if deep[1] > shallow[1] + _LEAST_SHARE / 4 else shallow
    if share < _LEAST_SHARE:
        return None
    return (
        f"The instruments do not vary where {', or where '.join(rules)}, which is {share:.0%} of"
        " the rows. The fit is about the other rows, and only extends their effects to these."
    )


def _still_regions(equation: Equation, squares: Array, depth: int) -> tuple[list[str], float]:
    """The rules of a tree's leaves where the squares are small, and their share of the rows."""
    weights = equation.weights
    tree = Forest(max_depth=depth, min_leaf=max(len(weights) * _LEAST_SHARE / 2, 20))
    target = Quadratic.around(np.sqrt(squares).clip(max=0.5), weights)
    sizes: Any = tree.on(equation.controls, weights).minimize(target)
    names = list(compress(equation.encoder.names, ~equation.endogenous))
    rules, share = [], 0.0
    for region in regions(sizes.function, names):
        inside = np.isclose(sizes.values, region.value, rtol=1e-12, atol=0)
        own, variance = weights @ inside, weights @ (inside * squares)
        if variance * (1 - own) < _STILL * (1 - variance) * own:
            limits = region.intervals.items()
            rules.append(" and ".join(v._replace(missing=False).describe(k) for k, v in limits))
            share += own
    return rules, share
