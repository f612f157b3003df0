"""What all boosters share: reading data, playing the game, stopping early and reporting."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from attrs import evolve
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import train_test_split
from sklearn.utils import Tags, check_scalar, get_tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from boosting.committee import Committee, Inputs, Stage
from boosting.losses import RowLoss
from games import Round, ZeroSumGame
from oracles import Array, Criterion, Estimator, Forest, FunctionClass, PairingError
from oracles.schema import Schema
from oracles.tables import Table, check_aligned, read_weights
from oracles.threads import using_threads
from oracles.trees.model import Trees
from oracles.trees.regions import Region, regions


class Sample(NamedTuple):
    """Rows of positive weight. `y` is (n,), or ±1 of shape (classes, n) beyond two classes."""

    X: Array
    y: Array
    weights: Array

    def take(self, rows: Array) -> "Sample":
        return Sample(self.X[rows], np.ascontiguousarray(self.y[..., rows]), self.weights[rows])


@dataclass(kw_only=True, eq=False, repr=False)
class Booster(BaseEstimator):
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
        self.__dict__.pop("committee_", None)
        check_scalar(self.n_estimators, "n_estimators", Integral, min_val=1)
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        table, labels = self._table(X, reset=True), _as_labels(y)
        given = [table, Table.rows_of(y, "y")]
        if sample_weight is not None:
            given.append(Table.read(sample_weight, "sample_weight"))
        check_aligned(*given)
        weights = np.ones(len(table)) if sample_weight is None else read_weights(given[-1])
        table, labels, weights = table.take(weights > 0), labels[weights > 0], weights[weights > 0]
        self.schema_ = Schema.learn(table)
        X = self.schema_.encode(table, allow_nan=True)
        sample = Sample(X, self._encode_target(labels), weights / weights.max())
        with using_threads(self.n_jobs):
            self.committee_ = self._boost(sample, np.random.default_rng(self.random_state))
        return self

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

    def _encode_target(self, labels: Array) -> Array:
        return Table.read(labels, "y").vector()

    def _boost(self, sample: Sample, rng: np.random.Generator) -> Committee:
        raise NotImplementedError

    def _functions(self, criterion: Criterion | None = None, min_leaf: float = 0) -> FunctionClass:
        """The weak learners' class. The arguments are defaults for the trees."""
        learner = self.learner
        if learner is None:
            learner = Forest(
                max_depth=self.max_depth,
                max_leaves=self.max_leaves,
                min_leaf=min_leaf if self.min_leaf is None else self.min_leaf,
            )
        if isinstance(learner, Forest):
            jobs = learner.n_jobs or self.n_jobs
            return evolve(learner, criterion=learner.criterion or criterion, n_jobs=jobs)
        if not (hasattr(learner, "fit") and hasattr(learner, "predict")):
            raise PairingError(
                f"{type(self).__name__}'s learner must be a Forest or a scikit-learn predictor, but"
                f" is a {type(learner).__name__}."
            )
        return Estimator(learner)

    def _table(self, X: Any, reset: bool) -> Table:
        table = Table.read(X, "X", vector_allowed=False)
        if reset:
            validate_data(self, X, skip_check_array=True)  # records the columns' names and number
        elif table.names is None and len(table.columns) != self.n_features_in_:
            raise ValueError(
                f"X has {len(table.columns)} features, but {type(self).__name__} is expecting"
                f" {self.n_features_in_} features as input."
            )
        return table

    def _matrix(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.schema_.encode(self._table(X, reset=False), allow_nan=True)

    def _scores(self, X: Any) -> Array:
        matrix = self._matrix(X)
        with using_threads(self.n_jobs):
            return _by_row(self.committee_.scores(matrix))

    def _staged_scores(self, X: Any) -> Iterator[Array]:
        matrix = self._matrix(X)
        return map(_by_row, self.committee_.staged_scores(matrix))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "committee_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        outside = isinstance(self.learner, BaseEstimator)
        tags.input_tags.allow_nan = not outside or get_tags(self.learner).input_tags.allow_nan
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class Sequential(Booster):
    """A booster whose stages keep the weights they came with, so that it can stop early."""

    learning_rate: float = 0.1
    n_iter_no_change: int | None = None
    validation_fraction: float = 0.1

    def _split(self, sample: Sample, rng: np.random.Generator) -> tuple[Sample, Sample | None]:
        """The rows to fit, and those held out for early stopping."""
        check_scalar(
            self.learning_rate,
            "learning_rate",
            Real,
            min_val=0,
            max_val=np.inf,
            include_boundaries="neither",
        )
        if self.n_iter_no_change is None:
            return sample, None
        check_scalar(self.n_iter_no_change, "n_iter_no_change", Integral, min_val=1)
        check_scalar(
            self.validation_fraction,
            "validation_fraction",
            Real,
            min_val=0,
            max_val=1,
            include_boundaries="neither",
        )
        labels = sample.y if sample.y.ndim == 1 else sample.y.argmax(axis=0)
        fit, held = train_test_split(
            np.arange(len(labels)),
            test_size=self.validation_fraction,
            stratify=labels if is_classifier(self) else None,
            random_state=int(rng.integers(2**31)),
        )
        return sample.take(fit), sample.take(held)

    def _play(
        self,
        game: ZeroSumGame,
        base: Array,
        held: Sample | None,
        loss: RowLoss,
        rng: np.random.Generator,
        is_last: Callable[[Round], bool],
    ) -> Committee:
        """Collect the stages. With rows `held` out, keep those up to the least `loss` on them."""
        stages: list[Stage] = []
        losses: list[float] = []
        inputs, scores = held and Inputs(held.X), base[:, None]

        def collect(played: Round) -> bool:
            nonlocal scores
            stages.append(Stage.of(played.x.function, played.weight))
            if held is None or not inputs:
                return is_last(played)
            scores = scores + played.weight * inputs(stages[-1].functions)
            with np.errstate(over="ignore"):
                losses.append(
                    np.average(
                        loss.value(held.y, scores.reshape(held.y.shape)), weights=held.weights
                    )
                )
            return (
                is_last(played) or len(losses) - 1 - int(np.argmin(losses)) == self.n_iter_no_change
            )

        game.play(self.n_estimators, random_state=rng, callback=collect, progress=self.verbose)
        self.validation_loss_ = np.array(losses)
        return Committee(base, stages[: 1 + int(np.argmin(losses))] if losses else stages)


def _as_labels(y: Any) -> Array:
    if np.ma.is_masked(y):
        raise ValueError(f"y is masked in {np.ma.count_masked(y)} rows. Drop those rows.")
    labels = np.asarray(y)
    if labels.dtype == object and not any(isinstance(label, str) for label in labels.flat):
        labels = np.array(labels.tolist())  # numbers and booleans take their own type
    return column_or_1d(labels, warn=True)


def _by_row(scores: Array) -> Array:
    return scores[0] if len(scores) == 1 else scores.T
