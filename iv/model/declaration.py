"""The language in which an estimator states its unknown functions and their moment conditions."""

from __future__ import annotations

from collections.abc import Callable
from math import isfinite
from numbers import Real
from typing import Any, ClassVar

from attrs import field, frozen

from iv.model.residual import Residual, Term
from oracles import Features
from oracles.classes.sieve import POSITIVE


def _finite(unknown: Any, _: Any, start: Any) -> None:
    if start is not None and not (isinstance(start, Real) and isfinite(start)):
        raise ValueError(f"The start of {unknown.name} must be one number, but is {start!r}.")


@frozen(eq=False)
class Unknown:
    """A function to estimate. `g(X)` stands for its values on the rows of X, of shape (n,).

    Parameters
    ----------
    name
        How `predict(..., unknown=name)` and reports refer to it.
    learner, player
        Its function class, by default the estimator's; and a `players.Player` class to play it, by
        default whichever converges fastest.
    ridge, bound
        Adds ridge·Eₙ[g²] to the objective; holds |g| within the bound on the sample.
    start
        The constant from which a nonlinear fit begins. By default the first of 0, 1 and 0.5 at
        which the residual is finite and has a slope.

    >>> import numpy as np
    >>> g = Unknown("g")
    >>> len((np.ones(3) + 0.9 * g(np.eye(3)) - g(np.eye(3))).terms)
    3
    """

    name: str = "g"
    learner: Any = field(default=None, kw_only=True)
    player: Any = field(default=None, kw_only=True)
    ridge: float | None = field(default=None, kw_only=True, validator=POSITIVE)
    bound: float | None = field(default=None, kw_only=True, validator=POSITIVE)
    start: float | None = field(default=None, kw_only=True, validator=_finite)

    is_parameter: ClassVar[bool] = False

    def __call__(self, argument: Any) -> Residual:
        if isinstance(argument, Residual):
            raise TypeError(
                f"The argument of {self.name} must be data, and cannot hold an unknown."
            )
        return Residual((Term((), self, argument),))


@frozen(eq=False)
class UnknownNumber(Unknown):
    """A parameter as a fit sees it: a constant function, of a column of zeros."""

    is_parameter: ClassVar[bool] = True


class Parameter(Residual):
    """A number to estimate, which stands in a residual as any number does.

    A fit lists it under its `name` in `parameters_`, `std_errors_` and `conf_int()`. The search
    begins at `start`, by default the first of 0, 1 and 0.5 at which the residuals are finite and
    depend on every unknown.

    >>> import numpy as np
    >>> from iv import MomentEstimator
    >>> class Decay(MomentEstimator):
    ...     def declare(self, X, y):
    ...         return Condition(y - Parameter("size") * np.exp(-Parameter("rate") * X), given=X)
    >>> time, noise = np.random.default_rng(0).random((2, 5000))
    >>> model = Decay().fit(time, 3 * np.exp(-2 * time) + noise - 0.5)
    >>> {name: round(value, 1) for name, value in model.parameters_.items()}
    {'size': 3.0, 'rate': 2.0}
    """

    __slots__ = ()

    def __init__(self, name: str, start: float | None = None) -> None:
        super().__init__((Term((), UnknownNumber(name, learner=Features(), start=start)),))


@frozen(eq=False)
class Instruments:
    """Instruments for the argument X of a residual's last term, for `Condition`'s `given`.

    X's columns that `endogenous` does not list are controls, and join the instruments. Unlike plain
    data, they may not hold an endogenous column, and the fit uses their first stage. `prefix`
    begins the names `instruments` and `endogenous` in the messages.

    >>> import numpy as np
    >>> g, (x, y, z) = Unknown(), np.eye(3)
    >>> condition = Condition(y - g(x), given=Instruments(z))
    """

    data: Any
    endogenous: Any = None
    prefix: str = ""


@frozen(eq=False)
class Condition:
    """E[residual | given] = 0. It adds max_f Eₙ[2·residual·f(given) − f(given)²] to the objective.

    The residual is built from data, `Unknown` calls and `Parameter`s, with arithmetic, powers,
    comparisons and numpy's row-by-row functions. Unless it is linear, the fit is a local solution.

    Parameters
    ----------
    given
        A table of n rows, or `Instruments`. With none, only the residual's mean is zero.
    rows, weights
        The mean is over the rows of this boolean mask, with these weights times `sample_weight`.
        Cells on other rows may be missing.
    functional
        f ↦ m(f), written as a residual is, such as `lambda f: f(treated) - f(untreated)`. The
        condition becomes E[m(f) + residual·f(given)] = 0 for every f, as for a Riesz representer.
    adversary, player
        The class of f, by default the estimator's, and a `players.Player` class to play it.

    >>> import numpy as np
    >>> q, X = Unknown("q"), np.eye(3)
    >>> riesz = Condition(-q(X), given=X, functional=lambda f: f(X + 1) - f(X))
    """

    residual: Residual = field()
    given: Any = None
    rows: Any = field(default=None, kw_only=True)
    weights: Any = field(default=None, kw_only=True)
    functional: Callable[[Unknown], Residual] | None = field(default=None, kw_only=True)
    adversary: Any = field(default=None, kw_only=True)
    player: Any = field(default=None, kw_only=True)

    @residual.validator
    def _has_an_unknown(self, _: object, residual: object) -> None:
        if not isinstance(residual, Residual):
            raise TypeError(
                "A Condition's residual must involve an unknown, as in y - g(X), but is a"
                f" {type(residual).__name__}."
            )


def linear_terms(functional: Callable[[Unknown], Residual]) -> tuple[Term, ...]:
    """What a linear functional reads, found by applying it to a symbol."""
    symbol = Unknown("f")
    applied = functional(symbol)
    if not isinstance(applied, Residual) or any(t.unknown is not symbol for t in applied.terms):
        raise TypeError("A functional must be linear: every one of its terms must call f.")
    return applied.terms
