"""The strategies of one player in a game tree."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from attrs import field, frozen

from oracles.actions import Array, as_point
from oracles.entropy import Entropy, softmin
from oracles.errors import PairingError
from oracles.objectives import Linear, Objective, Quadratic
from oracles.sets.vectors import VectorSet


@cache
def _passes() -> Any:
    from oracles.sets import tree_passes  # which loads numba

    return tree_passes


class Equations(NamedTuple):
    """The entries of a sparse matrix E, and the right side of E·x = totals."""

    rows: Array
    columns: Array
    signs: Array
    totals: Array


@frozen(eq=False, init=False)
class Treeplex(VectorSet):
    """The sequence form: x ≥ 0, where the actions of each decision sum to their parent.

    Decision j has `sizes[j]` actions, whose coordinates follow those of the decisions before it.
    It comes after the action with coordinate `parents[j]`, or after none if that is −1, and then
    its actions sum to one. A point of the set is a *plan*. A *policy* has the same shape, and gives
    each decision's own probabilities. Best responses and projections are exact.

    >>> tree = Treeplex(sizes=[2, 2], parents=[-1, 0])
    >>> tree.plan(np.array([0.5, 0.5, 0.2, 0.8]))
    array([0.5, 0.5, 0.1, 0.4])
    >>> tree.minimize(Linear(np.array([1.0, 0.0, 0.0, -2.0])))
    array([1., 0., 0., 1.])
    """

    sizes: Any = field(repr=False)
    parents: Any = field(repr=False)
    starts: Any = field(repr=False)
    """The first coordinate of each decision, and then the size."""

    def __init__(self, sizes: Sequence[int] | Array, parents: Sequence[int] | Array) -> None:
        counts, after = np.array(sizes), np.array(parents)
        if counts.ndim != 1 or not counts.size or counts.dtype.kind not in "iu" or counts.min() < 1:
            raise ValueError("sizes must list a whole number of at least 1 for each decision.")
        starts = np.append(0, counts.cumsum(dtype=np.int64))
        fits = after.shape == counts.shape and after.dtype.kind in "iu"
        if not (fits and np.all((after >= -1) & (after < starts[:-1]))):
            raise ValueError(
                "parents must give each decision the coordinate of an earlier one's action, or −1."
            )
        self.__attrs_init__(
            int(starts[-1]), np.diff(starts), after.astype(np.int32), starts.astype(np.uint32)
        )

    def _checked(self, values: Array) -> Array:
        # Compiled code would read past the end of a short array.
        if len(values) != self.dimension:
            raise PairingError(
                f"{type(self).__name__} has {self.size} coordinates, but got {len(values)}."
            )
        return values

    def normalized(self, scores: Array) -> Array:
        """The policy in proportion to scores ≥ 0, such as a plan. It is uniform where they are all
        zero."""
        return _passes().normalized(self._checked(scores), self.starts)

    def plan(self, policy: Array) -> Array:
        """The probability that the policy takes all of its own actions on the way to each."""
        return _passes().plan(self._checked(policy), self.starts, self.parents)

    def counterfactual(self, losses: Array, policy: Array) -> Array:
        """The loss of taking each action, and then following the policy."""
        return _passes().counterfactual(
            self._checked(losses), self._checked(policy), self.starts, self.parents
        )

    @cached_property
    def policies(self) -> Simplices:
        """The set of the policies."""
        return Simplices(self.sizes)

    @cached_property
    def equations(self) -> Equations:
        """The set is {x ≥ 0, E·x = totals}."""
        later = np.flatnonzero(self.parents >= 0)
        rows = np.concatenate([np.arange(len(self.sizes)).repeat(self.sizes), later])
        columns = np.concatenate([np.arange(self.size), self.parents[later]])
        signs = np.repeat([1.0, -1.0], [self.size, len(later)])
        return Equations(rows, columns, signs, as_point(self.parents < 0))

    def constrain(self, x: Any) -> list[Any]:
        from scipy.sparse import csr_array

        rows, columns, signs, totals = self.equations
        return [x >= 0, csr_array((signs, (rows, columns))) @ x == totals]

    def bounding_box(self) -> tuple[Array, Array]:
        return np.zeros(self.size), np.ones(self.size)

    def diameter(self) -> float:
        # Entries lie in [0, 1], so ‖x − x′‖² is at most the sum of both plans' entries.
        return float(2 * self.minimize(Linear(-np.ones(self.size))).sum()) ** 0.5

    def closed_form(self, objective: Objective) -> Array | None:
        tree = self.starts, self.parents
        if isinstance(objective, Linear):
            return self.plan(_passes().best_policy(self._checked(objective.linear), *tree))
        if isinstance(objective, Quadratic) and np.all(objective.curvature > 0):
            linear = self._checked(objective.linear)
            # Rounding would lose a curvature that is any smaller beside the slopes.
            curvature = np.maximum(
                objective.curvature, np.full(self.size, 1e-13 * np.abs(linear).max())
            )
            return self.plan(_passes().nearest_policy(curvature, linear, *tree))
        return None


@frozen(eq=False, init=False)
class Simplices(Treeplex):
    """A product of simplices of these `sizes`, end to end. It does a `Product`'s work in one pass.

    >>> Simplices([2, 3]).minimize(Linear(np.array([1.0, 0.0, 3.0, 2.0, 4.0])))
    array([0., 1., 0., 1., 0.])
    """

    def __init__(self, sizes: Sequence[int] | Array) -> None:
        Treeplex.__init__(self, sizes, np.full(len(sizes), -1))

    def center(self) -> Array:
        return self.normalized(np.zeros(self.size))

    def regrets(self, losses: Array, x: Array) -> Array:
        """Each simplex's expected loss at x, less that of each of its vertices."""
        return _passes().regrets(self._checked(losses), self._checked(x), self.starts)

    def closed_form(self, objective: Objective) -> Array | None:
        if type(objective) is Entropy:
            losses = np.zeros(self.size) + objective.linear
            least = np.minimum.reduceat(losses, self.starts[:-1]).repeat(self.sizes)
            return self.normalized(softmin(losses - least, objective.temperature))
        if isinstance(objective, Quadratic):
            curvature: Any = objective.curvature
            curvature = curvature if np.ndim(curvature) else np.full(self.size, float(curvature))
            if not curvature[curvature.argmin()] > 0:
                return None
            parts = self._checked(curvature), self._checked(objective.linear)
            return _passes().nearest_in_simplices(*parts, self.starts)
        return Treeplex.closed_form(self, objective)
