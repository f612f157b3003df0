"""AdaBoost.M1: Hedge on the rows against a best-responding weak learner."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import is_regressor

from boosting.base import TrainingSet
from boosting.classifier import BoostedClassifier
from boosting.committee import Committee
from boosting.losses import Exponential, MultinomialDeviance
from boosting.margin_game import AdaBoostStep, MarginLoss
from boosting.sequential import Sequential
from boosting.weak import Multiclass
from games import ZeroSumGame
from oracles import Estimator, Gini, PairingError, Simplex
from players import BestResponse, Hedge


@dataclass(kw_only=True, eq=False, repr=False)
class AdaBoostM1(BoostedClassifier, Sequential):
    """The committee f = Σ αₘ·Gₘ of weak classifiers that vote ±1, with α = ½·log((1 − err)/err).

    Each Gₘ is fitted to row weights proportional to exp(−y·f), which Hedge keeps in log space.
    With K > 2 classes α gains ½·log(K − 1), which is SAMME. Boosting ends early at a stage that
    is perfect or no better than chance.

    Parameters
    ----------
    learner
        A scikit-learn classifier or an `oracles.Forest`. By default Gini trees of `max_depth`.

    The other parameters are those of `StagewiseRegressor`, without `loss`, `subsample` and `init`.

    Attributes
    ----------
    estimator_weights_, estimator_errors_
        Each stage's α and weighted error.

    >>> X, y = [[0], [1], [2], [3]], ["out", "in", "in", "out"]
    >>> AdaBoostM1(n_estimators=10).fit(X, y).predict([[1.2], [3.5]]).tolist()
    ['in', 'out']
    """

    max_depth: int | None = 1
    learning_rate: float = 1.0
    _votes: ClassVar[bool] = True

    def _boost(self, sample: TrainingSet, rng: np.random.Generator) -> dict[str, Any]:
        (X, y, weights, _), held = self._split(sample, rng)
        functions, classes = self._functions(Gini()), sample.classes
        if isinstance(functions, Estimator) and is_regressor(functions.estimator):
            raise PairingError(f"AdaBoostM1 needs a classifier, not {type(self.learner).__name__}.")
        learner, loss = functions.on(X, weights, bound=1.0), MarginLoss(y)
        step = AdaBoostStep(self.learning_rate, classes)
        game = ZeroSumGame(
            loss,
            BestResponse(learner if classes == 2 else Multiclass(learner, classes)),
            Hedge(Simplex(len(X)), rate=1.0, initial=weights / weights.sum()),
            weights=step,
            track_regret=False,
        )
        base = np.zeros(1 if classes == 2 else classes)
        criterion = Exponential() if classes == 2 else MultinomialDeviance()
        useless, perfect = 0.0, step.weight(error=0.0)
        fitted = self._play(game, base, held, criterion, rng, last_weights=(useless, perfect))
        stages = [stage for stage in fitted["committee_"].stages if stage.weight]
        if not stages:
            raise ValueError(
                "No weak learner beats chance. Raise max_depth, so that the trees can use"
                " interactions."
            )
        errors = step.errors(np.array([stage.weight for stage in stages]))
        return fitted | {"committee_": Committee(base, stages), "estimator_errors_": errors}
