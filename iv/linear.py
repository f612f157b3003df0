"""Two-stage least squares, as a game between two linear spans."""

from typing import ClassVar

import numpy as np

from iv.single import SingleEquation
from iv.solution import Solution
from oracles import Features, FunctionClass


class LinearIV(SingleEquation):
    """min_g max_f Eₙ[2(y − g(X))·f(Z) − f(Z)²] over affine g and f: two-stage least squares.

    Parameters
    ----------
    endogenous
        Columns of X, by name or position; by default all. The others are controls, which join the
        instruments. With `endogenous=[]` and no instruments, this is ordinary least squares.
    random_state
        Has no effect, as the fit is exact. It lets this estimator stand in for the others.

    Attributes
    ----------
    coef_, coef_names_, intercept_
        One coefficient per column, or per level of a text column. A first level, which is the
        reference, gets zero, as does a control that only repeats earlier ones.
    result_
        The game's result, in units of y's variance.

    >>> rng = np.random.default_rng(0)
    >>> z, confounder = rng.normal(size=(2, 10_000))
    >>> x = z + confounder
    >>> LinearIV().fit(x, 2 * x + confounder, instruments=z).coef_.round(1)
    array([2.])
    """

    default_learner: ClassVar[FunctionClass] = Features()
    default_adversary: ClassVar[FunctionClass] = Features()

    def _store(self, solution: Solution) -> None:
        super()._store(solution)
        (curve,) = solution.curves
        reader = curve.reader
        (affine,) = curve.departure.terms or [None]
        self.coef_ = np.zeros(len(reader.kept))
        self.coef_[reader.kept] = curve.scale * affine.rotation[1:, 0]
        self.coef_names_ = reader.schema.matrix_names
        self.intercept_ = float(curve.predict(np.zeros((1, reader.kept.sum())))[0])
