"""From an ensemble estimator's parameters to a game, and from its result to curves."""

import warnings
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from attrs import evolve
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_scalar

from games import Result
from iv import dynamics
from iv.base import IVEstimator
from iv.curves import Curve, Line
from iv.enrichment import enrich
from iv.equation import Equation
from iv.first_stage import STRONG_F, effective_rows
from iv.linear_model import LinearModel
from iv.moments import MomentLoss
from iv.problem import Problem
from oracles import Array, Estimator, Forest, FunctionClass, Oracle, PairingError, Product, SoftVote

_TEXTBOOK_ROUNDS = 100


@dataclass(kw_only=True, eq=False, repr=False)
class Ensemble(IVEstimator):
    """The shared parameters and fit. `EnsembleIV` documents them."""

    learner: Any = None
    adversary: Any = None
    n_iter: int | None = None
    tol: float | None = None
    baseline: str = "auto"
    dynamics: str = "adaptive"
    n_jobs: int | None = None
    verbose: bool | None = None

    default_learner: ClassVar[Forest] = Forest(n_trees=4, max_depth=3, min_leaf=5)
    default_adversary: ClassVar[Forest] = Forest(n_trees=8, max_depth=3, min_leaf=5)

    def _bounds(self, count: int) -> list[float | None] | None:
        """Each function's bound, where None asks for the default; None if there is no bound."""
        return None

    def _ridge(self, problem: Problem) -> Array | None:
        """The ridge weights, of shape (functions, n)."""
        return None

    def _critic(self, oracle: Oracle) -> Oracle:
        """The adversary's oracle for one moment."""
        return oracle

    def _fit(self, problem: Problem) -> None:
        self._check_parameters()
        equations, is_textbook = problem.equations, self.dynamics == "textbook"
        enriched, powers = zip(*map(enrich, equations), strict=True)
        for equation in enriched:
            equation.warn_if_weak(stacklevel=4)
        learners = self._classes("learner", self.default_learner, len(equations))
        critics = self._classes("adversary", self.default_adversary, len(equations))
        bounds = self._bounds(len(equations))

        # A limit that the user put on g itself must not move to g's departure from a line.
        limited = any(bounds or ()) or any(learner.has_units for learner in learners)
        automatic = "zero" if is_textbook or limited else "linear"
        baseline = automatic if self.baseline == "auto" else self.baseline
        in_units = is_textbook or any(each.has_units for each in learners + critics)
        level, scale = problem.mean * (baseline != "zero"), 1.0 if in_units else problem.spread
        moments, ridge = problem.moments(level, scale), self._ridge(problem)
        linear = None
        if baseline != "zero":
            least_f = STRONG_F if baseline == "linear" else None
            linear = LinearModel.of(evolve(problem, equations=enriched), least_f)
        loss = MomentLoss(moments, ridge, None if linear is None else linear.free_terms(moments))

        reach = dynamics.reach(loss, is_textbook)
        oracles = []
        for j, (learner, equation) in enumerate(zip(learners, equations, strict=True)):
            if bounds is None:
                oracle = learner.on(equation.regressors, equation.support)
            else:
                oracle = self._bounded(learner, equation, (bounds[j] or 0) / scale, reach)
            if linear is not None and not oracle.exact:
                oracle = linear.beyond(j, oracle, equation.support)
            oracles.append(oracle)
        pairs = zip(critics, equations, strict=True)
        critic = Product(*(self._critic(each.on(e.instruments, e.weights)) for each, e in pairs))
        result = self._play(loss, Product(*oracles), critic, (problem.spread / scale) ** 2)

        lines = [Line(0.0, np.zeros(len(equation.endogenous))) for equation in equations]
        if linear is not None and loss.free is not None:
            sizes = -loss.free.solver @ MomentLoss(moments).residuals(result.x)
            fitted = zip(linear.lines(sizes, level, scale), powers, strict=True)
            lines = [evolve(line, powers=own) for line, own in fitted]
        parts = zip(equations, lines, result.x.function.functions, strict=True)
        self._store([Curve(e.reader, line, scale, function) for e, line, function in parts], result)
        self.scale_ = scale

    def _bounded(
        self, learner: FunctionClass, equation: Equation, given: float, reach: float
    ) -> Oracle:
        """The learner's oracle within the `given` bound. Zero asks for the default, `reach`."""
        if (
            isinstance(learner, Forest)
            and learner.criterion is None
            and self.dynamics != "textbook"
        ):
            learner = evolve(learner, criterion=SoftVote(reach))
        bound = given or (None if learner.has_units else reach)
        return learner.on(equation.regressors, equation.support, bound)

    def _play(self, loss: MomentLoss, learner: Product, critic: Product, variance: float) -> Result:
        rng = np.random.default_rng(self.random_state)
        tol = None if self.tol is None else self.tol * variance
        options: dict[str, Any] = {"random_state": rng, "progress": self.verbose}
        if self.dynamics == "textbook":
            game = dynamics.textbook(loss, learner, critic)
            result = game.play(self.n_iter or _TEXTBOOK_ROUNDS, tol, **options)
            if result.upper > dynamics.unexplained(loss):
                _warn("The textbook dynamics ended worse than g = 0. Use dynamics='adaptive'.")
        else:
            if tol is None and learner.exact and critic.exact:
                tol = dynamics.EXACT_TOL * variance
            elif tol is None:
                tol = dynamics.resolution(loss, critic, rng, variance)
                options |= {"min_rounds": dynamics.least_rounds(loss), "check_every": 20}
            if dynamics.has_closed_form(learner, critic):
                result = dynamics.solve_closed_form(loss, learner, critic, tol)
            else:
                game = dynamics.adaptive(loss, learner, critic)
                result = game.play(self.n_iter or dynamics.most_rounds(game), tol, **options)
        if tol is not None and not result.converged:
            _warn(
                f"{result.message} (See n_iter and tol.) If more rounds do not help, no function of"
                " the learner's class satisfies the moment condition."
            )
        return result

    def _classes(self, name: str, default: Forest, count: int) -> list[FunctionClass]:
        classes = []
        for given in _per_function(name, getattr(self, name), count):
            chosen = default if given is None else given
            if isinstance(chosen, Forest) and chosen.n_jobs is None:
                chosen = evolve(chosen, n_jobs=self.n_jobs)
            elif hasattr(chosen, "fit") and hasattr(chosen, "predict"):
                chosen = Estimator(chosen)
            if not isinstance(chosen, FunctionClass):
                raise PairingError(
                    f"{type(self).__name__}'s {name} must be a function class, such as Forest() or"
                    f" Features(), or a scikit-learn predictor, but is a {type(chosen).__name__}."
                )
            classes.append(chosen)
        return classes

    def _check_parameters(self) -> None:
        choices = {
            "dynamics": ("adaptive", "textbook"),
            "baseline": ("auto", "linear", "mean", "zero"),
        }
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise ValueError(
                    f"{name} must be one of {allowed}, but is {getattr(self, name)!r}."
                )
        if self.n_iter is not None:
            check_scalar(self.n_iter, "n_iter", Integral, min_val=1)
        if self.tol is not None:
            check_scalar(self.tol, "tol", Real, min_val=0)


