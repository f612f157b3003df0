"""Two-stage least squares, as a game between two linear spans."""

from typing import Any, ClassVar

import numpy as np
from attrs import evolve
from scipy.special import stdtr, stdtrit

from iv.data import Data
from iv.declaration import Condition
from iv.enrichment import warn_if_weak
from iv.first_stage import STRONG_F
from iv.inference.clusters import Clusters
from iv.inference.effect import check_level, coefficient_table
from iv.inference.least_squares import LeastSquares
from iv.inference.strength import weakest
from iv.problem import Problem
from iv.report.summary import Summary
from iv.single import SingleEquation
from iv.solution import Settings, Solution
from oracles import Array, Features


class LinearIV(SingleEquation):
    """min_g max_f Eₙ[2(y − g(X))·f(Z) − f(Z)²] over affine g and f: two-stage least squares.

    `fit` also takes `clusters`, a column of labels. Standard errors are the sandwich's with no
    small-sample factor: robust to heteroskedasticity (HC0), or to dependence within clusters.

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

    def declare(self, X: Any, y: Any, instruments: Any = None, clusters: Any = None) -> Condition:
        return super().declare(X, y, instruments)

    def settings(self, problem: Problem) -> Settings:
        (equation,) = problem.equations or []
        stage = equation.first_stage
        if stage is not None and not stage.identified:
            raise ValueError(
                f"A linear model of {len(stage.correlations)} endogenous columns needs as many"
                f" instruments that move them separately, but has {stage.new_instruments.sum()}"
                " beyond the controls, and they leave some combination unmoved."
            )
        return super().settings(problem)

    def attributes(self, solution: Solution, problem: Problem, data: Data) -> dict[str, Any]:
        (equation,), (curve,) = problem.equations or [], solution.curves
        reader, clusters = curve.reader, Clusters.read(data.named.get("clusters"), data)
        algebra = LeastSquares.of(equation, problem.restrictions[0].outcome)
        mean = equation.weights @ equation.regressors
        terms: Any = getattr(curve.departure, "terms", ())
        slopes = sum((term.rotation[1:, 0] for term in terms), np.zeros(len(mean)))
        line = np.append(curve.predict(mean[None]), curve.scale * slopes)
        own, covariance = algebra.coefficients(line, clusters)
        places = np.append(0, 1 + np.flatnonzero(reader.kept)[equation.independent[0]])
        sizes, full = np.zeros(1 + len(reader.kept)), np.zeros((1 + len(reader.kept),) * 2)
        sizes[places], full[np.ix_(places, places)] = own, covariance
        stages, errors = algebra.first_stages(clusters), np.sqrt(full.diagonal())
        if clusters.codes is not None and solution.weakest >= STRONG_F:
            solution = evolve(solution, weakest=weakest(self.first_stages(problem), clusters))
            warn_if_weak(solution.weakest, reader.label, stacklevel=3)
        fitted = super().attributes(solution, problem, data)
        return fitted | {
            "coef_": sizes[1:],
            "coef_names_": reader.schema.matrix_names,
            "intercept_": float(sizes[0]),
            "covariance_": full,
            "std_errors_": errors[1:],
            "intercept_std_error_": float(errors[0]),
            "first_stage_": {reader.names[column]: stage for column, stage in stages.items()},
            "_test": algebra.anderson_rubin(min(stages), clusters) if len(stages) == 1 else None,
            "_clusters": 1e12 if clusters.codes is None else clusters.count,
            "_facts": fitted["_facts"] | clusters.facts,
        }

    def anderson_rubin(self, level: float = 0.95) -> list[tuple[float, float]]:
        """The values of the one endogenous coefficient that the instruments do not reject, as
        intervals. The set is valid however weak they are. It may be unbounded, or empty if they
        contradict each other."""
        self._curve(None)
        if self._test is None:
            raise ValueError("The Anderson-Rubin set needs exactly one endogenous column.")
        return list(self._test.accepted(check_level(level)))

    @property
    def _is_weak(self) -> bool:
        return bool(self._facts.get("First-stage F", np.inf) < STRONG_F)

    def conf_int(self, level: float = 0.95) -> Array:
        """An interval for each of `coef_`, of shape (coefficients, 2).

        With weak instruments the normal approximation fails. One endogenous coefficient then gets
        the span of its Anderson-Rubin set, and every other interval is unbounded.
        """
        return self._intervals(level)[1:]

    def _critical(self, level: float) -> float:
        """With G clusters, Student's quantile on G − 1 times √(G / (G − 1)). Else G is vast."""
        quantile = stdtrit(self._clusters - 1, (1 + check_level(level)) / 2)
        return float(quantile / (1 - 1 / self._clusters) ** 0.5)

    def _intervals(self, level: float) -> Array:
        self._curve(None)
        errors = np.sqrt(self.covariance_.diagonal())
        margins = self._critical(level) * np.where(self._is_weak & (errors > 0), np.inf, errors)
        intervals = np.append(self.intercept_, self.coef_)[:, None] + np.outer(margins, [-1, 1])
        if self._is_weak and self._test is not None and (accepted := self.anderson_rubin(level)):
            intervals[1 + self.coef_names_.index(*self.first_stage_)] = (
                accepted[0][0],
                accepted[-1][1],
            )
        return intervals

    def summary(self, level: float = 0.95) -> Summary:
        """The coefficients with their intervals, and the first stage."""
        intervals, errors = self._intervals(level), np.sqrt(self.covariance_.diagonal())
        sizes, shown = np.append(self.intercept_, self.coef_), errors > 0
        shown = shown | (sizes != 0)
        p_values = 2 * stdtr(
            self._clusters - 1,
            -np.abs(sizes) / errors.clip(min=1e-300) * (1 - 1 / self._clusters) ** 0.5,
        ) + (np.nan if self._is_weak else 0)
        names = np.array(["Intercept", *self.coef_names_], object)[shown].tolist()
        table = coefficient_table(
            names, sizes[shown], errors[shown], p_values[shown], intervals[shown], level
        )
        facts = {name: value for name, value in self._facts.items() if name != "Game"}
        if self._test is not None:
            spans = [f"[{low:.4g}, {high:.4g}]" for low, high in self.anderson_rubin(level)]
            facts[f"Anderson-Rubin set for {next(iter(self.first_stage_))}"] = (
                " and ".join(spans) or "empty, so the instruments contradict each other"
            )
        weak = "Weak instruments make the standard errors mislead. The intervals allow for that."
        return Summary(
            "Two-stage least squares" if self.first_stage_ else "Least squares",
            facts,
            table,
            [weak] * self._is_weak,
        )
