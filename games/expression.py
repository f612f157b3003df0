"""A loss given as a cvxpy expression."""

from typing import Any

import numpy as np
from attrs import field, frozen

from games.loss import Loss
from games.saddle_form import SaddleForm
from oracles import Array, Objective, PairingError


def _substitute(expression: Any, old: Any, new: Any) -> Any:
    return expression.tree_copy({id(old): new})


def _mentions(expression: Any, variable: Any) -> bool:
    return any(each.id == variable.id for each in expression.variables())


def _placeholder(like: Any, kind: Any) -> Any:
    return kind(
        like.shape, nonneg=like.is_nonneg(), nonpos=like.is_nonpos() and not like.is_nonneg()
    )


def _signed(variable: Any, values: Array) -> Array:
    """Values with the variable's declared sign, allowing for a solver's rounding."""
    projected = np.asarray(variable.project(values))
    if np.abs(projected - values).max() > 1e-6:
        raise PairingError(
            f"The CvxpyLoss declares the sign of {variable}, but its player's set breaks that sign."
        )
    return projected


def _gradient(expression: Any, variable: Any) -> Array:
    """The gradient of a scalar expression at its variables' current values."""
    try:
        slope = expression.grad.get(variable, np.zeros(variable.size))
    except NotImplementedError as error:
        raise PairingError(
            f"cvxpy has no gradient for an atom of {expression}. Write it with other atoms."
        ) from error
    if slope is None:
        raise PairingError(
            f"{expression} has no gradient at the edge of its domain. Keep the set inside it."
        )
    return np.ravel(slope.toarray() if hasattr(slope, "toarray") else slope).astype(float)


@frozen(eq=False)
class CvxpyObjective(Objective):
    """A convex scalar cvxpy expression of one vector variable. Neither is ever modified."""

    formula: Any
    variable: Any

    def value(self, x: Array) -> float:
        import cvxpy as cp

        return float(self.expression(cp.Constant(_signed(self.variable, x))).value)

    def gradient(self, x: Array) -> Array:
        import cvxpy as cp

        point = cp.Variable(x.shape, value=_signed(self.variable, x))
        return _gradient(self.expression(point), point)

    def expression(self, x: Any) -> Any:
        return _substitute(self.formula, self.variable, x)


@frozen(eq=False)
class CvxpyLoss(Loss):
    """ℓ = `expression`, a scalar in two cvxpy vector variables: x minimises and y maximises.

    By cvxpy's rules it must be convex in x for every y, and concave in y for every x. Declare a
    variable `nonneg=True` where that rests on its sign. Each round costs milliseconds.

    >>> import cvxpy as cp
    >>> x, y = cp.Variable(2), cp.Variable(2, nonneg=True)
    >>> loss = CvxpyLoss(y @ cp.square(x - 1), x, y)
    >>> loss.value(np.array([3.0, 1.0]), np.array([0.5, 0.5]))
    2.0
    """

    expression: Any = field(repr=str)
    x: Any
    y: Any

    def __attrs_post_init__(self) -> None:
        import cvxpy as cp

        pair = (self.x, self.y)
        if not all(isinstance(v, cp.Variable) and v.ndim == 1 for v in pair) or self.x is self.y:
            raise ValueError("A CvxpyLoss needs two different cvxpy Variables, each a vector.")
        if self.expression.shape != ():
            raise ValueError(f"A loss is a scalar, but this has shape {self.expression.shape}.")
        if strangers := [
            str(v) for v in self.expression.variables() if v.id not in (self.x.id, self.y.id)
        ]:
            raise ValueError(f"The expression has the variables {strangers} besides x and y.")
        for name, sign, other, shape in (("x", 1, self.y, "convex"), ("y", -1, self.x, "concave")):
            fixed = _substitute(self.expression, other, _placeholder(other, cp.Parameter))
            if not (sign * fixed).is_convex():
                raise PairingError(
                    f"The CvxpyLoss {self.expression} is not convex-concave: cvxpy cannot show that"
                    f" it is {shape} in {name}. If that rests on a sign, declare it with"
                    " nonneg=True."
                )

    @property
    def shape(self) -> tuple[int, int]:
        return self.x.size, self.y.size

    def minimizer_objective(self, y: Any) -> Objective:
        return _objective(self.expression, self.x, self.y, y)

    def maximizer_objective(self, x: Any) -> Objective:
        return _objective(-self.expression, self.y, self.x, x)

    def saddle_form(self, x: Any, y: Any) -> SaddleForm:
        """Replace each largest part that has one side only by a variable. What is left must be
        affine in either side's variables, and its gradients then give the coupling."""
        import cvxpy as cp
        from scipy import sparse

        stand_ins: tuple[list[Any], list[Any]] = ([], [])
        constraints: tuple[list[Any], list[Any]] = ([], [])

        def lift(node: Any) -> Any:
            has = [_mentions(node, variable) for variable in (self.x, self.y)]
            if all(has):
                return node.copy([lift(argument) for argument in node.args])
            if not any(has):
                return node
            side, stand_in = has.index(True), cp.Variable(node.shape, value=np.zeros(node.shape))
            part = _substitute(node, (self.x, self.y)[side], (x, y)[side])
            if part.is_affine():
                constraints[side].append(stand_in == part)
            else:
                constraints[side].append(stand_in >= part if part.is_convex() else stand_in <= part)
            stand_ins[side].append(stand_in)
            return stand_in

        skeleton = lift(self.expression)
        for own in stand_ins:
            if not skeleton.tree_copy({id(v): cp.Parameter(v.shape) for v in own}).is_affine():
                raise PairingError(
                    f"cvxpy cannot dualise {self.expression}: x and y must meet only in products."
                )

        def slopes(side: int) -> Array:
            return np.concatenate([[], *(_gradient(skeleton, v) for v in stand_ins[side])])

        constant, of_x, of_y = float(skeleton.value), slopes(0), slopes(1)
        columns = [sparse.csr_array(np.append(constant, of_x)[None])]
        for stand_in in stand_ins[1]:
            for k in range(stand_in.size):
                stand_in.value = np.eye(1, stand_in.size, k).reshape(stand_in.shape, order="F")
                row = np.append(of_y[len(columns) - 1], slopes(0) - of_x)
                columns.append(sparse.csr_array(row[None]))
            stand_in.value = np.zeros(stand_in.shape)
        u, v = (cp.hstack([np.ones(1), *(cp.vec(v, "F") for v in own)]) for own in stand_ins)
        return SaddleForm([(sparse.vstack(columns) @ u, v)], 0.0, 0.0, *constraints)


def _objective(expression: Any, own: Any, other: Any, action: Any) -> Objective:
    import cvxpy as cp

    fixed = _substitute(expression, other, cp.Constant(_signed(other, np.asarray(action))))
    objective = CvxpyObjective(fixed, own)
    # A linear objective has closed-form minimisers, and its sums do not grow.
    return objective.tangent(np.zeros(own.size)) if fixed.is_affine() else objective
