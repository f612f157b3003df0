"""Exact oracles over convex sets of vectors."""

from collections.abc import Callable
from typing import Any

import numpy as np
from attrs import field, frozen
from attrs.validators import ge

from oracles.actions import Action, Array
from oracles.base import Oracle
from oracles.entropy import Entropy, softmin
from oracles.errors import PairingError, UnboundedError
from oracles.objectives import DenseQuadratic, Linear, Objective, Quadratic
from oracles.sets.least_norm import nearest_in_hull
from oracles.sets.programs import Programs


@frozen(eq=False)
class VectorSet(Oracle):
    """A convex set that uses a closed form where it has one, and cvxpy for all the rest."""

    dimension: int = field(validator=ge(1))
    _programs: Programs = field(factory=Programs, init=False, repr=False)

    @property
    def size(self) -> int:
        return self.dimension

    @property
    def exact(self) -> bool:
        return True

    def constrain(self, x: Any) -> list[Any]:
        """The cvxpy constraints that keep x in the set."""
        return []

    def closed_form(self, objective: Objective) -> Array | None:
        """The minimiser, or None to leave this objective to cvxpy."""
        return None

    def describe(self) -> tuple[Any, list[Any]]:
        import cvxpy as cp

        x = cp.Variable(self.size)
        return x, self.constrain(x)

    def minimize(
        self,
        objective: Objective,
        previous: Action | None = None,
        rng: np.random.Generator | None = None,
    ) -> Array:
        x = self.closed_form(objective)
        if x is None:
            return self._programs.minimize(objective, self.describe, type(self).__name__)
        if len(x) != self.dimension:
            raise PairingError(
                f"{type(self).__name__} has {self.size} coordinates, but the objective has"
                f" {len(x)}."
            )
        return x


@frozen(eq=False)
class ConvexSet(VectorSet):
    """{x of shape (dimension,) : constraints(x)}, for any cvxpy constraints.

    >>> import cvxpy as cp
    >>> diamond = ConvexSet(2, lambda x: [cp.norm1(x) <= 1])
    >>> diamond.minimize(Quadratic.around(np.array([1.0, 1.0]))).round(6)
    array([0.5, 0.5])
    """

    constraints: Callable[[Any], list[Any]]

    def constrain(self, x: Any) -> list[Any]:
        return list(self.constraints(x))


@frozen(eq=False)
class Simplex(VectorSet):
    """The probability vectors {x ≥ 0, Σ xᵢ = 1} of shape (dimension,).

    >>> Simplex(3).minimize(Linear(np.array([2.0, 1.0, 3.0])))
    array([0., 1., 0.])
    """

    def constrain(self, x: Any) -> list[Any]:
        return [x >= 0, x.sum() == 1]

    def center(self) -> Array:
        return np.full(self.size, 1 / self.size)

    def bounding_box(self) -> tuple[Array, Array]:
        return np.zeros(self.size), np.ones(self.size)

    def enclosing_ball(self) -> tuple[Array, float]:
        return self.center(), (1 - 1 / self.size) ** 0.5

    def diameter(self) -> float:
        return 2**0.5

    def normalized(self, scores: Array) -> Array:
        """The point in proportion to scores ≥ 0, or the centre if they are all zero."""
        total = np.add.reduce(scores)
        return scores / total if total > 0 else self.center()

    def regrets(self, losses: Array, x: Array) -> Array:
        """The expected loss at x, less that of each vertex."""
        return losses.dot(x) - losses

    def closed_form(self, objective: Objective) -> Array | None:
        if type(objective) is Entropy:
            losses = objective.linear
            return (
                softmin(losses, objective.temperature)
                if isinstance(losses, np.ndarray)
                else self.center()
            )
        if isinstance(objective, Linear):
            vertex = np.zeros(len(objective.linear))
            vertex[objective.linear.argmin()] = 1.0
            return vertex
        if isinstance(objective, Quadratic) and np.all(objective.curvature > 0):
            # xᵢ = max(level − linearᵢ, 0) / curvatureᵢ. Each prefix of the sorted slopes gives an
            # upper bound on the level, and the true support attains it.
            slopes = objective.linear - objective.linear.min()
            give = np.ones(self.dimension) / objective.curvature
            order = slopes.argsort()
            level = ((1 + (slopes * give)[order].cumsum()) / give[order].cumsum()).min()
            x = np.maximum(level - slopes, 0) * give
            return x / x.sum()
        if isinstance(objective, DenseQuadratic) and (form := objective.least_squares()):
            return nearest_in_hull(form[0] - form[1][:, None])
        return None


