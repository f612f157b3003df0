"""Any scikit-learn regressor or classifier as an oracle."""

from __future__ import annotations

from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from oracles.actions import Action, Array, Fitted, Function, Mixture
from oracles.base import FunctionClass, Oracle
from oracles.classes.forest import Forest
from oracles.errors import PairingError, UnboundedError
from oracles.objectives import Linear, Objective, Quadratic


@frozen(eq=False)
class Constant(Function):
    """The function that is `level` everywhere."""

    level: float

    def predict(self, X: Any) -> Array:
        return np.full(len(X), self.level)


@frozen(eq=False)
class Prediction(Function):
    """A fitted estimator's predictions, times `scale` and held within ±bound."""

    estimator: Any
    scale: float = 1.0
    bound: float = np.inf

    def predict(self, X: Any) -> Array:
        return np.clip(self.scale * np.ravel(self.estimator.predict(X)), -self.bound, self.bound)


@frozen
class Estimator(FunctionClass):
    """The functions that a scikit-learn regressor or classifier fits. LightGBM's count too.

    A regressor minimises ½ Σ cᵢxᵢ² + Σ bᵢxᵢ by regressing −b/c with weights c. A classifier
    minimises Σ bᵢxᵢ over ±bound by classifying the sign of −b with weights |b|. Each call fits
    a clone, seeded from the game's generator unless the estimator has a seed of its own.

    >>> from sklearn.tree import DecisionTreeClassifier
    >>> oracle = Estimator(DecisionTreeClassifier()).on(np.array([[0.0], [1.0]]), bound=2)
    >>> oracle.minimize(Linear(np.array([3.0, -1.0]))).values
    array([-2.,  2.])
    """

    estimator: Any

    def on(self, X: Array, weights: Array | None = None, bound: float | None = None) -> Oracle:
        return EstimatorOracle(self.estimator, X, bound)


@frozen(eq=False)
class EstimatorOracle(Oracle):
    """`Estimator` on a sample."""

    estimator: Any
    X: Array = field(repr=False)
    bound: float | None = None

    @property
    def size(self) -> int:
        return len(self.X)

    @property
    def exact(self) -> bool:
        return False

    def diameter(self) -> float:
        return 2 * (self.bound or np.inf) * self.size**0.5

    def minimize(
        self,
        objective: Objective,
        previous: Action | None = None,
        rng: np.random.Generator | None = None,
    ) -> Fitted:
        objective = self.separable(objective)
        if not objective.linear.any():
            function: Function = Mixture()
        elif isinstance(objective, Linear):
            function = self._classify(objective, np.random.default_rng(rng))
        else:
            function = self._regress(objective, np.random.default_rng(rng))
        return Fitted(function.predict(self.X), function)

    def _classify(self, objective: Linear, rng: np.random.Generator) -> Function:
        from sklearn.base import is_classifier

        name = type(self.estimator).__name__
        if not is_classifier(self.estimator):
            raise PairingError(
                f"A Linear objective needs a classifier, but {name} is not one. Pass a classifier,"
                " or use a game with a ridge penalty."
            )
        if self.bound is None:
            raise UnboundedError(f"A Linear objective has no minimum over {name} without a bound.")
        labels = -np.sign(objective.linear).astype(int)
        if labels.min() >= 0 or labels.max() <= 0:  # most classifiers refuse a single class
            return Constant(self.bound * float(np.sign(labels.sum())))
        return Prediction(self.fit(labels, np.abs(objective.linear), rng), self.bound)

    def _regress(self, objective: Quadratic, rng: np.random.Generator) -> Function:
        from sklearn.base import is_classifier

        name = type(self.estimator).__name__
        if is_classifier(self.estimator):
            raise PairingError(f"A Quadratic objective needs a regressor, but {name} classifies.")
        weights = np.broadcast_to(objective.curvature, self.size)
        if objective.linear[weights == 0].any():
            raise PairingError(
                f"{name} cannot fit rows that have a slope but no curvature. Use Forest or"
                " Features."
            )
        target = -objective.linear / np.where(weights > 0, weights, 1)
        return Prediction(self.fit(target, weights, rng), bound=self.bound or np.inf)

    def fit(self, target: Array, weights: Array, rng: np.random.Generator) -> Any:
        """Fit a clone on the rows of positive weight."""
        from sklearn import config_context
        from sklearn.base import clone

        model = clone(self.estimator)
        unseeded = [
            name
            for name, value in model.get_params().items()
            if name.endswith("random_state") and value is None
        ]
        model.set_params(**dict.fromkeys(unseeded, int(rng.integers(2**31))))
        rows = weights > 0
        X, target, weights = self.X[rows], target[rows], weights[rows]
        alike = np.ptp(weights) <= 1e-12 * weights.max()
        # Penalties and leaf sizes in other libraries assume weights that average one.
        weighting = {} if alike else {_weight_keyword(model): weights / weights.mean()}
        with config_context(enable_metadata_routing=False):  # routing refuses a step's own keyword
            return model.fit(X, target, **weighting)


def _weight_keyword(model: Any) -> str:
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    if isinstance(model, Pipeline):
        return f"{model.steps[-1][0]}__{_weight_keyword(model[-1])}"
    if not has_fit_parameter(model, "sample_weight"):
        raise PairingError(
            f"This objective weights its rows, but {type(model).__name__}.fit takes no"
            " sample_weight."
        )
    return "sample_weight"


def function_class(part: Any, n_jobs: int | None, subject: str) -> FunctionClass:
    """The class that an estimator's parameter stands for. `subject` names it in the message."""
    if isinstance(part, Forest):
        return evolve(part, n_jobs=n_jobs) if part.n_jobs is None else part
    if isinstance(part, FunctionClass):
        return part
    if hasattr(type(part), "__sklearn_tags__") and hasattr(part, "predict"):
        return Estimator(part)
    found = f"the class {part.__name__}" if isinstance(part, type) else f"a {type(part).__name__}"
    raise PairingError(
        f"{subject} must be a function class, such as Forest(), or a scikit-learn predictor, such"
        f" as Ridge(), but is {found}."
    )
