"""Two-stage least squares, as a game between two linear spans."""

from typing import Any, Self

import numpy as np

from iv.base import IVEstimator
from iv.curves import Curve
from iv.dynamics import EXACT_TOL, solve_closed_form
from iv.linear_model import LinearModel
from iv.moments import MomentLoss
from iv.problem import Problem
from oracles import Product
from oracles.actions import Mixture


class LinearIV(IVEstimator):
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

    def fit(self, X: Any, y: Any, *, instruments: Any = None, sample_weight: Any = None) -> Self:
        """Fit on X (n, columns), y (n,), `instruments` (n, any) and `sample_weight` (n,)."""
        problem = Problem.single(X, y, instruments, sample_weight, self.endogenous)
        (equation,) = problem.equations
        stage, reader = equation.first_stage, equation.reader
        if not stage.identified:
            raise ValueError(
                f"A linear model of {len(stage.correlations)} endogenous columns needs as many"
                f" instruments that move them separately, but has {stage.new_instruments.sum()}"
                " beyond the controls, and they leave some combination unmoved."
            )
        equation.warn_if_weak(stacklevel=3)
        model, level, scale = LinearModel.of(problem, least_f=0), problem.mean, problem.spread
        loss = MomentLoss(problem.moments(level, scale))
        result = solve_closed_form(
            loss, Product(*model.learners), Product(*model.critics), EXACT_TOL
        )
        (line,) = model.lines(result.x.function.functions[0].coefficients, level, scale)
        self.coef_ = np.zeros(len(reader.kept))
        self.coef_[reader.kept] = line.slopes
        self.coef_names_, self.intercept_ = reader.schema.matrix_names, line.intercept
        self._store([Curve(reader, line, 0.0, Mixture())], result)
        return self
