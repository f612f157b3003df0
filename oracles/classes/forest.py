"""Trees and forests as a function class."""

import math
from numbers import Integral
from typing import Any, cast

from attrs import field, frozen
from attrs.validators import ge, optional

from oracles.actions import Array
from oracles.base import FunctionClass, Oracle
from oracles.trees.criteria import Criterion

MAX_LEAVES = 4096


def _whole(least: int, most: float = math.inf) -> Any:
    def check(_: object, attribute: Any, value: object) -> None:
        if not (isinstance(value, Integral) and least <= int(value) <= most):
            raise ValueError(
                f"{attribute.name} must be a whole number from {least} to {most}, but is {value!r}."
            )

    return check


@frozen(kw_only=True)
class Forest(FunctionClass):
    """The mean of `n_trees` greedy histogram trees.

    A single tree takes the best threshold of the best column at each split. In a forest of
    several, each column offers one random threshold and the best column wins, so the mean is
    smoother than any one tree. NaN goes to whichever side of a split suits it best.

    Parameters
    ----------
    max_depth, max_leaves
        Limits on a tree; None lifts one of them. At most 4,096 leaves.
    min_leaf
        A leaf holds at least the curvature of this many average rows.
    max_bins
        Each column is cut once, at quantiles, into at most this many bins (255 at most).
    criterion
        By default `SquaredError` for a quadratic objective and `LinearGain` for a linear one.
    n_jobs
        Threads, counted as scikit-learn does. The trees do not depend on it.

    >>> import numpy as np
    >>> from oracles import Quadratic
    >>> stump = Forest(max_depth=1).on(np.arange(4.0)[:, None])
    >>> stump.minimize(Quadratic.around(np.array([1.0, 1.0, 4.0, 6.0]))).values
    array([1., 1., 5., 5.])
    """

    n_trees: int = field(default=1, validator=_whole(1))
    max_depth: int | None = field(default=cast("int | None", 2), validator=optional(_whole(1)))
    max_leaves: int | None = field(default=None, validator=optional(_whole(2)))
    min_leaf: float = field(default=0, validator=ge(0))
    max_bins: int = field(default=255, validator=_whole(2, 255))
    criterion: Criterion | None = None
    n_jobs: int | None = None

    def __attrs_post_init__(self) -> None:
        if self.leaf_limit > MAX_LEAVES:
            raise ValueError(
                f"A tree may have at most {MAX_LEAVES} leaves. Set max_depth to 12 or less, or set"
                " max_leaves."
            )

    @property
    def leaf_limit(self) -> int:
        """The most leaves that one tree can have."""
        by_depth = 1 << min(self.max_depth or 30, 30)
        return int(min(by_depth, self.max_leaves or by_depth))

    @property
    def is_universal(self) -> bool:
        return True

    def on(self, X: Array, weights: Array | None = None, bound: float | None = None) -> Oracle:
        from oracles.trees.oracle import ForestOracle

        return ForestOracle.prepare(self, X, weights, bound)
