"""What all boosters share: reading data, choosing weak learners, and reporting."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from attrs import evolve
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_scalar, get_tags
from sklearn.utils.validation import check_is_fitted, column_or_1d

from oracles import Array, Criterion, Estimator, Forest, FunctionClass, PairingError
from oracles.classes.adapter import function_class
from oracles.trees.model import Trees
from oracles.trees.regions import Region, regions
from saddleplay.estimators import GameEstimator
from saddleplay.tables.schema import Schema
from saddleplay.tables.table import Table, check_aligned, read_weights
from saddleplay.threads import using_threads


class TrainingSet(NamedTuple):
    """Rows of positive weight. `y` is (n,), or ±1 of shape (classes, n) beyond two classes."""

    X: Array
    y: Array
    weights: Array
    labels: Sequence[Table] = ()
    """The columns of any subgroups."""

    @property
    def classes(self) -> int:
        """The number of classes, if y is labels."""
        return 2 if self.y.ndim == 1 else len(self.y)

    def take(self, rows: Array) -> "TrainingSet":
        return TrainingSet(
            self.X[rows], np.ascontiguousarray(self.y[..., rows]), self.weights[rows]
        )


@dataclass(kw_only=True, eq=False, repr=False)
class Booster(GameEstimator):
    """A committee of weak learners. A subclass says which game chooses them."""

    n_estimators: int = 100
    max_depth: int | None = 3
    max_leaves: int | None = None
    min_leaf: float | None = None
    learner: Any = None
    random_state: Any = None
    n_jobs: int | None = None
    verbose: bool | None = None

    _votes: ClassVar[bool] = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on X (n, columns), y (n,) and `sample_weight` (n,). X may hold NaN and text."""
        return self._fit(X, y, sample_weight, [])

    def _fit(self, X: Any, y: Any, sample_weight: Any, labels: Sequence[Table]) -> Self:
        check_scalar(self.n_estimators, "n_estimators", Integral, min_val=1)
        table = Table.read(X, "X", vector_allowed=False)
        target = Table.read_labels(self._required(y), "y")
        given = [] if sample_weight is None else [Table.read(sample_weight, "sample_weight")]
        check_aligned(table, target, *given, *labels)
        if np.asarray(y).ndim == 2:
            column_or_1d(y, warn=True)  # scikit-learn's warning about a column vector
        weights = read_weights(given[0]) if given else np.ones(len(table))
        used = weights > 0
        table, target, weights = table.take(used), target.take(used), weights[used]
        schema, (y, classes) = Schema.learn(table), self._encode_target(target)
        X, labels = (
            schema.encode(table, allow_nan=self._allows_nan),
            [each.take(used) for each in labels],
        )
        sample = TrainingSet(X, y, weights / weights.max(), labels)
        with using_threads(self.n_jobs):
            fitted = self._boost(sample, np.random.default_rng(self.random_state))
        return self._store(table, fitted | classes | {"schema_": schema})

    def regions(self, stage: int, output: int = 0) -> list[Region]:
        """The leaves of one stage's tree, each with what it adds to the score. Print them to read.

        With more than two classes, `output` is the position of a class in `classes_`.
        """
        check_is_fitted(self)
        functions, weight = self.committee_.stages[stage]
        if not isinstance(functions[output], Trees):
            raise TypeError(
                "Only the built-in trees have regions. Inspect committee_.stages instead."
            )
        return regions(functions[output], self.schema_.matrix_names, weight)

    @property
    def n_estimators_(self) -> int:
        """The number of stages kept."""
        return len(self.committee_.stages)

    @property
    def estimator_weights_(self) -> Array:
        """Each stage's weight in the committee."""
        return np.array([stage.weight for stage in self.committee_.stages])

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the gain of all splits."""
        check_is_fitted(self)
        origins = self.schema_.origins
        gains = np.bincount(origins, self.committee_.importances(len(origins), self._votes))
        return gains / (gains.sum() or 1.0)

    @property
    def _allows_nan(self) -> bool:
        """A scikit-learn learner refuses NaN by itself, if it must."""
        return isinstance(self.learner, Forest | Estimator) or not isinstance(
            self.learner, FunctionClass
        )

    def _encode_target(self, target: Table) -> tuple[Array, dict[str, Any]]:
        """The sample's y, and any attributes that decode it."""
        return Table.read(target.columns[0], "y").vector(), {}

    @abstractmethod
    def _boost(self, sample: TrainingSet, rng: np.random.Generator) -> dict[str, Any]:
        """The `committee_`, and the other attributes of a fit."""

    def _functions(
        self, criterion: Criterion | None = None, min_leaf: float = 0
    ) -> Forest | Estimator:
        """The weak learners' class. The arguments are defaults for the trees."""
        learner = self.learner
        if learner is None:
            least = min_leaf if self.min_leaf is None else self.min_leaf
            learner = Forest(max_depth=self.max_depth, max_leaves=self.max_leaves, min_leaf=least)
        functions = function_class(learner, self.n_jobs, f"{type(self).__name__}'s learner")
        if isinstance(functions, Forest):
            return evolve(functions, criterion=functions.criterion or criterion)
        if not isinstance(functions, Estimator):
            raise PairingError(
                f"{type(self).__name__}'s learner must be a Forest or a scikit-learn predictor, but"
                f" is a {type(learner).__name__}."
            )
        return functions

    def _matrix(self, X: Any) -> Array:
        check_is_fitted(self)
        table = Table.read(X, "X", vector_allowed=False)
        if table.names is None and len(table.columns) != self.n_features_in_:
            raise ValueError(
                f"X has {len(table.columns)} features, but {type(self).__name__} is expecting"
                f" {self.n_features_in_} features as input."
            )
        return self.schema_.encode(self.schema_.without_unseen(table), allow_nan=self._allows_nan)

    def _scores(self, X: Any) -> Array:
        matrix = self._matrix(X)
        with using_threads(self.n_jobs):
            return _by_row(self.committee_.scores(matrix))

    def _staged_scores(self, X: Any) -> Iterator[Array]:
        matrix = self._matrix(X)
        return map(_by_row, self.committee_.staged_scores(matrix))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        outside = isinstance(self.learner, BaseEstimator)
        tags.input_tags.allow_nan = (
            self._allows_nan if not outside else get_tags(self.learner).input_tags.allow_nan
        )
        return tags


def _by_row(scores: Array) -> Array:
    return scores[0] if len(scores) == 1 else scores.T
