"""The arithmetic of residuals: what numpy's operators and functions build from an unknown."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn

import numpy as np
from attrs import frozen

from iv.model.derivatives import DERIVATIVES


class Operation(NamedTuple):
    """One of numpy's functions, applied row by row. The only comparison is `np.less_equal`."""

    function: np.ufunc
    operands: tuple[Residual, ...]


class Term(NamedTuple):
    """The product of the `factors`, each a number or a column, times any unknown(argument) or any
    `operation`. A parameter is an unknown with no argument."""

    factors: tuple[Any, ...]
    unknown: Any = None
    argument: Any = None
    operation: Operation | None = None


@frozen(eq=False)
class Residual:
    """A sum of terms. Arithmetic on `Unknown` calls and `Parameter`s builds one."""

    terms: tuple[Term, ...]
    __pandas_priority__ = 5000  # so that a pandas object on the left hands the operation over

    def _calls(self) -> Iterator[Term]:
        for term in self.terms:
            if term.unknown is not None:
                yield term
            for operand in term.operation.operands if term.operation else ():
                yield from operand._calls()

    @property
    def calls(self) -> list[Term]:
        """The terms that have an unknown, at any depth, with the parameters first."""
        return sorted(self._calls(), key=lambda term: not term.unknown.is_parameter)

    @property
    def is_linear(self) -> bool:
        """Whether it is linear in unknown functions, and has no parameter."""
        return not any(t.operation or (t.unknown and t.unknown.is_parameter) for t in self.terms)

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

    def __pos__(self) -> Residual:
        return self

    def __mul__(self, factor: Any) -> Residual:
        if isinstance(factor, Residual):
            return _applied(np.multiply, self, factor)
        return Residual(tuple(t._replace(factors=(*t.factors, factor)) for t in self.terms))

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> Residual:
        if isinstance(divisor, Residual):
            return _applied(np.divide, self, divisor)
        return self * (1 / divisor)

    def __rtruediv__(self, other: Any) -> Residual:
        return _applied(np.divide, other, self)

    def __pow__(self, power: Any) -> Residual:
        return _applied(np.power, self, power)

    def __rpow__(self, base: Any) -> Residual:
        return _applied(np.power, base, self)

    def __abs__(self) -> Residual:
        return _applied(np.absolute, self)

    def __le__(self, other: Any) -> Residual:
        return _applied(np.less_equal, self, other)

    def __ge__(self, other: Any) -> Residual:
        return _applied(np.less_equal, other, self)

    def __lt__(self, other: Any) -> Residual:
        return 1.0 - (self >= other)

    def __gt__(self, other: Any) -> Residual:
        return 1.0 - (self <= other)

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "An unknown has no value yet, so it cannot decide an if, max(), `and` or a < b < c. Use"
            " np.where or np.maximum, or multiply the comparisons."
        )

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise TypeError(
            "An unknown has no value yet, so it cannot become an array. Use numpy's row-by-row"
            " functions, or scipy.special's, such as ndtr in place of norm.cdf. In place of X @"
            " parameters, write a sum."
        )

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            raise TypeError(
                f"{ufunc.__name__} cannot sum an unknown over rows, or write it into an array."
                " In place of y -= g(X), write y - g(X)."
            )
        if ufunc in _OPERATORS:
            first, *others = inputs
            if isinstance(first, Residual):
                return _OPERATORS[ufunc][0](first, *others)
            return _OPERATORS[ufunc][1](*others, first)
        if ufunc not in DERIVATIVES:
            raise TypeError(
                f"A residual cannot apply {ufunc.__name__} to an unknown. It can use arithmetic, <"
                f" and >, where, clip, and {', '.join(each.__name__ for each in DERIVATIVES)}."
            )
        return _applied(ufunc, *inputs)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function not in _FUNCTIONS:
            raise TypeError(
                f"A residual is computed row by row, so it cannot apply {function.__name__} to an"
                " unknown. For a mean, declare a Parameter and a Condition that defines it."
            )
        return _FUNCTIONS[function](*arguments, **options)


def _residual(value: Any) -> Residual:
    return value if isinstance(value, Residual) else Residual((Term((value,)),))


def _applied(function: np.ufunc, *operands: Any) -> Residual:
    return Residual((Term((), operation=Operation(function, tuple(map(_residual, operands)))),))


def _where(chosen: Any, first: Any, second: Any) -> Residual:
    share = chosen if isinstance(chosen, Residual) else 1.0 * chosen
    return _residual(first) * share + _residual(second) * (1.0 - share)


def _clip(value: Any, a_min: Any = None, a_max: Any = None, **named: Any) -> Residual:
    low, high = named.get("min", a_min), named.get("max", a_max)
    value = value if low is None else np.maximum(value, low)
    return _residual(value if high is None else np.minimum(value, high))


_OPERATORS: dict[np.ufunc, tuple[Callable[..., Any], ...]] = {
    np.add: (operator.add, Residual.__radd__),
    np.subtract: (operator.sub, Residual.__rsub__),
    np.multiply: (operator.mul, operator.mul),
    np.divide: (operator.truediv, Residual.__rtruediv__),
    np.less_equal: (operator.le, operator.ge),
    np.greater_equal: (operator.ge, operator.le),
    np.less: (operator.lt, operator.gt),
    np.greater: (operator.gt, operator.lt),
    np.negative: (operator.neg,),
    np.positive: (operator.pos,),
}
"""What each does with the residual on its left, and with the residual on its right."""
_FUNCTIONS: dict[Any, Callable[..., Residual]] = {np.where: _where, np.clip: _clip}
