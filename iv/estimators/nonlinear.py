"""Estimators of a quantile, and of the mean of a count."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from attrs import evolve
from sklearn.utils import Tags

from iv.estimators.single import SingleEquation
from iv.first_stage.strength import StagedProblem
from iv.model.data import Data
from iv.model.declaration import Condition, Instruments, Unknown
from iv.model.instrumented import require_identified_line
from iv.model.problem import Problem
from iv.regression.partialling import Partialling
from iv.solution import Settings, Solution
from oracles import Array, Features, FunctionClass
from saddleplay.summary import Summary


class NonlinearEquation(SingleEquation):
    """Unless told otherwise, a line is tested against lines, as in `LinearIV`. It has `coef_`,
    `coef_names_` and `intercept_` as that does, with a row for each of several quantiles."""

    def attributes(self, solution: Solution, staged: StagedProblem, data: Data) -> dict[str, Any]:
        fitted = super().attributes(solution, staged, data)
        if staged.problem.is_flexible:
            return fitted
        equation, lines = (staged.problem.equations or [])[0], []
        encoder, X = equation.encoder, equation.regressors[:, equation.independent]
        for curve in solution.curves:
            level, *slopes = Partialling.unweighted(X).slopes(
                curve.predict(equation.regressors)[:, None]
            )[:, 0]
            lines.append(np.zeros(1 + len(encoder.kept)))
            lines[-1][0] = level - X.mean(axis=0) @ slopes
            lines[-1][1 + np.flatnonzero(encoder.kept)[equation.independent]] = slopes
        sizes = np.array(lines if np.ndim(getattr(self, "quantile", 0)) else lines[0])
        names = encoder.schema.matrix_names
        return fitted | {"coef_": sizes[..., 1:], "intercept_": sizes.T[0], "coef_names_": names}

    def summary(self, level: float = 0.95) -> Summary:
        """How the fit went, and a line's coefficients, or else the terms that the data chose."""
        summary = super().summary(level)
        if not hasattr(self, "coef_"):
            return summary
        lines = np.column_stack([np.atleast_1d(self.intercept_), np.atleast_2d(self.coef_)])
        table = {"term": ["Intercept", *self.coef_names_]}
        table |= {curve.name: line for curve, line in zip(self.curves_, lines, strict=True)}
        note = "For a coefficient's standard error, use average_derivative or contrast_effect."
        return evolve(summary, table=table, notes=[*summary.notes, note])

    def adversaries(self, declared: Sequence[Any]) -> list[FunctionClass]:
        is_line = getattr(self.learner, "is_linear", False) and self.adversary is None
        return super().adversaries([Features()] * len(declared) if is_line else declared)

    def settings(self, problem: Problem) -> Settings:
        for equation in () if problem.is_flexible else problem.equations or ():
            require_identified_line(equation)
        return super().settings(problem)


class QuantileIV(NonlinearEquation):
    """g with P(y ≤ g(X) | Z) = `quantile`: the quantile of y if X were set from outside.

    It assumes that a row's rank in y would be alike in distribution under every X. `quantile` is a
    number between 0 and 1, or several. With several, `predict` has a column for each, sorted so
    that they never cross, and an effect has a row for each. `learner=Features()` gives a line. The
    other parameters are those of `MinimaxIV`.

    >>> z, rank, shock = np.random.default_rng(0).normal(size=(3, 20_000))
    >>> x = 1.0 * (z + rank / 2 + shock / 2 > 0)
    >>> model = QuantileIV(quantile=[0.16, 0.84]).fit(x, 2 * x + (1 + x) * rank, instruments=z)
    >>> model.predict([0.0, 1.0]).round() + 0
    array([[-1.,  1.],
           [ 0.,  4.]])
    """

    quantile: Any = 0.5

    def declare(self, X: Any, y: Any, instruments: Any = None) -> list[Condition]:  # type: ignore[override]
        y, given = self._required(y), Instruments(instruments, self.endogenous)
        return [
            Condition((Unknown(name)(X) >= y) - quantile, given=given)
            for name, quantile in self._quantiles().items()
        ]

    def _quantiles(self) -> dict[str, float]:
        """By the name of each one's unknown."""
        named = listed_quantiles(self.quantile)
        return named if np.ndim(self.quantile) else {"g": float(self.quantile)}

    def targets(self) -> Sequence[str]:
        return list(self._quantiles())

    def quantity(self, outcome: str) -> str:
        if np.ndim(self.quantile):
            return f"each conditional quantile of {outcome}"
        return f"the conditional {self.quantile:g} quantile of {outcome}"

    def attributes(self, *fit: Any) -> dict[str, Any]:
        order = np.argsort(list(self._quantiles().values())).argsort()
        return super().attributes(*fit) | {"_ranks": order if np.ndim(self.quantile) else None}

    def predict(self, X: Any, unknown: str | None = None) -> Array:
        """Of shape (n,), or (n, quantiles) for several. `unknown` picks one, as "quantile 0.5"."""
        if getattr(self, "_ranks", None) is None:
            return super().predict(X, unknown)
        each = [NonlinearEquation.predict(self, X, curve.name) for curve in self.curves_]
        ordered = np.sort(np.transpose(each))[:, self._ranks]
        return ordered if unknown is None else ordered[:, self.curves_.index(self._curve(unknown))]


