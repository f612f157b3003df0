"""The committee with the largest least margin."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from attrs import evolve
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_scalar

from boosting.base import TrainingSet
from boosting.classifier import BoostedClassifier
from boosting.committee import Committee, Stage
from boosting.margin_game import MarginLoss
from games import Round, ZeroSumGame
from oracles import LinearGain, Simplex
from oracles.trees.model import Trees
from players import AdaHedge, BestResponse


@dataclass(kw_only=True, eq=False, repr=False)
class MaxMarginBooster(BoostedClassifier):
    """max over convex weights α of minᵢ yᵢ·Σ αₘ·Gₘ(xᵢ), for two classes and votes Gₘ of ±1.

    AdaHedge on the rows plays a best-responding learner, with equal round weights, until the margin
    is within `tol` of the best. The rounds grow as log(n) / tol², and repeated stages are merged.
    The margin is hard: one mislabelled row can decide it, and all positive weights are alike. The
    scores are margins, so the probabilities rank rows but are not calibrated.

    Attributes
    ----------
    margin_, gap_
        The least training margin, and how much larger the best one can be.
    result_
        The game's result. With stumps the gap is certified, over all cuts between the (at most
        255) bins of each column. With deeper trees it is an estimate.

    >>> model = MaxMarginBooster().fit([[0], [1], [2]], [0, 1, 0])
    >>> model.margin_ <= 1 / 3 + 1e-12 <= model.margin_ + model.gap_, model.result_.certified
    (True, True)
    """

    n_estimators: int = 100_000
    max_depth: int | None = 1
    tol: float = 0.01
    _votes: ClassVar[bool] = True

    def _boost(self, sample: TrainingSet, rng: np.random.Generator) -> dict[str, Any]:
        check_scalar(self.tol, "tol", Real, min_val=0)
        X, y = sample.X, sample.y
        if y.ndim > 1:
            raise ValueError(
                f"Only binary classification is supported, but y has {len(y)} classes."
            )
        learner = self._functions(LinearGain()).on(X, bound=1.0)
        players = BestResponse(learner), AdaHedge(Simplex(len(y)))
        game = ZeroSumGame(MarginLoss(y, has_gap=True), *players, track_regret=False)
        stages: dict[Hashable, Stage] = {}

        def count(played: Round) -> None:
            function = played.x.function
            key: Hashable = played.number
            if isinstance(function, Trees):
                key = function.splits.tobytes(), function.values.tobytes()
            stages[key] = Stage.of(function, 1 + (stages[key].weight if key in stages else 0))

        result = game.play(
            self.n_estimators, self.tol, random_state=rng, callback=count, progress=self.verbose
        )
        margin = -result.upper
        if not result.converged:
            warnings.warn(f"{result.message} (See n_estimators.)", ConvergenceWarning, stacklevel=4)
        elif margin <= 0:
            warnings.warn(
                "This committee does not separate the classes, and no committee of these weak"
                " learners has a margin above tol. It may predict no better than chance. Lower tol,"
                " raise max_depth, or use StagewiseClassifier.",
                stacklevel=4,
            )
        shares = [Stage(stage.functions, stage.weight / result.rounds) for stage in stages.values()]
        return {
            "committee_": Committee(np.zeros(1), shares),
            "result_": evolve(result, run=None),
            "margin_": margin,
            "gap_": result.gap,
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
