"""A committee for each fold, each of which is judged on the rows that it leaves out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import define, field, frozen
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier

from boosting.committee import Inputs
from boosting.minimax.population import Population
from oracles import (
    Action,
    Array,
    Estimator,
    Forest,
    Function,
    FunctionClass,
    Oracle,
    PairingError,
    Quadratic,
)
from oracles.actions import Annotated
from oracles.objectives import Refitted
from saddleplay.slices import spans

_LEAST_CHANCE = 1e-3  # a classifier that is sure and wrong would have an infinite loss


@frozen(eq=False)
class Folds:
    """Scores lie end to end: each committee's on its `fitted` rows, and then on its `judged` ones.
    So every row is judged once. A single fold is both fitted and judged."""

    fitted: Array
    judged: Array
    fitted_spans: Sequence[slice]
    judged_spans: Sequence[slice]

    @staticmethod
    def of(numbers: Array) -> Folds:
        """From the number of each row's fold."""
        own = [np.flatnonzero(numbers == k) for k in range(numbers.max() + 1)]
        rest = [np.flatnonzero(numbers != k) for k in range(len(own))] if len(own) > 1 else own
        return Folds(
            np.concatenate(rest), np.concatenate(own), spans(map(len, rest)), spans(map(len, own))
        )

    def __len__(self) -> int:
        return len(self.judged_spans)

    def everyone(self) -> Array:
        """Where each committee's score on each row lies, of shape (folds, n)."""
        places = np.empty((len(self), len(self.judged)), np.intp)
        for own, fitted, judged in zip(places, self.fitted_spans, self.judged_spans, strict=True):
            own[self.fitted[fitted]] = np.arange(fitted.start, fitted.stop)
            own[self.judged[judged]] = len(self.fitted) + np.arange(judged.start, judged.stop)
        return places


@frozen(eq=False)
class Lesson(Annotated):
    """What the adversary shows the committees: Σ weights·loss(y, scores) on their fitted rows.
    `values` holds its gradient."""

    curvature: Array
    loss: Any
    y: Array
    scores: Array
    weights: Array


@frozen(eq=False)
class Stages(Annotated):
    """For each committee, a function for each output. `values` holds their scores, end to end."""

    functions: Sequence[tuple[Function, ...]]


@frozen(eq=False)
class Chances(Function):
    """A fitted classifier's score for one `output`: half the log-odds, or a log-probability."""

    estimator: Any
    output: int
    classes: int
    is_linear: bool

    def predict(self, X: Any) -> Array:
        chances, model = np.zeros((self.classes, len(X))), self.estimator
        if hasattr(model, "predict_proba"):
            chances[model.classes_] = model.predict_proba(X).T
        else:
            chances[model.predict(X), np.arange(len(X))] = 1.0
        if self.is_linear:
            return chances[1] - chances[0]
        logs = np.log(chances.clip(min=_LEAST_CHANCE))
        return (logs[1] - logs[0]) / 2 if self.classes == 2 else logs[self.output]


@define(eq=False)
class Committees(Oracle):
    """Answers a `Lesson` for every fold. Trees add a stage to the scores. Any other learner is
    `whole`, and proposes scores in their place."""

    folds: Folds
    whole: bool
    classifies: bool
    oracles: Sequence[Any] = field(repr=False)
    inputs: Sequence[Inputs] = field(repr=False)
    size: int = field()
    exact: bool = field(default=False, init=False)

    @staticmethod
    def of(functions: FunctionClass, rows: Population, folds: Folds) -> Committees:
        """The class, on each fold's rows."""
        parts = [folds.fitted[at] for at in folds.fitted_spans]
        if isinstance(functions, Forest):
            trees: Any = functions.on(rows.X, rows.weights)
            oracles = [trees.take(at) for at in parts]
        else:
            oracles = [functions.on(rows.X[at], rows.weights[at]) for at in parts]
        inputs = [Inputs(rows.X.take(folds.judged[at], axis=0)) for at in folds.judged_spans]
        classifies = isinstance(functions, Estimator) and is_classifier(functions.estimator)
        size = len(np.atleast_2d(rows.y)) * (len(folds.fitted) + len(folds.judged))
        return Committees(
            folds, not isinstance(functions, Forest), classifies, oracles, inputs, size
        )

    def minimize(self, objective: Any, previous: Action | None = None, rng: Any = None) -> Stages:
        lesson, folds, functions = objective.lesson, self.folds, []
        values = np.empty((len(lesson.scores), self.size // len(lesson.scores)))
        fitted, judged = values[:, : len(folds.fitted)], values[:, len(folds.fitted) :]
        parts = zip(self.oracles, self.inputs, folds.fitted_spans, folds.judged_spans, strict=True)
        for oracle, inputs, own, held in parts:
            if self.classifies:
                found = _classified(oracle, lesson, own, rng)
                fitted[:, own] = Inputs(oracle.X)(found)
            else:
                actions = [
                    oracle.minimize(self._model(lesson, k, own), None, rng)
                    for k in range(len(values))
                ]
                found = tuple(each.function for each in actions)
                for output, action in zip(fitted, actions, strict=True):
                    output[own] = action.values
            judged[:, held] = inputs(found)
            functions.append(found)
        return Stages(values.ravel(), functions)

    def _model(self, lesson: Lesson, output: int, own: slice) -> Quadratic:
        """Newton's quadratic, in the stage or in the whole scores."""
        slope, curvature = (
            lesson.values.reshape(lesson.scores.shape)[output, own],
            lesson.curvature[output, own],
        )
        scores = lesson.scores[output, own]
        if self.whole:
            # A row that is confidently wrong has almost no curvature, and would ask for any step.
            curvature = np.maximum(curvature, np.abs(slope) / (lesson.loss.newton_limit or np.inf))
            unit = curvature.mean() * len(curvature)
            return Quadratic(curvature / unit, (slope - curvature * scores) / unit)

        def refit(leaves: Array, count: int, newton: Array) -> Array:
            return lesson.loss.stepped(
                lesson.y[..., own], scores, lesson.weights[own], leaves, count, newton
            )

        return Refitted(curvature, slope, refit=refit)


def _classified(oracle: Any, lesson: Lesson, own: slice, rng: Any) -> tuple[Function, ...]:
    """A target that is not ±1 has the cost of each mistake as its size."""
    y, is_linear = lesson.y[..., own], lesson.loss.newton_limit == np.inf
    if lesson.loss.newton_limit is None:
        raise PairingError(
            "A classifier cannot minimise this loss. Use a regressor as the learner."
        )
    labels = y.argmax(axis=0) if y.ndim > 1 else 1 * (y > 0)
    weights = lesson.weights[own] * np.abs(np.atleast_2d(y)[0])
    if np.ptp(labels[weights > 0]):
        model = oracle.fit(labels, weights, rng)
    else:  # most classifiers refuse a single class
        model = DummyClassifier().fit(oracle.X, labels, weights)
    outputs = len(lesson.scores)
    return tuple(Chances(model, k, max(outputs, 2), is_linear) for k in range(outputs))
