"""A residual of any form on its data, with its derivatives in the unknowns."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from iv.model.derivatives import DERIVATIVES
from iv.model.residual import Residual, Term
from iv.model.smoothing import Smoothing


class Place(NamedTuple):
    """The unknown of this name, at its argument number `slot`."""

    name: str
    slot: int


class Node(NamedTuple):
    """function(*operands). Each is a `Node`, a `Place`, a number or a column."""

    function: np.ufunc
    operands: Sequence[Any]


Slopes = dict[Place, Any]


def tree_of(
    residual: Residual, product: Callable[[Sequence[Any]], Any], place: Callable[[Term], Place]
) -> Any:
    """`product` reads a term's factors, and `place` finds its unknown."""
    trees = []
    for term in residual.terms:
        own: Any = None if term.unknown is None else place(term)
        if term.operation is not None:
            operands = [tree_of(each, product, place) for each in term.operation.operands]
            own = Node(term.operation.function, operands)
        if term.factors:
            factor = product(term.factors)
            own = factor if own is None else Node(np.multiply, [factor, own])
        trees.append(own)
    # Pairs keep the tree shallow, however many terms a sum has.
    while len(trees) > 1:
        pairs = (trees[k : k + 2] for k in range(0, len(trees), 2))
        trees = [reduce(lambda a, b: Node(np.add, [a, b]), pair) for pair in pairs]
    return trees[0]


def with_columns(tree: Any, change: Callable[[Any], Any]) -> Any:
    """The same tree with each column changed."""
    if isinstance(tree, Node):
        return Node(tree.function, [with_columns(each, change) for each in tree.operands])
    return change(tree) if isinstance(tree, np.ndarray) else tree


def functions_in(tree: Any) -> Iterator[np.ufunc]:
    """Every function that it applies."""
    if isinstance(tree, Node):
        yield tree.function
        for each in tree.operands:
            yield from functions_in(each)


def evaluate(
    tree: Any, values: Mapping[Place, Any], smoothing: Smoothing | None = None
) -> tuple[Any, Slopes]:
    """Its value on each row, and its derivative in each place, by the chain rule. Either may be one
    number, and may not be finite. With no `smoothing`, a comparison is exact and has no slope."""
    with np.errstate(all="ignore"):
        return _evaluate(tree, values, smoothing)


def _evaluate(
    tree: Any, values: Mapping[Place, Any], smoothing: Smoothing | None
) -> tuple[Any, Slopes]:
    if isinstance(tree, Place):
        return values[tree], {tree: 1.0}
    if not isinstance(tree, Node):
        return tree if isinstance(tree, np.ndarray) else np.float64(tree), {}
    operands, inner = zip(*(_evaluate(o, values, smoothing) for o in tree.operands), strict=True)
    if tree.function is not np.less_equal:
        value = tree.function(*operands)
        rules = zip(DERIVATIVES[tree.function], inner, strict=True)
        outer = [rule(value, *operands) if slopes else 0.0 for rule, slopes in rules]
    elif smoothing is None:
        value, outer = np.heaviside(operands[1] - operands[0], 1.0), [0.0, 0.0]
    else:
        difference = np.broadcast_to(operands[1] - operands[0], len(smoothing.weights))
        known = next((own for own, slopes in zip(operands, inner, strict=True) if not slopes), None)
        value, slope = smoothing.step(id(tree), difference, known)
        outer = [-slope, slope]
    total: Slopes = {}
    for factor, slopes in zip(outer, inner, strict=True):
        for place, slope in slopes.items():
            total[place] = total[place] + factor * slope if place in total else factor * slope
    return value, total


def degree_in(tree: Any, name: str) -> int:
    """Zero if it does not read this unknown, one if it is linear in it, and otherwise more."""
    if not isinstance(tree, Node):
        return int(isinstance(tree, Place) and tree.name == name)
    degrees = [degree_in(each, name) for each in tree.operands]
    if tree.function is np.multiply:
        return sum(degrees)
    if tree.function is np.add or (tree.function is np.divide and not degrees[1]):
        return max(degrees)
    return 2 * any(degrees)
