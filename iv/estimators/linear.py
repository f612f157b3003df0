"""Two-stage least squares and its jackknife, as a game between two linear spans."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from iv.estimators.coefficients import WEAK_NOTE, Coefficients
from iv.estimators.least_squares import LinearFit, linear_fits, overidentification
from iv.estimators.score_tests import Intervals, ScoreTest, WeakestTreatment, anderson_rubin
from iv.estimators.single import SingleEquation
from iv.first_stage.stage import FirstStage
from iv.first_stage.strength import STRONG_F, StagedProblem
from iv.model.data import Data
from iv.model.instrumented import require_identified_line
from iv.model.problem import Problem
from iv.report.exports import Exported
from iv.solution import Settings, Solution
from oracles import Array, Features
from saddleplay.summary import Summary

_SURELY_STRONG = 1000.0  # an F that no allowance for leverage would take below ten
_CHOICES = {"method": ("auto", "2sls", "jackknife"), "cov_type": ("jackknife", "hc0")}


class LinearIV(SingleEquation, Exported):
    """min_g max_f Eₙ[2(y − g(X))·f(Z) − f(Z)²] over affine g and f: two-stage least squares.

    Standard errors allow for uneven noise, and for dependence within the `clusters` that `fit` is
    given.

    Parameters
    ----------
    endogenous
        Columns of X, by name or position; by default all. The others are controls, which join the
        instruments. With `endogenous=[]` and no instruments, this is ordinary least squares.
    method
        "2sls" is two-stage least squares, which many instruments pull toward ordinary least
        squares. "jackknife" leaves each row, or its cluster, out of its own first stage. "auto"
        is the jackknife if the pull may exceed a quarter of a standard error, which needs at least
        two spare instruments.
    cov_type
        "jackknife" restores to each row or cluster the residual that its leverage hides (HC3, or
        CV3 with clusters). "hc0" is the plain sandwich, as in linearmodels.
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
    method_
        "2sls" or "jackknife".
    overidentification_
        The `statistic`, `degrees_of_freedom` and `p_value` of the robust score test that the
        instruments agree. None if there is no spare one.

    >>> rng = np.random.default_rng(0)
    >>> z, confounder = rng.normal(size=(2, 10_000))
    >>> x = z + confounder
    >>> model = LinearIV().fit(x, 2 * x + confounder, instruments=z)
    >>> model.coef_.round(1), model.std_errors_.round(2)
    (array([2.]), array([0.01]))
    """

    method: str = "auto"
    cov_type: str = "jackknife"

    # The classes are fixed and one round solves the game, so these are no parameters here.
    learner: ClassVar[Any] = Features()  # type: ignore[misc]
    adversary: ClassVar[Any] = Features()  # type: ignore[misc]
    n_iter: ClassVar[None] = None  # type: ignore[misc]
    tol: ClassVar[None] = None  # type: ignore[misc]
    n_jobs: ClassVar[None] = None  # type: ignore[misc]
    verbose: ClassVar[None] = None  # type: ignore[misc]

    def settings(self, problem: Problem) -> Settings:
        self._check_choices(_CHOICES)
        (equation,) = problem.equations or []
        require_identified_line(equation)
        return super().settings(problem)

    def leaves_out(self, stage: FirstStage) -> bool:
        return self.method == "jackknife" or (self.method == "auto" and stage.has_many_instruments)

    def solve(self, staged: StagedProblem, warn: bool = True) -> Solution:
        if warn:
            staged.warn(stacklevel=3)
        leaves_out = any(map(self.leaves_out, staged.measured))
        return super().solve(staged.jackknifed() if leaves_out else staged, warn=False)

    def attributes(self, solution: Solution, staged: StagedProblem, data: Data) -> dict[str, Any]:
        (stage,), (curve,) = staged.measured, solution.curves
        equation, encoder, clusters = stage.equation, curve.encoder, data.clusters
        mean = equation.weights @ equation.regressors
        terms: Any = getattr(curve.departure, "terms", ())
        slopes = sum((term.rotation[1:, 0] for term in terms), np.zeros(len(mean)))
        line = np.append(curve.predict(mean[None]), curve.scale * slopes)
        leaves_out = self.leaves_out(stage)
        fit = LinearFit.of(stage.jackknifed if leaves_out else stage, line)

        places = np.append(0, 1 + np.flatnonzero(encoder.kept)[equation.independent])
        sizes, full = np.zeros(1 + len(encoder.kept)), np.zeros((1 + len(encoder.kept),) * 2)
        sizes[places], full[np.ix_(places, places)] = fit.sizes, fit.covariance(self.cov_type)
        errors, names = np.sqrt(full.diagonal()), encoder.schema.matrix_names
        freedom = np.full(len(sizes), clusters.fewest - 1.0)
        if self.cov_type == "jackknife":
            freedom[places] = fit.freedom
        errors[freedom == 0] = np.inf
        tests = dict(zip(places.tolist(), self._tests(stage, line), strict=False))
        table = Coefficients(["Intercept", *names], sizes, errors, freedom, tests)

        stages, test = linear_fits(stage), None
        if len(stages) == 1 and not stage.rests_on_one_cluster:
            slope = sizes[1:][encoder.kept][next(iter(stages))]
            test = anderson_rubin(stage, fit.residual, float(slope))
        agreement = overidentification(stage, fit.residual) if stages else None
        facts = {"Standard errors": f"{clusters.robustness} ({self.cov_type})"}
        facts |= {"Overidentification test": str(agreement)} if agreement else {}
        return super().attributes(solution, staged, data) | {
            "coef_": sizes[1:],
            "coef_names_": names,
            "intercept_": float(sizes[0]),
            "covariance_": full,
            "std_errors_": errors[1:],
            "intercept_std_error_": float(errors[0]),
            "first_stage_": {encoder.names[column]: stage for column, stage in stages.items()},
            "method_": "jackknife" if leaves_out else "2sls",
            "overidentification_": agreement,
            "_coefficients": table,
            "_anderson_rubin": test,
            "_facts": {"Outcome": data.outcome} | staged.facts | facts,
        }

    def _tests(self, stage: FirstStage, line: Array) -> Sequence[ScoreTest | None]:
        """One for each coefficient if the instruments are weak, and otherwise none."""
        strength, clustered = stage.strength, stage.equation.clusters.codes is not None
        if self.cov_type == "jackknife" and clustered and strength < _SURELY_STRONG:
            strength = min(strength, stage.jackknife_f)
        if strength >= STRONG_F:
            return []
        weakest = WeakestTreatment.among([stage])
        return (
            LinearFit.of(stage.jackknifed, line).tests(weakest) if weakest else [None] * len(line)
        )

    def anderson_rubin(self, level: float = 0.95) -> Intervals:
        """The values of the one endogenous coefficient that the instruments do not reject, as
        intervals. The set is valid however weak they are. It may be unbounded, or empty if they
        contradict each other."""
        check_is_fitted(self)
        if self._anderson_rubin is None:
            raise ValueError(
                "The Anderson-Rubin set needs exactly one endogenous column, and instruments that"
                " vary in more than one cluster."
            )
        return list(self._anderson_rubin.accepted(level))

    def conf_int(self, level: float = 0.95) -> Array:
        """An interval for each of `coef_`, of shape (coefficients, 2).

        With weak instruments the normal approximation fails, and each is the span of the values
        that a score test does not reject. With one instrument, the endogenous column's is the span
        of its Anderson-Rubin set.
        """
        check_is_fitted(self)
        return np.asarray(self._coefficients.intervals(level)[1:])

    def summary(self, level: float = 0.95) -> Summary:
        """The coefficients with their intervals, and the first stage."""
        check_is_fitted(self)
        facts, notes = dict(self._facts), [WEAK_NOTE] * bool(self._coefficients.tests)
        notes += self._coefficients.notes
        if self._anderson_rubin is not None:
            spans = " and ".join(f"[{a:.4g}, {b:.4g}]" for a, b in self.anderson_rubin(level))
            name = f"Anderson-Rubin set for {next(iter(self.first_stage_))}"
            facts[name] = spans or "empty, so the instruments contradict each other"
        title = {"2sls": "Two-stage least squares", "jackknife": "Jackknife instrumental variables"}
        return Summary(
            title[self.method_] if self.first_stage_ else "Least squares",
            facts,
            self._coefficients.table(level),
            notes + self._notes,
        )
