"""Two-stage least squares, as a game between two linear spans."""

from typing import Any, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from iv.estimators.coefficients import Coefficients
from iv.estimators.least_squares import anderson_rubin, coefficients, linear_fits
from iv.estimators.single import SingleEquation
from iv.first_stage.strength import STRONG_F, StagedProblem
from iv.model.data import Data
from iv.model.problem import Problem
from iv.report.summary import Summary
from iv.solution import Settings, Solution
from oracles import Array, Features


class LinearIV(SingleEquation):
    """min_g max_f Eₙ[2(y − g(X))·f(Z) − f(Z)²] over affine g and f: two-stage least squares.

    Standard errors are the sandwich's with no small-sample factor: robust to heteroskedasticity
    (HC0), or to dependence within the `clusters` that `fit` is given. Without clusters, they
    allow for the degrees of freedom that absorbed fixed effects take.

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
        reference, gets zero, as does a control that only repeats earlier ones. A control of more
        than 50 levels is absorbed, and has `fixed_effects_` instead.
    std_errors_, intercept_std_error_, covariance_
        The covariance has the intercept first.
    first_stage_
        For each endogenous column's name: its `f`, `robust_f` and `partial_r2`.

    >>> rng = np.random.default_rng(0)
    >>> z, confounder = rng.normal(size=(2, 10_000))
    >>> x = z + confounder
    >>> model = LinearIV().fit(x, 2 * x + confounder, instruments=z)
    >>> model.coef_.round(1), model.std_errors_.round(2)
    (array([2.]), array([0.01]))
    """

    # The classes are fixed and one round solves the game, so these are no parameters here.
    learner: ClassVar[Any] = Features()  # type: ignore[misc]
    adversary: ClassVar[Any] = Features()  # type: ignore[misc]
    n_iter: ClassVar[None] = None  # type: ignore[misc]
    tol: ClassVar[None] = None  # type: ignore[misc]
    n_jobs: ClassVar[None] = None  # type: ignore[misc]
    verbose: ClassVar[None] = None  # type: ignore[misc]

    def settings(self, problem: Problem) -> Settings:
        (equation,) = problem.equations or []
        found = equation.collinearity
        if found is not None and not found.identified:
            raise ValueError(
                f"A linear model of {found.new_endogenous.sum()} endogenous columns needs as many"
                f" instruments that move them separately, but has {found.new_instruments.sum()}"
                " beyond the controls, and they leave some combination unmoved."
            )
        return super().settings(problem)

    def attributes(self, solution: Solution, staged: StagedProblem, data: Data) -> dict[str, Any]:
        (stage,), (curve,) = staged.measured, solution.curves
        equation, encoder, clusters = stage.equation, curve.encoder, data.clusters
        mean = equation.weights @ equation.regressors
        terms: Any = getattr(curve.departure, "terms", ())
        slopes = sum((term.rotation[1:, 0] for term in terms), np.zeros(len(mean)))
        line = np.append(curve.predict(mean[None]), curve.scale * slopes)
        own, covariance = coefficients(stage, line)
        places = np.append(0, 1 + np.flatnonzero(encoder.kept)[equation.independent])
        sizes, full = np.zeros(1 + len(encoder.kept)), np.zeros((1 + len(encoder.kept),) * 2)
        sizes[places], full[np.ix_(places, places)] = own, covariance
        stages, errors = linear_fits(stage), np.sqrt(full.diagonal())
        fitted, names = super().attributes(solution, staged, data), encoder.schema.matrix_names
        table = Coefficients(
            ["Intercept", *names],
            sizes,
            errors,
            None if clusters.codes is None else clusters.count,
            bool(staged.strength < STRONG_F),
            (1 + np.flatnonzero(encoder.kept)[list(stages)]).tolist(),
            anderson_rubin(stage) if len(stages) == 1 and not stage.rests_on_one_cluster else None,
        )
        return fitted | {
            "coef_": sizes[1:],
            "coef_names_": names,
            "intercept_": float(sizes[0]),
            "covariance_": full,
            "std_errors_": errors[1:],
            "intercept_std_error_": float(errors[0]),
            "first_stage_": {encoder.names[column]: stage for column, stage in stages.items()},
            "_coefficients": table,
            "_facts": staged.facts | {"Standard errors": clusters.robustness},
        }

    def anderson_rubin(self, level: float = 0.95) -> list[tuple[float, float]]:
        """The values of the one endogenous coefficient that the instruments do not reject, as
        intervals. The set is valid however weak they are. It may be unbounded, or empty if they
        contradict each other."""
        check_is_fitted(self)
        return self._coefficients.accepted(level)

    def conf_int(self, level: float = 0.95) -> Array:
        """An interval for each of `coef_`, of shape (coefficients, 2).

        With weak instruments the normal approximation fails. One endogenous coefficient then gets
        the span of its Anderson-Rubin set, and every other interval is unbounded.
        """
        check_is_fitted(self)
        return self._coefficients.intervals(level)[1:]

    def summary(self, level: float = 0.95) -> Summary:
        """The coefficients with their intervals, and the first stage."""
        check_is_fitted(self)
        return self._coefficients.summary(self._facts, level)
