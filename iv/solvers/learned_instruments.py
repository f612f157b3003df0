"""A network that reads many instruments, as a few predictions that leave out each row's fold.

On an image a network can single out a row and learn its noise, even with early stopping. As a
critic it would then pull the fit toward least squares.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import evolve

from iv.model.declaration import Condition, Instruments
from iv.model.problem import EncodedCondition, Problem
from iv.selection.critics import critic_targets
from iv.solution import Settings
from oracles import Automatic, Network
from oracles.classes.network import HELD_FOLDS
from saddleplay.tables.table import Table

_MANY = 10  # columns, from which rows lie far enough apart to be told from each other
_FOLDS = 5


def reads_many(condition: EncodedCondition) -> bool:
    """Whether its critic is a network on an image, or on many excluded instruments. A functional
    reads a critic on other rows, where it has no such predictions."""
    critic = condition.adversary
    is_wide = critic.reads_tensors or int(condition.excluded.sum()) >= _MANY
    return isinstance(critic, Network) and is_wide and not condition.probes


def with_learned_instruments(
    conditions: Sequence[Condition], problem: Problem, settings: Settings
) -> list[Condition]:
    """The declaration of this problem, in which those instruments have become the network's
    predictions of the outcome and the regressors. The default sieve then tests on those."""
    rng, clusters, found = np.random.default_rng(settings.random_state or 0), problem.clusters, []
    linear = problem.standardized(problem.levels(), problem.spread())
    for declared, each in zip(conditions, linear.conditions, strict=True):
        if reads_many(each):
            folds, parts = (
                clusters.folds(k, rng.permutation(clusters.count)) for k in (_FOLDS, HELD_FOLDS)
            )
            oracle: Any = each.adversary.on(each.given, each.weights, held=parts == 0)
            predictions = oracle.cross_fitted(
                critic_targets(linear, each), each.weights, folds, rng
            )
            columns = np.zeros((predictions.shape[1], len(problem.counted)))
            columns[:, problem.counted] = predictions.T
            given: Any = Table("the network's instruments", None, columns)
            if isinstance(declared.given, Instruments):
                given = evolve(declared.given, data=given)
            declared = evolve(declared, given=given, adversary=Automatic())
        found.append(declared)
    return found
