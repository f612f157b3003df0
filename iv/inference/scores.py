"""From each row's influence to an effect with its covariance."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from attrs import frozen

from iv.estimators.score_tests import ScoreTest
from iv.first_stage.strength import STRONG_F, WeakInstrumentWarning, warn_if_weak
from iv.inference.effect import Effect
from iv.inference.engine import CrossFit
from iv.inference.estimands import Estimand
from iv.inference.groups import Group, groups_of
from iv.inference.question import Question
from iv.inference.setup import Setup
from iv.model.declaration import Term
from oracles import Array
from saddleplay.threads import one_blas_thread


@frozen(eq=False)
class Score:
    """One quantity's `estimates` under each draw of the folds, and what each row adds to their
    errors, as the `influence` (ways of clustering, draws, n).

    Any `test` gives its interval, which is otherwise unbounded if the instruments are `weak`.
    `doubt` adds to its variance.
    """

    estimates: Array
    influence: Array
    freedom: float
    weak: bool = False
    test: ScoreTest | None = None
    notes: Sequence[str] = ()
    doubt: float = 0.0

    def __sub__(self, other: Score) -> Score:
        return Score(
            self.estimates - other.estimates,
            self.influence - other.influence,
            min(self.freedom, other.freedom),
            self.weak or other.weak,
            notes=[*self.notes, *other.notes],
            doubt=self.doubt + other.doubt,
        )


def cross_fit(
    setup: Setup, terms: Sequence[Term], name: str, population: Array | None = None
) -> dict[str, Score]:
    """The scores of a functional of the target unknown, by the name of each group. It is averaged
    over the rows of the mask `population`, by default those where that unknown is read."""
    question = Question.of(setup, terms, population)
    return {group.name: _score(setup, group) for group in groups_of(setup, question, name)}


def _score(whole: Setup, group: Group) -> Score:
    setup, clusters = group.setup, group.setup.problem.clusters
    subject = (
        f"the group {group.name}"
        if whole.options.by is not None
        else f"{group.name}, on held-out rows,"
    )
    if group.rows is None:
        message = f"The instruments for {subject} are too weak for any estimate."
        warnings.warn(message, WeakInstrumentWarning, stacklevel=5)
        nothing = np.zeros((len(clusters.ways), 1, len(whole.problem)))
        return Score(np.full(1, np.nan), nothing, setup.problem.freedom, weak=True)
    fit = CrossFit.of(setup, group.question)
    strength = fit.strength
    if whole.staged.strength >= STRONG_F:
        warn_if_weak(strength, subject, stacklevel=5)
    with one_blas_thread():
        own, weak = fit.influence, strength < STRONG_F
        # Lines with strong instruments get the usual interval, as `LinearIV` gives them.
        test = fit.test() if weak or setup.problem.is_flexible else None
        doubt = fit.doubt
    influence = np.zeros((*own.shape[:2], len(whole.problem)))
    influence[:, :, group.rows] = own
    estimates = np.array([draw.estimate for draw in fit.draws])
    return Score(estimates, influence, setup.problem.freedom, weak, test, group.notes, doubt)


def effect_of(
    scores: Mapping[str, Score], estimand: Estimand, setup: Setup, center: Any = np.median
) -> Effect:
    """The central estimate, and the median of each draw's mean squared distance from it."""
    parts, clusters = list(scores.values()), setup.problem.clusters
    estimates = np.stack(np.broadcast_arrays(*(each.estimates for each in parts)), axis=-1)
    influence = np.stack(np.broadcast_arrays(*(each.influence for each in parts)), axis=-1)
    estimate, covariances = center(estimates, axis=0), []
    for draw, offset in enumerate(np.nan_to_num(estimates - estimate)):
        pairs = zip(clusters.ways, influence[:, draw], strict=True)
        own = clusters.combined([way.covariance([(slice(None), each)]) for way, each in pairs])
        covariances.append(own + np.outer(offset, offset) + np.diag([each.doubt for each in parts]))
    mean = np.mean(covariances, axis=0)
    variances = np.median(np.diagonal(covariances, axis1=1, axis2=2), axis=0)
    stretch = np.sqrt(variances / np.where(mean.diagonal() > 0, mean.diagonal(), 1))
    notes = [*setup.staged.notes, *(note for each in parts for note in each.notes)]
    return Effect(
        estimand.title,
        list(scores),
        estimate,
        mean * stretch * stretch[:, None],
        np.array([each.freedom for each in parts]),
        np.array([each.weak for each in parts]),
        facts=setup.facts,
        notes=list(dict.fromkeys(notes)),
        tests=[each.test for each in parts],
        estimand=estimand.quantity,
        assumptions=estimand.assumptions,
    )
