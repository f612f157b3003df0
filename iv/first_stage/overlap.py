"""Where the instruments do not vary, so that the data say nothing of an effect."""

from collections.abc import Iterator
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from iv.model.equation import Equation
from oracles import Array, Forest, Quadratic
from oracles.trees.regions import regions
from saddleplay.linalg import standardized

_LEAST_SHARE = 0.1  # of the rows
_LEAST_ROWS = 20  # with fewer, the instruments could be alike by chance
_STILL = 0.02  # of the instruments' variance on the other rows


class OverlapWarning(UserWarning):
    """The instruments vary on only some of the rows, so effects on the others are assumed."""


class StillRows(NamedTuple):
    """Some rules, of which a row meets any, and those rows' share of the weight."""

    rules: list[str]
    share: float


def unmoved_rows(equation: Equation, instruments: Array) -> str | None:
    """A sentence that names any large set of rows where these partialled instruments hardly vary.
    It is some leaves of a small tree on the controls, or some levels of a factor."""
    squares = np.mean(standardized(instruments, equation.weights) ** 2, axis=1)
    found = StillRows([], _LEAST_SHARE / 2)
    for other in [*_in_leaves(equation, squares), *_in_levels(equation, squares)]:
        # Of two descriptions of nearly the same rows, the earlier is the simpler.
        found = other if other.share > found.share + _LEAST_SHARE / 2 else found
    if not found.rules:
        return None
    return (
        f"The instruments do not vary {', or '.join(found.rules)}, which is {found.share:.0%} of"
        " the rows. The fit is about the other rows, and only extends their effects to these."
    )


def _still(codes: Array, weights: Array, squares: Array) -> Array:
    """The mask of the groups where the squares, whose mean is one, are far below the others'."""
    mass, variance = np.bincount(codes, weights), np.bincount(codes, weights * squares)
    return np.asarray((variance * (1 - mass) < _STILL * (1 - variance) * mass) & (mass < 0.99))


def _in_leaves(equation: Equation, squares: Array) -> Iterator[StillRows]:
    weights, names = equation.weights, list(compress(equation.encoder.names, ~equation.endogenous))
    target = Quadratic.around(np.sqrt(squares).clip(max=0.5), weights)
    for depth in (1, 2) if names else ():
        tree = Forest(max_depth=depth, min_leaf=max(len(weights) * _LEAST_SHARE / 2, _LEAST_ROWS))
        sizes: Any = tree.on(equation.controls, weights).minimize(target)
        rules, share = list[str](), 0.0
        for region in regions(sizes.function, names):
            inside = np.isclose(sizes.values, region.value, rtol=1e-12, atol=0)
            if _still(1 - inside, weights, squares)[0]:
                limits = [
                    v._replace(missing=False).describe(k) for k, v in region.intervals.items()
                ]
                rules, share = [*rules, f"where {' and '.join(limits)}"], share + weights @ inside
        yield StillRows(rules, share)


def _in_levels(equation: Equation, squares: Array) -> Iterator[StillRows]:
    """Among the values of the controls that have few, and then for each absorbed factor."""
    weights, schema = equation.weights, equation.encoder.schema
    rules, covered = [], np.zeros(len(weights), bool)
    names = compress(equation.encoder.names, ~equation.endogenous)
    for name, column in zip(names, equation.controls.T, strict=True):
        values, codes = np.unique(column, return_inverse=True)
        if len(values) > len(column) / _LEAST_ROWS:
            continue
        still = _constant(equation, codes, _LEAST_ROWS) & _still(codes, weights, squares)
        if (still[codes] & ~covered).any():
            rules.append(f"where {name} is {' or '.join(f'{each:g}' for each in values[still])}")
            covered |= still[codes]
    yield StillRows(rules, float(weights @ covered))
    for key, codes in zip(schema.absorbed, equation.fixed_effects.levels.T, strict=False):
        still = _constant(equation, codes, 2)
        rule = f"within {still.sum():,} of the levels of {schema.name(key)}"
        yield StillRows([rule], float(weights @ still[codes]))


def _constant(equation: Equation, codes: Array, fewest: int) -> Array:
    """The mask of the levels, of so many rows, in which the instruments have one value. It is empty
    if that holds in all, since the instruments then work between the levels."""
    instruments = equation.instruments[:, equation.excluded]
    last = np.zeros((codes.max() + 1, instruments.shape[1]))
    last[codes] = instruments
    varies = np.bincount(codes, (instruments != last[codes]).any(axis=1)) > 0
    return np.asarray(~varies & varies.any() & (np.bincount(codes) >= fewest))