def _floats(limit: Any) -> Array | float:
    return np.asarray(limit, dtype=float) if np.ndim(limit) else float(limit)


@frozen(eq=False)
class Box(VectorSet):
    """{lower ≤ x ≤ upper} of shape (dimension,). Each limit is a number or a vector.

    >>> Box(2, lower=0, upper=5).minimize(Quadratic.around(np.array([7.0, 1.0])))
    array([5., 1.])
    """

    lower: Array | float = field(default=-1.0, converter=_floats)
    upper: Array | float = field(default=1.0, converter=_floats)

    @upper.validator
    def _check_limits(self, _: object, upper: Array | float) -> None:
        if not {np.shape(self.lower), np.shape(upper)} <= {(), (self.dimension,)}:
            raise ValueError(f"A Box's limits must be numbers or have shape ({self.dimension},).")
        if not np.all(np.less_equal(self.lower, upper)):
            raise ValueError("The Box is empty: a lower limit is above its upper limit, or NaN.")

    def constrain(self, x: Any) -> list[Any]:
        constraints = []
        for sign, limit in ((-1, self.lower), (1, self.upper)):
            limits = np.broadcast_to(limit, self.size)
            if (finite := np.isfinite(limits)).any():
                constraints.append(sign * x[finite] <= sign * limits[finite])
        return constraints

    def closed_form(self, objective: Objective) -> Array | None:
        if isinstance(objective, DenseQuadratic):
            return self._least_squares(objective)
        if not isinstance(objective, Linear | Quadratic):
            return None
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            free = np.where(objective.linear == 0, 0.0, -objective.linear / objective.curvature)
        x = np.clip(free, self.lower, self.upper)
        if (infinite := np.isinf(x)).any():
            if np.broadcast_to(objective.curvature, x.shape)[infinite].all():
                raise FloatingPointError("The play overflowed. Lower any fixed rate.")
            raise self.unbounded(objective)
        return x

    def _least_squares(self, objective: DenseQuadratic) -> Array | None:
        from scipy.optimize import lsq_linear

        form = objective.least_squares()
        if form is None or len(form[1]) < self.size or not np.all(self.lower < self.upper):
            return None
        # The solver's tolerance is absolute, so the columns and the target get unit length.
        matrix, target = form
        units = np.linalg.norm(matrix, axis=0) / (np.linalg.norm(target) or 1.0)
        limits = self.lower * units, self.upper * units
        matrix = matrix / units
        size = np.linalg.norm(matrix[:, 0])
        fit = lsq_linear(
            matrix / size, target / size, limits, "bvls", 1e-14, max_iter=10 * self.size
        )
        return (fit.x / units).clip(self.lower, self.upper) if fit.status > 0 else None

    def bounding_box(self) -> tuple[Array, Array]:
        return np.full(self.size, self.lower), np.full(self.size, self.upper)

    def unbounded(self, objective: Objective) -> UnboundedError:
        return UnboundedError(
            f"A {type(objective).__name__} objective has no minimum over an unbounded"
            f" {type(self).__name__}. Bound the set, or add a penalty or a regulariser."
        )


@frozen(eq=False)
class Space(Box):
    """All vectors of shape (dimension,). Among several minimisers it picks the shortest.

    >>> Space(2).minimize(DenseQuadratic(np.ones((2, 2)), np.array([-2.0, -2.0]))).round(6)
    array([1., 1.])
    """

    lower: float = field(default=-np.inf, init=False, repr=False)
    upper: float = field(default=np.inf, init=False, repr=False)

    def closed_form(self, objective: Objective) -> Array | None:
        if not isinstance(objective, DenseQuadratic):
            return super().closed_form(objective)
        # A unit diagonal keeps a coordinate in small units from passing for a flat one. A diagonal
        # entry as small as a squared rounding error is flat.
        diagonal = objective.hessian.diagonal()
        units = np.sqrt(
            np.where(diagonal > 1e-26 * diagonal.max(), diagonal, diagonal.max() or 1.0)
        )
        spectrum, axes = np.linalg.eigh(objective.hessian / units / units[:, None])
        slopes, curved = objective.linear / units @ axes, spectrum > 1e-13 * spectrum[-1]
        if np.linalg.norm(slopes[~curved]) > 1e-9 * np.linalg.norm(slopes):
            raise self.unbounded(objective)
        x = -axes[:, curved] @ (slopes[curved] / spectrum[curved]) / units
        flat = np.linalg.qr(axes[:, ~curved] / units[:, None])[0]
        return x - flat @ (x @ flat)