@dataclass(kw_only=True, eq=False, repr=False)
class Bounded(Ensemble):
    """Functions held within a bound."""

    bound: Any = None

    def _bounds(self, count: int) -> list[float | None]:
        return _positive("bound", self.bound, count)


@dataclass(kw_only=True, eq=False, repr=False)
class Ridged(Ensemble):
    """Functions held by a ridge penalty."""

    mu: Any = None

    def _ridge(self, problem: Problem) -> Array:
        # A moment's noise has variance 1/n, so a ridge of that order is a prior of fixed strength.
        default = 5 / min(effective_rows(equation.weights) for equation in problem.equations)
        pairs = zip(
            _positive("mu", self.mu, len(problem.equations)), problem.equations, strict=True
        )
        return np.array([(mu or default) * equation.support for mu, equation in pairs])


def _per_function(name: str, value: Any, count: int) -> list[Any]:
    """One value for each unknown function, from one for all or from a tuple of them."""
    if not isinstance(value, tuple | list):
        return [value] * count
    if len(value) != count:
        raise ValueError(f"{name} must be one value, or {count} of them, but has {len(value)}.")
    return list(value)


def _positive(name: str, value: Any, count: int) -> list[float | None]:
    values = _per_function(name, value, count)
    for each in values:
        if each is not None and not (isinstance(each, Real) and 0 < float(each) < np.inf):
            raise ValueError(f"{name} must be a positive number or None, but is {each!r}.")
    return values


def _warn(message: str) -> None:
    warnings.warn(message, ConvergenceWarning, stacklevel=5)
