"""A model that any multiple of a solution satisfies has no one answer."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from iv.model.data import is_number
from iv.model.declaration import Condition
from iv.model.nonlinear import Place, evaluate, tree_of

_ROWS, _FEWEST_FINITE = 100, 5
_PAIRED = 20  # parameters, which keeps the pairs few


def require_normalization(conditions: Sequence[Condition]) -> None:
    """Refuse conditions that are homogeneous in one unknown, in all the functions, or in
    everything.

    They are tried on random numbers in place of the data, so only their form counts.
    """
    if any(each.functional for each in conditions):
        return
    rng = np.random.default_rng(0)
    columns: dict[int, Any] = {}

    def draw() -> Any:
        """Half are shares, which any function takes, and half of any size, to pass any kink."""
        return np.append(rng.uniform(0.1, 0.9, _ROWS), rng.lognormal(0, 5, _ROWS))

    def product(factors: Sequence[Any]) -> Any:
        total: Any = 1.0
        for factor in factors:
            if not is_number(factor):
                factor = columns.setdefault(id(factor), draw())
            total = total * factor
        return total

    def place(term: Any) -> Place:
        return Place(term.unknown.name, id(term.argument))

    calls = [term for each in conditions for term in each.residual.calls]
    values = {place(t): draw()[0] if t.unknown.is_parameter else draw() for t in calls}
    trees = [tree_of(each.residual, product, place) for each in conditions]
    before, slopes = zip(*(evaluate(tree, values) for tree in trees), strict=True)
    moving = {at.name for own in slopes for at, slope in own.items() if np.any(slope)}
    names = list(dict.fromkeys(term.unknown.name for term in calls))
    functions = list(dict.fromkeys(t.unknown.name for t in calls if not t.unknown.is_parameter))
    groups = filter(None, [*([name] for name in names), functions, names])
    # Two parameters may share a scale as logs, as in exp(c)·y − exp(d + b·x).
    pairs = combinations([name for name in names if name not in functions][:_PAIRED], 2)
    for group, factor, shift in [*((g, 0.5, 0) for g in groups), *((g, 1, 0.05) for g in pairs)]:
        scaled = {
            at: own * factor + shift if at.name in group else own for at, own in values.items()
        }
        after = [evaluate(tree, scaled)[0] for tree in trees]
        if shift and all(map(partial(np.allclose, equal_nan=True, atol=0), before, after)):
            continue
        if moving.issuperset(group) and all(map(_are_proportional, before, after)):
            raise ValueError(
                f"Any {'shift' if shift else 'multiple'} of {' and '.join(group)} satisfies the"
                f" conditions as well as it"
                " does, so the model needs a normalisation. Add one, such as Condition(g(X) - 1)"
                " for a mean of one, or replace a parameter by a number."
            )


def _are_proportional(before: Any, after: Any) -> bool:
    """A residual with a comparison may be the same on every row, which shows nothing."""
    before, after = np.broadcast_arrays(before, after)
    finite = np.isfinite(before) & np.isfinite(after)
    before, after = before[finite], after[finite]
    if len(np.unique(before)) < _FEWEST_FINITE:
        return False
    largest = np.abs(before).argmax()
    ratio = after[largest] / before[largest]
    return bool(np.all(np.abs(after - before * ratio) <= 1e-9 * np.abs(after)))
