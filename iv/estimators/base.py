"""The scikit-learn estimator that a declaration becomes."""

from __future__ import annotations

import inspect
import warnings
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Self, dataclass_transform

import attrs
import numpy as np
from sklearn.base import RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from iv.estimators.parameters import parameter_attributes, strengths
from iv.estimators.score import violation
from iv.first_stage.stage import FirstStage
from iv.first_stage.strength import STRONG_F, StagedProblem, warn_if_weak
from iv.model.binding import bind
from iv.model.curves import Curve, terms_table
from iv.model.data import Data, as_operand
from iv.model.declaration import Condition, Unknown
from iv.model.problem import Problem
from iv.model.support import Support
from iv.solution import Settings, Solution
from iv.solvers import nonlinear, on_moments, on_rows
from iv.solvers.learned_instruments import reads_many, with_learned_instruments
from iv.solvers.leveling import started
from iv.solvers.networks import frozen_networks, has_networks
from oracles import (
    Array,
    Automatic,
    FunctionClass,
    Sieve,
)
from oracles.classes.adapter import function_class
from saddleplay.estimators import GameEstimator
from saddleplay.summary import Summary
from saddleplay.threads import one_blas_thread, using_threads

_as_parameters = dataclass(kw_only=True, eq=False, repr=False)


