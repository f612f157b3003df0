"""The language in which an estimator states its unknown functions and their moment conditions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from attrs import field, frozen

from oracles.classes.sieve import POSITIVE


class Term(NamedTuple):
    """The product of the `factors`, each a number or a column, times any unknown(argument)."""

    factors: tuple[Any, ...]
    unknown: Unknown | None = None
    argument: Any = None


@frozen(eq=False)
class Residual:
    """A sum of terms, linear in the unknown functions. Arithmetic on `Unknown` calls builds one."""

    terms: tuple[Term, ...]
    # So that an array or a pandas object on the left hands the operation over.
    __array_ufunc__ = None
    __pandas_priority__ = 5000

    @property
    def calls(self) -> list[Term]:
        """The terms that have an unknown."""
        return [term for term in self.terms if term.unknown is not None]

    def __add__(self, other: Any) -> Residual:
        return Residual(self.terms + _residual(other).terms)

    def __radd__(self, other: Any) -> Residual:
        return _residual(other) + self

    def __sub__(self, other: Any) -> Residual:
        return self + -_residual(other)

    def __rsub__(self, other: Any) -> Residual:
        return _residual(other) - self

    def __neg__(self) -> Residual:
        return self * -1.0

    def __mul__(self, factor: Any) -> Residual:
        if isinstance(factor, Residual):
            raise TypeError("A moment must be linear in the unknown functions, not their product.")
        return Residual(tuple(t._replace(factors=(*t.factors, factor)) for t in self.terms))

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> Residual:
        return self * (divisor if isinstance(divisor, Residual) else 1 / divisor)


def _residual(value: Any) -> Residual:
    return value if isinstance(value, Residual) else Residual((Term((value,)),))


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

    def __call__(self, argument: Any) -> Residual:
        return Residual((Term((), self, argument),))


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

    Parameters
    ----------
    given
        A table of n rows, or `Instruments`.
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
    given: Any
    rows: Any = field(default=None, kw_only=True)
    weights: Any = field(default=None, kw_only=True)
    functional: Callable[[Unknown], Residual] | None = field(default=None, kw_only=True)
    adversary: Any = field(default=None, kw_only=True)
    player: Any = field(default=None, kw_only=True)

    @residual.validator
    def _has_an_unknown(self, _: object, residual: object) -> None:
        if not isinstance(residual, Residual):
            raise TypeError(
                "A Condition's residual must involve an unknown function, as in y - g(X), but is a"
                f" {type(residual).__name__}."
            )


def linear_terms(functional: Callable[[Unknown], Residual]) -> tuple[Term, ...]:
    """What a linear functional reads, found by applying it to a symbol."""
    symbol = Unknown("f")
    applied = functional(symbol)
    if not isinstance(applied, Residual) or any(t.unknown is not symbol for t in applied.terms):
        raise TypeError("A functional must be linear: every one of its terms must call f.")
    return applied.terms
