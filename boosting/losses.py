"""The losses L(y, f) that stagewise models minimise, one row at a time."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from attrs import field, frozen
from attrs.validators import gt, le, optional
from scipy.special import logsumexp, softmax

from boosting.leaves import robust_centres, weighted_quantile
from oracles import Array, PairingError


class RowLoss(ABC):
    """A loss that is convex in the score f. In a classifier y is ±1. Arrays have shape (n,).

    A subclass gives `value` and `derivatives`. Leaves then take its own minimiser, by bisection.

    >>> class Pinball(RowLoss):
    ...     def value(self, y, f):
    ...         return np.maximum(0.9 * (y - f), 0.1 * (f - y))
    ...     def derivatives(self, y, f):
    ...         return np.where(y > f, -0.9, 0.1), 1.0
    >>> Pinball().constant(np.arange(25.0), np.ones(25)).round(6)
    array([22.])
    """

    __slots__ = ()
    newton_limit: ClassVar[float | None] = None
    """If set, a leaf takes a Newton step of at most this size, in place of `leaf_values`."""

    @abstractmethod
    def value(self, y: Array, f: Array) -> Array:
        """Each row's loss."""

    @abstractmethod
    def derivatives(self, y: Array, f: Array) -> tuple[Array, Array | float]:
        """The gradient in f, and the positive curvature that splits assume: 1.0 will do."""

    def adapted(self, y: Array, f: Array, weights: Array) -> RowLoss:
        """The loss for the next stage, if it takes a parameter from the current fit."""
        return self

    def least_leaf(self, rows: int) -> float:
        """The default `min_leaf`. A robust leaf resists outliers only while they are a minority."""
        return 0 if self.newton_limit else min(20, rows / 25)

    def constant(self, y: Array, weights: Array) -> Array:
        """The best constant score, with one entry per output."""
        return self.leaf_values(y, np.zeros(len(y)), weights, np.zeros(len(y), np.uint8), 1)

    def expression(self, y: Array, f: Any) -> Any:
        """Each row's loss, as a cvxpy expression of the scores."""
        raise PairingError(
            f"cvxpy cannot minimise {type(self).__name__}, which has no `expression`."
        )

    def stepped(
        self, y: Array, f: Array, weights: Array, leaves: Array, count: int, newton: Array
    ) -> Array:
        """The leaves' values, given their `newton` steps."""
        if (limit := self.newton_limit) is not None:
            return np.minimum(np.maximum(newton, -limit), limit)
        return self.leaf_values(y, f, weights, leaves, count)

    def leaf_values(self, y: Array, f: Array, weights: Array, leaves: Array, count: int) -> Array:
        """For each of `count` leaves, the step c that minimises Σ w·L(y, f + c) over its rows."""

        def slopes(steps: Array) -> Array:
            return np.bincount(leaves, weights * self.derivatives(y, f + steps[leaves])[0], count)

        # Eight widest residuals hold any finite optimum, and stand in for an infinite one.
        direction = -np.sign(slopes(np.zeros(count)))
        near, far = np.zeros(count), 8 * np.abs(y - f)[weights > 0].max(initial=0) * direction
        for _ in range(45):
            middle = (near + far) / 2
            with np.errstate(over="ignore", invalid="ignore"):
                short = slopes(middle) * direction < 0
            near, far = np.where(short, middle, near), np.where(short, far, middle)
        return far


@frozen
class Squared(RowLoss):
    """(y − f)², whose minimiser is the mean."""

    newton_limit: ClassVar[float | None] = np.inf

    def value(self, y: Array, f: Array) -> Array:
        return (y - f) ** 2

    def derivatives(self, y: Array, f: Array) -> tuple[Array, Array | float]:
        return 2 * (f - y), 2.0

    def expression(self, y: Array, f: Any) -> Any:
        return (y - f) ** 2

    def constant(self, y: Array, weights: Array) -> Array:
        return np.array([np.average(y, weights=weights)])


@frozen
class Absolute(RowLoss):
    """|y − f|, whose minimiser is the median."""

    def value(self, y: Array, f: Array) -> Array:
        return np.abs(y - f)

    def derivatives(self, y: Array, f: Array) -> tuple[Array, Array | float]:
        return np.sign(f - y), 1.0

    def leaf_values(self, y: Array, f: Array, weights: Array, leaves: Array, count: int) -> Array:
        return robust_centres(y - f, weights, leaves, count, 0.0)