@dataclass_transform(kw_only_default=True, eq_default=False)
@_as_parameters
class MomentEstimator(RegressorMixin, GameEstimator):
    """Subclass this and write `declare`. The objective is the sum, over its conditions, of
    max_f Eₙ[2·residual·f − f²], plus the unknowns' penalties.

    An annotated class attribute becomes a parameter, and a keyword of `declare` becomes one of
    `fit` and `score`.

    Parameters
    ----------
    learner, adversary
        The function classes that the declaration leaves open: one for all, or a tuple with one per
        unknown and one per condition. By default `oracles.Automatic`.
    n_iter, tol
        The most rounds, and the gap at which to stop, as a share of the outcome's variance. For a
        nonlinear fit between sieves, `n_iter` is the most linear games.
    random_state, n_jobs, verbose
        The seed; threads for trees; and the progress bar, which by default shows on long fits.

    Attributes
    ----------
    result_
        The game's result, without the actions. Its values are in units of `scale_`².
    choices_
        The terms that the data chose, if the classes are sieves with no fixed penalty.
    fixed_effects_
        For each absorbed control of the function that `predict` means, the effect of each level.
    parameters_, std_errors_
        Each `Parameter`'s estimate and standard error, by name. `covariance_` is in their order.
    overidentification_
        With parameters, the `statistic`, `degrees_of_freedom` and `p_value` of the test that the
        spare moments hold. None if there is none.

    >>> class Regression(MomentEstimator):
    ...     def declare(self, X, y):
    ...         return Condition(y - Unknown()(X), given=X)
    >>> x = np.linspace(-2, 2, 200)
    >>> Regression().fit(x, x**2).predict([1.0]).round(2)
    array([1.])
    """

    learner: Any = None
    adversary: Any = None
    n_iter: int | None = None
    tol: float | None = None
    random_state: Any = None
    n_jobs: int | None = None
    verbose: bool | None = None

    predicts: ClassVar[str | None] = None
    """The unknown that `predict` and the effects mean. By default the only one, or that reads X."""
    default_learner: ClassVar[FunctionClass] = Automatic()
    default_adversary: ClassVar[FunctionClass] = Automatic()

    def __init_subclass__(cls, **options: Any) -> None:
        _as_parameters(cls)
        if "declare" in vars(cls):
            # Data that the declaration names is always wanted, so routing needs no request for it.
            names = [
                *list(inspect.signature(cls.declare).parameters)[3:],
                "sample_weight",
                "clusters",
            ]
            for method in ("fit", "score"):
                request = dict.fromkeys(names, True)
                setattr(cls, f"_{cls.__name__}__metadata_request__{method}", request)
        super().__init_subclass__(**options)

    @abstractmethod
    def declare(self, X: Any, y: Any) -> Condition | Sequence[Condition]:
        """The moment conditions, on the data as the user gave it."""

    def fit(
        self, X: Any, y: Any = None, *, sample_weight: Any = None, clusters: Any = None, **data: Any
    ) -> Self:
        """Fit on X (n, columns), y (n,), and the declaration's other data, all of n rows.

        `clusters` labels the groups of rows whose noise may be dependent. There must be ten. Two
        columns of labels cluster both ways.
        """
        with using_threads(self.n_jobs), one_blas_thread():
            staged, tables = self.prepare(X, y, sample_weight, clusters, data)
            fitted = self.attributes(self.solve(staged), staged, tables)
        return self._store(tables.whole(X, "X"), fitted)

    def play(
        self, X: Any, y: Any = None, *, sample_weight: Any = None, clusters: Any = None, **data: Any
    ) -> Solution:
        """Do what `fit` does, but return the game and its whole result, and store nothing."""
        return self.solve(self.prepare(X, y, sample_weight, clusters, data)[0])

    def predict(self, X: Any, unknown: str | None = None) -> Array:
        """The function that `predicts` means, or the named one, on rows of its argument."""
        with using_threads(self.n_jobs), one_blas_thread():
            return self._curve(unknown)(X)

    def _curve(self, name: str | None) -> Curve:
        check_is_fitted(self)
        return self.curves_[
            find_unknown(name or self._target, [each.name for each in self.curves_])
        ]

    @property
    def fixed_effects_(self) -> dict[str, dict[Any, float]]:
        curve = self._curve(None)
        schema, pairs = (
            curve.encoder.schema,
            zip(curve.encoder.schema.absorbed, curve.fixed_effects, strict=True),
        )
        return {
            schema.name(k): dict(zip(schema.levels[k] or (), own.tolist(), strict=True))
            for k, own in pairs
        }

    def outside_support(self, X: Any, unknown: str | None = None) -> Array:
        """The mask of the rows of X where a prediction is an extrapolation. Such a row has a value
        beyond its column's range in the fit, or is farther from the centre, in Mahalanobis
        distance, than any row was."""
        curve = self._curve(unknown)
        return self._supports[curve.name].excludes(curve.encoder(X))

    def score(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, clusters: Any = None, **data: Any
    ) -> float:
        """Minus an unbiased estimate of Σ E[E[residual | given]²] on these rows, which should be
        new ones. It is zero at the truth, give or take noise. R² would reward the confounded
        fit."""
        check_is_fitted(self)
        conditions, tables = self._declared(X, y, sample_weight, clusters, data)
        curves = {curve.name: curve for curve in self.curves_}
        return -violation(conditions, tables, curves, getattr(self, "parameters_", {}))

    def conf_int(self, level: float = 0.95) -> Any:
        """Each `Parameter`'s interval, by name. If its instruments are weak, that is the span of
        the values that a score test does not reject."""
        check_is_fitted(self)
        if (table := self._coefficients) is None:
            raise ValueError(
                "This model has no Parameter. For an interval, use one of its effects."
            )
        return dict(zip(table.names, map(tuple, table.intervals(level).tolist()), strict=True))

    def summary(self, level: float = 0.95) -> Summary:
        """How the fit went, and any parameters, or else the terms that the data chose."""
        check_is_fitted(self)
        weak = self._facts.get("First-stage F", np.inf) < STRONG_F
        notes = ["The instruments are weak."] * weak + self._notes
        table = (
            self._coefficients.table(level) if self._coefficients else terms_table(self.choices_)
        )
        return Summary(type(self).__name__, self._facts, table, notes)

    def targets(self) -> Sequence[str]:
        """The unknowns of which an effect has a row each, if not the one that `predicts` means."""
        return ()

    def quantity(self, outcome: str) -> str:
        """What that unknown stands for, in words, given the outcome's name."""
        return outcome

    def _declared(
        self, X: Any, y: Any, sample_weight: Any, clusters: Any, data: dict[str, Any]
    ) -> tuple[list[Condition], Data]:
        try:
            inspect.signature(self.declare).bind(X, y, **data)
        except TypeError as error:
            takes = list(inspect.signature(self.declare).parameters)[2:]
            raise TypeError(f"{type(self).__name__} takes the data {takes}: {error}.") from None
        named = {"X": X} | {name: as_operand(value) for name, value in {"y": y, **data}.items()}
        tables = Data(named, sample_weight, clusters)
        declared = self.declare(X, named["y"], **{name: named[name] for name in data})
        conditions = list(declared) if isinstance(declared, Sequence) else [declared]
        if not conditions or not all(isinstance(each, Condition) for each in conditions):
            raise TypeError("declare must return a Condition, or a list of them.")
        return conditions, tables

    def prepare(
        self, X: Any, y: Any, sample_weight: Any, clusters: Any, data: dict[str, Any]
    ) -> tuple[StagedProblem, Data]:
        """The declaration on this data with its first stages, and the tables that were read."""
        conditions, tables = self._declared(X, y, sample_weight, clusters, data)
        with using_threads(self.n_jobs), one_blas_thread():
            problem = self._bound(conditions, tables)
            settings = self.settings(problem)  # bad parameters are refused before any long work
            if any(map(reads_many, problem.conditions)):
                problem = self._bound(
                    with_learned_instruments(conditions, problem, settings), tables
                )
            staged = StagedProblem.of(problem)
            return self._with_frozen_networks(staged) if has_networks(problem) else staged, tables

    def _bound(self, conditions: Sequence[Condition], data: Data) -> Problem:
        problem = bind(conditions, data, self)
        return started(problem) if problem.is_nonlinear else problem

    def _with_frozen_networks(self, staged: StagedProblem) -> StagedProblem:
        """For a nonlinear problem they are trained again, on the tangents at a first solution."""
        settings = self.settings(staged.problem)
        first = frozen_networks(staged, staged.problem, settings)
        if not staged.problem.is_nonlinear:
            return first
        tangents = [each.tangent.problem for each in self.solve(first, warn=False).descents]
        return frozen_networks(staged, staged.problem.joined(tangents), settings)

    def unknowns(self, declared: Sequence[Unknown], weights: Sequence[Array]) -> list[Unknown]:
        """The unknowns with their open parts filled in. `weights` are the conditions'."""
        given = [unknown.learner for unknown in declared]
        pairs = zip(declared, self._classes("learner", given, self.default_learner), strict=True)
        return [attrs.evolve(unknown, learner=learner) for unknown, learner in pairs]

    def adversaries(self, declared: Sequence[Any]) -> list[FunctionClass]:
        """Each condition's class of critics, where None is left open."""
        classes = self._classes("adversary", declared, self.default_adversary)
        return [each.as_critic() for each in classes]

    def settings(self, problem: Problem) -> Settings:
        """How to play. A declared ridge or bound is on g itself, so it leaves no baseline."""
        if self.n_iter is not None:
            check_scalar(self.n_iter, "n_iter", Integral, min_val=1)
        if self.tol is not None:
            check_scalar(self.tol, "tol", Real, min_val=0)
        unknowns = [domain.unknown for domain in problem.domains]
        sides = [(u.learner, u.player) for u in unknowns]
        sides += [(each.adversary, each.player) for each in problem.conditions]
        limited = any(each.ridge or each.bound for each in unknowns)
        return Settings(
            n_iter=self.n_iter,
            tol=self.tol,
            random_state=self.random_state,
            verbose=self.verbose,
            baseline="zero" if limited else "auto",
            on_moments=all(isinstance(kind, Sieve) and not other for kind, other in sides),
        )

    def leaves_out(self, stage: FirstStage) -> bool:
        """Whether a linear step on this stage leaves each cluster out of its own instrument."""
        return True

    def solve(self, staged: StagedProblem, warn: bool = True) -> Solution:
        """Play the problem's game. Unless `warn`, the caller reports weakness and convergence."""
        with using_threads(self.n_jobs), one_blas_thread():
            settings = self.settings(staged.problem)
            if warn:
                staged.warn(stacklevel=3)
            solver = on_moments if settings.on_moments else on_rows
            solution = (nonlinear if staged.problem.is_nonlinear else solver).solve(
                staged, settings
            )
        if warn:
            warn_of_solution(solution, stacklevel=3)
        return solution

    def attributes(self, solution: Solution, staged: StagedProblem, data: Data) -> dict[str, Any]:
        """What a fit stores. None of it has a value for each row."""
        own: dict[str, Any] = {"_facts": {}, "_notes": [], "_coefficients": None}
        if solution.parameters is not None:
            own = parameter_attributes(solution.parameters, staged.problem)
            own["_facts"]["Outcome"] = data.outcome
        return own | {
            "curves_": solution.curves,
            "result_": attrs.evolve(solution.result, x=None, y=None, run=None),
            "scale_": solution.scale,
            "choices_": solution.choices,
            "n_iter_": solution.result.rounds,
            "_target": self.predicts or data.sole_unknown,
            "_supports": {
                domain.unknown.name: Support.of(domain) for domain in staged.problem.domains
            },
            "_facts": staged.facts | {"Game": solution.account} | own["_facts"],
            "_notes": list(dict.fromkeys([*staged.notes, *solution.notes, *own["_notes"]])),
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # the best score is zero, not an R² of one
        return tags

    def _check_choices(self, choices: dict[str, tuple[str, ...]]) -> None:
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise ValueError(
                    f"{name} must be one of {allowed}, but is {getattr(self, name)!r}."
                )

    def _classes(self, name: str, declared: Sequence[Any], default: Any) -> list[FunctionClass]:
        pairs = zip(declared, one_each(name, getattr(self, name), len(declared)), strict=True)
        chosen = (next(part for part in (*pair, default) if part is not None) for pair in pairs)
        return [
            function_class(part, self.n_jobs, f"{type(self).__name__}'s {name}") for part in chosen
        ]


def warn_of_solution(solution: Solution, stacklevel: int) -> None:
    """Of a game that did not end well, a mass point, and parameters that are weakly identified."""
    if solution.shortfall:
        warnings.warn(solution.shortfall, ConvergenceWarning, stacklevel=stacklevel + 1)
    for note in solution.notes:
        warnings.warn(note, stacklevel=stacklevel + 1)
    if (fit := solution.parameters) is not None:
        each = strengths(fit, solution.descents[0].tangent.problem)
        weakest = int(each.argmin())
        hint = " An unknown function could take its place." * bool(fit.absorbed[weakest])
        warn_if_weak(each[weakest], fit.names[weakest], stacklevel + 1, hint)


def one_each(name: str, value: Any, count: int) -> list[Any]:
    """One value for each of `count` parts, from one for all or from a tuple of them."""
    if not isinstance(value, tuple | list):
        return [value] * count
    if len(value) != count:
        raise ValueError(f"{name} must be one value, or {count} of them, but has {len(value)}.")
    return list(value)


def find_unknown(name: str | None, names: Sequence[str]) -> int:
    """The number of an unknown. None means that nothing singles one out."""
    if not names:
        raise ValueError("This model has no unknown function. Read parameters_ and conf_int().")
    if name is None or name not in names:
        fault = (
            "It is not clear which unknown is meant"
            if name is None
            else f"There is no unknown {name!r}"
        )
        raise ValueError(f"{fault}. Pass unknown= with one of {list(names)}.")
    return list(names).index(name)
