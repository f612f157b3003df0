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


def comparisons_in(tree: Any) -> Iterator[Node]:
    """At any depth, the inner ones first."""
    if isinstance(tree, Node):
        for each in tree.operands:
            yield from comparisons_in(each)
        if tree.function is np.less_equal:
            yield tree


def linear_in_comparisons(tree: Any) -> Any:
    """The same residual, with any f(c) of a comparison c written as c·f(1) + (1 − c)·f(0). A smooth
    step keeps the mean of c, but not that of any curve in it."""
    for found in list(comparisons_in(tree)):
        shared = _replaced(tree, found, found)
        if degree_in(shared, found) > 1:
            holds, fails = (linear_in_comparisons(_replaced(tree, found, c)) for c in (1.0, 0.0))
            other = Node(np.add, [1.0, Node(np.multiply, [-1.0, found])])
            return Node(
                np.add, [Node(np.multiply, [found, holds]), Node(np.multiply, [other, fails])]
            )
    return tree


def _replaced(tree: Any, old: Node, new: Any) -> Any:
    if not isinstance(tree, Node):
        return tree
    if _are_equal(tree, old):
        return new
    return Node(tree.function, [_replaced(each, old, new) for each in tree.operands])


def _are_equal(first: Any, second: Any) -> bool:
    if type(first) is not type(second):
        return False
    if isinstance(first, Node):
        pairs = first.operands, second.operands
        return first.function is second.function and all(map(_are_equal, *pairs))
    return first == second if isinstance(first, Place) else np.array_equal(first, second)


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
    elif smoothing is None or not any(inner):
        value, outer = np.heaviside(operands[1] - operands[0], 1.0), [0.0, 0.0]
    else:
        difference = np.broadcast_to(operands[1] - operands[0], len(smoothing.weights))

        def known() -> Any:
            levels = {at: np.mean(own) for at, own in values.items()}
            return np.subtract(*(_evaluate(each, levels, None)[0] for each in tree.operands))

        value, slope = smoothing.step(id(tree), difference, known)
        outer = [-slope, slope]
    total: Slopes = {}
    for factor, slopes in zip(outer, inner, strict=True):
        for place, slope in slopes.items():
            total[place] = total[place] + factor * slope if place in total else factor * slope
    return value, total


def degree_in(tree: Any, part: str | Node) -> int:
    """Zero if it does not read the unknown of this name, or this node, one if it is linear in it,
    and otherwise more."""
    if tree is part or (isinstance(tree, Place) and isinstance(part, str) and tree.name == part):
        return 1
    if not isinstance(tree, Node):
        return 0
    degrees = [degree_in(each, part) for each in tree.operands]
    if tree.function is np.multiply:
        return sum(degrees)
    if tree.function is np.add or (tree.function is np.divide and not degrees[1]):
        return max(degrees)
    return 2 * any(degrees)