@frozen
class Huber(RowLoss):
    """r² for |r| ≤ δ, and 2δ|r| − δ² beyond, where r = y − f.

    With no `delta`, each stage takes δ as the `quantile` of the absolute residuals that are not
    zero, but at most five times their median.

    >>> Huber(delta=1).value(np.array([0.5, 3.0]), np.zeros(2))
    array([0.25, 5.  ])
    """

    delta: float | None = field(default=None, validator=optional(gt(0)))
    quantile: float = field(default=0.9, validator=[gt(0), le(1)])

    def adapted(self, y: Array, f: Array, weights: Array) -> Huber:
        if self.delta is not None:
            return self
        sizes = np.abs(y - f)
        weights = weights * (sizes > 0)
        delta = weighted_quantile(sizes, weights, self.quantile)
        # With more outliers than 1 − quantile, that δ would be an outlier's own residual. Five
        # medians is below it only if over half the weight lies under δ/5, which is cheap to test.
        if weights @ (sizes < delta / 5) >= weights.sum() / 2:
            delta = 5 * weighted_quantile(sizes, weights, 0.5)
        return Huber(delta or 1.0)

    def _delta(self) -> float:
        if self.delta is None:
            raise ValueError("This Huber loss has no δ yet. Give it one, or call `adapted`.")
        return float(self.delta)

    def value(self, y: Array, f: Array) -> Array:
        sizes = np.abs(y - f)
        inner = np.minimum(sizes, self._delta())
        return inner * (2 * sizes - inner)

    def derivatives(self, y: Array, f: Array) -> tuple[Array, Array | float]:
        return 2 * (f - y).clip(-self._delta(), self._delta()), 2.0

    def constant(self, y: Array, weights: Array) -> Array:
        median = Absolute().constant(y, weights)
        return median + RowLoss.constant(self.adapted(y, median, weights), y - median, weights)

    def leaf_values(self, y: Array, f: Array, weights: Array, leaves: Array, count: int) -> Array:
        return robust_centres(y - f, weights, leaves, count, self._delta())


class _HalfLogOdds(RowLoss):
    """A loss on the margin y·f that half the log-odds minimises. On a pure leaf it is infinite."""

    __slots__ = ()
    newton_limit: ClassVar[float | None] = 2.0

    def constant(self, y: Array, weights: Array) -> Array:
        return np.array([np.log((weights @ (y > 0)) / (weights @ (y < 0))) / 2])


@frozen
class Exponential(_HalfLogOdds):
    """exp(−y·f), the loss behind AdaBoost."""

    def value(self, y: Array, f: Array) -> Array:
        return np.exp(-y * f)

    def derivatives(self, y: Array, f: Array) -> tuple[Array, Array | float]:
        losses = self.value(y, f)
        return -y * losses, losses


@frozen
class Deviance(_HalfLogOdds):
    """log(1 + exp(−2·y·f)), which grows only linearly on a badly wrong row."""

    def value(self, y: Array, f: Array) -> Array:
        # The same as np.logaddexp, in a fifth of its time.
        margins = -2 * y * f
        return np.maximum(margins, 0) + np.log1p(np.exp(-np.abs(margins)))

    def expression(self, y: Array, f: Any) -> Any:
        import cvxpy as cp

        return cp.logistic(cp.multiply(-2 * y, f))

    def derivatives(self, y: Array, f: Array) -> tuple[Array, Array | float]:
        expected = np.tanh(f)
        # The allowance keeps some curvature under a row that is confidently wrong.
        return expected - y, (1 + 1e-12) - expected * expected


@frozen
class MultinomialDeviance(RowLoss):
    """−log softmax(f)[class], where f is (classes, n), and y is too, with +1 at the class."""

    newton_limit: ClassVar[float | None] = 4.0

    def value(self, y: Array, f: Array) -> Array:
        return logsumexp(f, axis=0) - (f * (y > 0)).sum(axis=0)

    def derivatives(self, y: Array, f: Array) -> tuple[Array, Array | float]:
        chances = softmax(f, axis=0)
        # All classes step at once, so Friedman's factor K/(K − 1) keeps them from overshooting.
        return chances - (y > 0), chances * (1 - chances) * (len(f) / (len(f) - 1)) + 1e-12

    def constant(self, y: Array, weights: Array) -> Array:
        logs = np.log((y > 0) @ weights)
        return logs - logs.mean()


REGRESSION = {"squared": Squared(), "absolute": Absolute(), "huber": Huber()}
CLASSIFICATION = {"deviance": Deviance(), "exponential": Exponential()}


def row_loss(loss: Any, named: Mapping[str, RowLoss], y: Array | None = None) -> RowLoss:
    """The loss that an estimator's parameter stands for. A classifier gives its labels `y`."""
    if not (isinstance(loss, RowLoss) or (isinstance(loss, str) and loss in named)):
        raise ValueError(f"loss must be a RowLoss or one of {list(named)}, but is {loss!r}.")
    loss = named[loss] if isinstance(loss, str) else loss
    if y is None or y.ndim == 1:
        return loss
    if not isinstance(loss, Deviance):
        raise PairingError(
            f"{type(loss).__name__} loss is for two classes, but y has {len(y)}. Use"
            " loss='deviance', or AdaBoostM1."
        )
    return MultinomialDeviance()
