"""Losses whose two sides meet in one matrix."""

from typing import Any

import numpy as np
from attrs import field, frozen

from games.loss import Loss
from games.saddle_form import SaddleForm
from oracles import Array, DenseQuadratic, Linear, Objective, Quadratic

_TINY = 10_000  # cells, up to which a dense product costs less than calling a sparse one
_COMPILED = 2000  # sparse entries, from which skipping zeros is worth loading numba


def as_coupling(matrix: Any, name: str = "The payoff matrix") -> Any:
    """A dense or sparse matrix of finite floats, or a LinearOperator as it is."""
    if hasattr(matrix, "matvec"):
        return matrix
    sparse = hasattr(matrix, "tocsr")
    matrix = matrix.tocsr() if sparse else np.asarray(matrix)
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise ValueError(f"{name} must have rows and columns, but its shape is {matrix.shape}.")
    if matrix.dtype.kind == "c":
        raise ValueError(f"{name} is complex.")
    matrix = matrix.astype(float, copy=False)
    finite = np.isfinite(matrix.data if sparse else matrix)
    if not finite.all():
        raise ValueError(f"{name} has {finite.size - finite.sum()} NaN or infinite entries.")
    return matrix


@frozen(eq=False)
class BilinearLoss(Loss):
    """ℓ(x, y) = xᵀ·matrix·y + x_term(x) − y_term(y), for optional convex terms.

    `matrix` has shape (m, n) and is dense, scipy sparse, or a `LinearOperator`.

    >>> BilinearLoss([[4, 1], [1, 2]]).value(np.array([0.25, 0.75]), np.array([1.0, 0.0]))
    1.75
    """

    matrix: Any = field(converter=as_coupling, repr=False)
    x_term: Objective | None = None
    y_term: Objective | None = None
    _sides: tuple[Any, Any] = field(init=False, repr=False)

    @_sides.default
    def _both_ways(self) -> tuple[Any, Any]:
        matrix = self.matrix
        if hasattr(matrix, "nnz") and matrix.shape[0] * matrix.shape[1] <= _TINY:
            matrix = matrix.toarray()
        if getattr(matrix, "nnz", 0) < _COMPILED:
            return matrix, matrix.T
        from saddleplay.sparse_products import ByColumns

        return ByColumns(self.matrix), ByColumns(self.matrix.T)

    def __attrs_post_init__(self) -> None:
        for side, term in (("x", self.x_term), ("y", self.y_term)):
            if term is not None:
                term.require_convex(
                    f"The {type(self).__name__} is not convex-concave: its term in {side}"
                )

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    def minimizer_objective(self, y: Any) -> Objective:
        y = np.asarray(y)
        coupled = Linear(self._sides[0].dot(y), -self.y_term.value(y) if self.y_term else 0.0)
        return coupled + self.x_term if self.x_term else coupled

    def maximizer_objective(self, x: Any) -> Objective:
        x = np.asarray(x)
        coupled = Linear(self._sides[1].dot(-x), -self.x_term.value(x) if self.x_term else 0.0)
        return coupled + self.y_term if self.y_term else coupled

    def transparent(self, x: Any, y: Any) -> bool:
        return all(term.transparent for term in (self.x_term, self.y_term) if term)

    def saddle_form(self, x: Any, y: Any) -> SaddleForm:
        matrix = (
            self.matrix @ np.eye(self.shape[1]) if hasattr(self.matrix, "matvec") else self.matrix
        )
        x_term = self.x_term.expression(x) if self.x_term else 0.0
        return SaddleForm(
            [(matrix.T @ x, y)], x_term, self.y_term.expression(y) if self.y_term else 0.0
        )


@frozen(eq=False, init=False)
class QuadraticLoss(BilinearLoss):
    """ℓ(x, y) = ½xᵀPx + pᵀx + xᵀ·matrix·y − qᵀy − ½yᵀQy.

    `matrix` is (m, n), p is (m,) and q is (n,). P and Q are positive semidefinite, each given as a
    number, a diagonal or a full matrix.

    >>> QuadraticLoss([[1.0]], P=2, Q=4).value(np.array([1.0]), np.array([1.0]))
    0.0
    """

    def __init__(self, matrix: Any, P: Any = 0.0, Q: Any = 0.0, p: Any = 0.0, q: Any = 0.0) -> None:
        matrix = as_coupling(matrix)
        rows, columns = matrix.shape
        self.__attrs_init__(matrix, _quadratic("P", P, p, rows), _quadratic("Q", Q, q, columns))


def _quadratic(name: str, curvature: Any, linear: Any, size: int) -> Objective:
    given: Array = np.asarray(curvature, dtype=float)
    if given.shape not in {(), (size,), (size, size)} or np.shape(linear) not in {(), (size,)}:
        raise ValueError(
            f"{name} and {name.lower()} must fit a side of size {size}, but their shapes are"
            f" {given.shape} and {np.shape(linear)}."
        )
    slope = np.zeros(size) + linear
    given = (given + given.T) / 2
    if not given.any():
        return Linear(slope)
    if given.ndim == 2:
        return DenseQuadratic(given, slope)
    return Quadratic(given if given.ndim else float(given), slope)
