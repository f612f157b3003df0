"""Forward stagewise additive models, also known as gradient boosting."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import check_scalar

from boosting.base import TrainingSet
from boosting.classifier import BoostedClassifier
from boosting.losses import CLASSIFICATION, REGRESSION, RowLoss, row_loss
from boosting.sequential import Sequential
from boosting.stagewise_game import Rows, stagewise_game
from oracles import Array, Space
from oracles.trees.model import Trees


@dataclass(kw_only=True, eq=False, repr=False)
class Stagewise(Sequential):
    """The fit that the regressor and the classifier share."""

    loss: Any = None
    subsample: float = 1.0
    init: str = "constant"

    def _minimize(
        self, loss: RowLoss, sample: TrainingSet, rng: np.random.Generator
    ) -> dict[str, Any]:
        check_scalar(
            self.subsample, "subsample", Real, min_val=0, max_val=1, include_boundaries="right"
        )
        if self.init not in ("constant", "zero"):
            raise ValueError(f"init must be 'constant' or 'zero', but is {self.init!r}.")
        (X, y, weights, _), held = self._split(sample, rng)
        base = loss.constant(y, weights) * (self.init == "constant")

        functions = self._functions(min_leaf=loss.least_leaf(len(X)))
        rows = Rows(Space(y.size), loss, y, base, weights, self.subsample)
        game = stagewise_game(rows, functions, X, self.learning_rate)
        # Held-out losses are comparable only if any δ stays as it was at the start.
        fitted = self._play(game, base, held, loss.adapted(y, rows.start(), weights), rng)
        first = [f for stage in fitted["committee_"].stages[:10] for f in stage.functions]
        if np.ptp(y) and all(isinstance(f, Trees) and not f.gains.any() for f in first):
            warnings.warn(
                "No weak learner beats a constant, so the model is one. Raise max_depth, so that"
                " the trees can use interactions, or allow smaller leaves and more rows.",
                stacklevel=5,
            )
        return fitted


@dataclass(kw_only=True, eq=False, repr=False)
class StagewiseRegressor(RegressorMixin, Stagewise):
    """f = constant + learning_rate · Σ treeₘ, where each tree lowers Σ w·L(y, f) the most it can.

    A tree's splits follow the loss's gradient, and its leaves take the loss's own minimiser.

    Parameters
    ----------
    loss
        "squared", "absolute", "huber", or a `RowLoss` such as `Huber(delta=2)`.
    n_estimators, learning_rate
        The most stages, and the shrinkage of each. Above 1, a step that would raise the training
        loss is halved until it does not.
    max_depth, max_leaves, min_leaf
        The size of the built-in trees, as in `oracles.Forest`. By default a leaf may be one row,
        but under absolute, Huber or your own loss it holds 20 rows, or 4% of a small sample.
    learner
        A scikit-learn predictor or an `oracles.Forest` to use instead. One without leaves to refit
        is scaled by a line search, and a classifier votes ±1.
    subsample
        The chance that a row takes part in a stage.
    n_iter_no_change, validation_fraction
        If the first is set, hold out that fraction of the rows, stop when their loss has not
        improved for so many stages, and keep the stages up to its minimum (`validation_loss_`).
    init
        Start from the best "constant", or from "zero".
    random_state, n_jobs, verbose
        The seed; threads for the trees; and the progress bar, which by default shows on long fits.

    >>> X = np.arange(100.0)[:, None]
    >>> y = np.where(X[:, 0] < 50, 1.0, 5.0)
    >>> y[::20] = 1000
    >>> StagewiseRegressor(loss="absolute").fit(X, y).predict([[10], [90]]).round(1)
    array([1., 5.])
    """

    loss: Any = "squared"

    def predict(self, X: Any) -> Array:
        """f at the rows of X, of shape (n,)."""
        return self._scores(X)

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """`predict` after each stage."""
        return self._staged_scores(X)

    def _boost(self, sample: TrainingSet, rng: np.random.Generator) -> dict[str, Any]:
        return self._minimize(row_loss(self.loss, REGRESSION), sample, rng)


@dataclass(kw_only=True, eq=False, repr=False)
class StagewiseClassifier(BoostedClassifier, Stagewise):
    """`StagewiseRegressor` for classes, with a damped Newton step in each leaf.

    `loss` is "deviance", log(1 + exp(−2·y·f)); "exponential", exp(−y·f); or a `RowLoss` of y = ±1.
    More than two classes need the deviance, which is then multinomial, with a tree for each class.

    >>> X, y = [[0], [0], [0], [0], [1], [1]], [0, 0, 0, 1, 0, 1]
    >>> StagewiseClassifier().fit(X, y).predict_proba([[0], [1]]).round(2)
    array([[0.75, 0.25],
           [0.5 , 0.5 ]])
    """

    loss: Any = "deviance"

    def _boost(self, sample: TrainingSet, rng: np.random.Generator) -> dict[str, Any]:
        return self._minimize(row_loss(self.loss, CLASSIFICATION, sample.y), sample, rng)
