"""Boosted regression trees for every fold at once, stopped by their error out of sample."""

import numpy as np

from boosting.losses import Squared
from boosting.stagewise_game import Rows, Shrinkage, StageLoss
from games import Round, ZeroSumGame
from oracles import Array, Function, Oracle, Product, Space
from oracles.actions import combine
from players import BestResponse

_RATE, _MOST_STAGES = 0.25, 300
_PATIENCE = 3  # stages without a gain, and more as the run grows


def cross_fitted_trees(
    trees: Oracle, y: Array, weights: Array, folds: Array
) -> tuple[Array, Function]:
    """Each row's prediction of y (n,) by the committee that left out its fold, and the mean of
    those committees. y has mean zero, and `folds` numbers them from zero. If no stage lowers the
    error out of sample, both are zero."""
    count, everyone = int(folds.max()) + 1, np.arange(len(y))
    training = weights / weights.max() * (folds != np.arange(count)[:, None])
    rows = Rows(Space(training.size), Squared(), np.tile(y, (count, 1)), np.zeros(count), training)
    learner = BestResponse(Product(*[trees] * count))
    game = ZeroSumGame(
        StageLoss(False), learner, rows, weights=Shrinkage(_RATE), track_regret=False
    )
    stages: list[tuple[Function, ...]] = []
    predicted = best = np.zeros(len(y))
    kept = 0

    def collect(played: Round) -> bool:
        nonlocal predicted, best, kept
        stages.append(played.x.function.functions)
        predicted = predicted + _RATE * played.x.values.reshape(count, -1)[folds, everyone]
        if weights @ (y - predicted) ** 2 < (1 - 1e-4) * weights @ (y - best) ** 2:
            best, kept = predicted, len(stages)
        return len(stages) - kept >= _PATIENCE + kept // 5

    game.play(_MOST_STAGES, random_state=0, callback=collect, progress=False)
    functions = [function for stage in stages[:kept] for function in stage]
    return best, combine(functions, np.full(len(functions), _RATE / count))