class PoissonIV(NonlinearEquation):
    """The mean exp(g(X)) of a count, or of any y that is not negative. No distribution is assumed.

    `predict` gives exp(g). Effects and bands are about g, so they are in logs: an average
    derivative is a semi-elasticity. `fit` also takes an `exposure` (n,), which multiplies the mean,
    and `predict` then gives a rate. `learner=Features()` makes g a line.

    Parameters
    ----------
    errors
        "multiplicative" is E[y·exp(−g(X)) − 1 | Z] = 0, which holds if what is unobserved scales
        the mean, as a regressor does. "additive" is E[y − exp(g(X)) | Z] = 0. With no endogenous
        column both hold, and the second is Poisson regression, which is far more precise. "auto" is
        that with `endogenous=[]`, and otherwise the first.

    >>> z, hidden = np.random.default_rng(0).normal(size=(2, 20_000)) / 2
    >>> x = z + hidden
    >>> counts = np.random.default_rng(1).poisson(3 * np.exp(x + hidden - 1 / 8))
    >>> PoissonIV().fit(x, counts, instruments=z).predict([0.0, np.log(2)]).round()
    array([3., 6.])
    """

    errors: str = "auto"

    def declare(self, X: Any, y: Any, instruments: Any = None, exposure: Any = None) -> Condition:
        self._check_choices({"errors": ("auto", "multiplicative", "additive")})
        is_regression = self.endogenous is not None and not np.size(self.endogenous)
        is_additive = self.errors == "additive" or (self.errors == "auto" and is_regression)
        mean = np.exp(Unknown("g")(X)) * (1.0 if exposure is None else exposure)
        residual = self._required(y) - mean if is_additive else self._required(y) / mean - 1
        return Condition(residual, given=Instruments(instruments, self.endogenous))

    def _declared(self, *arguments: Any) -> tuple[list[Condition], Data]:
        conditions, data = super()._declared(*arguments)
        counts, exposure = (
            data.product([data.named["y"]], data.weights > 0),
            data.named.get("exposure"),
        )
        if (count := np.count_nonzero(counts < 0)) or not np.any(counts):
            fault = (
                f"negative in {count} rows" if count else "never positive, so its log has no mean"
            )
            raise ValueError(f"PoissonIV's y is {fault}.")
        if exposure is not None and np.any(data.product([exposure], data.weights > 0) <= 0):
            raise ValueError("PoissonIV's exposure must be positive on every row in use.")
        return conditions, data

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags

    def quantity(self, outcome: str) -> str:
        return f"the log of the mean of {outcome}"

    def predict(self, X: Any, unknown: str | None = None) -> Array:
        """exp(g), of shape (n,). With `unknown="g"` it is g itself."""
        values = super().predict(X, unknown)
        return np.exp(values) if unknown is None else values


def listed_quantiles(quantile: Any) -> dict[str, float]:
    """One quantile or several, each by a name such as "quantile 0.5"."""
    listed = np.ravel(np.array(quantile, object)).tolist()
    if not (listed and all(isinstance(q, Real) and 0 < float(q) < 1 for q in listed)):
        raise ValueError(f"quantile must lie between 0 and 1, but is {quantile!r}.")
    named = {f"quantile {q:.6g}": float(q) for q in listed}
    if len(named) < len(listed):
        raise ValueError(f"quantile repeats a value: {quantile!r}.")
    return named
