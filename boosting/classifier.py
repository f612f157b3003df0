"""Labels, probabilities and margins from a committee's scores."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from boosting.base import Booster
from oracles import Array
from saddleplay.tables.table import Table, check_aligned


class BoostedClassifier(ClassifierMixin, Booster):
    """With two classes the score f is half the log-odds of `classes_[1]`. With more there is one
    score per class, and the probabilities are their softmax."""

    def decision_function(self, X: Any) -> Array:
        """The scores: (n,) for two classes, and (n, classes) for more."""
        return self._scores(X)

    def predict(self, X: Any) -> Array:
        """The class with the highest score, of shape (n,)."""
        return self._labels(self._scores(X))

    def predict_proba(self, X: Any) -> Array:
        """1 / (1 + exp(∓2f)), or the softmax of the scores. Shape (n, classes)."""
        return _probabilities(self._scores(X))

    def staged_decision_function(self, X: Any) -> Iterator[Array]:
        """`decision_function` after each stage."""
        return self._staged_scores(X)

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """`predict` after each stage."""
        return map(self._labels, self._staged_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """`predict_proba` after each stage."""
        return map(_probabilities, self._staged_scores(X))

    def margins(self, X: Any, y: Any, normalize: bool = False) -> Array:
        """y·f, or half the lead of the true class over the next. Positive if it is right.

        `normalize` divides by the stages' total weight, which puts ±1 votes in [−1, 1]. Shape (n,).
        """
        table, labels = Table.read(X, "X", vector_allowed=False), Table.read_labels(y, "y")
        check_aligned(table, labels)
        scores, own = self._scores(table), labels.columns[0][:, None] == self.classes_
        if not own.any(axis=1).all():
            raise ValueError(f"y must hold one of {self.classes_.tolist()} for each row of X.")
        if scores.ndim == 1:
            scores = np.column_stack([-scores, scores])
        lead = (scores[own] - np.where(own, -np.inf, scores).max(axis=1)) / 2
        return lead / self.estimator_weights_.sum() if normalize else lead

    def _labels(self, scores: Array) -> Array:
        return self.classes_[
            (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        ]

    def _encode_target(self, target: Table) -> tuple[Array, dict[str, Any]]:
        classes, codes = target.groups()
        if classes.dtype == object and not any(isinstance(label, str) for label in classes):
            classes = np.array(classes.tolist())  # numbers and booleans take their own type
        if classes.dtype.kind == "f":
            Table.read(classes[codes], "y").vector()  # names infinity
        check_classification_targets(codes if classes.dtype == object else classes[codes])
        if len(classes) < 2:
            raise ValueError("y has only one class among the rows of positive weight.")
        signs = np.where(codes == np.arange(len(classes))[:, None], 1.0, -1.0)
        return signs[1] if len(signs) == 2 else signs, {"classes_": classes}


def _probabilities(scores: Array) -> Array:
    if scores.ndim == 1:
        return expit(np.multiply.outer(scores, [-2.0, 2.0]))
    return softmax(scores, axis=1)
