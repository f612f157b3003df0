"""From each row's influence to an effect with its covariance."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from attrs import frozen

from iv.estimators.score_tests import ScoreTest
from iv.first_stage.strength import STRONG_F, WeakInstrumentWarning, warn_if_weak
from iv.inference.cautions import cautions
from iv.inference.effect import Effect
from iv.inference.estimands import Estimand
from iv.inference.groups import Group, groups_of
from iv.inference.question import Question
from iv.inference.setup import Setup
from iv.model.residual import Term
from oracles import Array
from saddleplay.threads import one_blas_thread

_MATERIAL = 10.0  # standard errors, of which the noise in that bias alone can reach several
_CURVES_NOTE = (
    "The instruments cannot tell every curve from a line. The interval assumes that the function"
    " bends no more than the fit found."
)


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
    if setup.rows:
        return {
            f"{group}, {target}": score
            for target, own in setup.rows.items()
            for group, score in cross_fit(own, terms, name, population).items()
        }
    question = Question.of(setup, terms, population)
    notes = cautions(setup.problem, question)
    return {group.name: _score(setup, group, notes) for group in groups_of(setup, question, name)}


def _score(whole: Setup, group: Group, notes: list[str]) -> Score:
    shape, fit = (len(whole.problem.clusters.ways), len(whole.problem)), group.fit
    subject = f"{group.name}, on held-out rows,"
    if whole.options.by is not None:
        subject = f"the group {group.name}"
    if fit is None:
        message = (
            f"There is no estimate for {subject}: its instruments or its columns vary too little."
        )
        warnings.warn(message, WeakInstrumentWarning, stacklevel=5)
        return Score(np.full(1, np.nan), np.zeros(shape)[:, None], np.inf, weak=True)
    if whole.staged.strength >= STRONG_F:
        warn_if_weak(fit.strength, subject, stacklevel=5)
    problem, weak = fit.setup.problem, fit.strength < STRONG_F
    # Where the instruments are strong, a line or a control gets the interval of `LinearIV`.
    instrumented = problem.equations is None or fit.question.moves_endogenous(problem)
    with one_blas_thread():
        own, freedom, doubt = fit.influence, fit.freedom, fit.doubt
        test = fit.test() if weak or (problem.is_flexible and instrumented and freedom) else None
    if not (freedom or weak):
        message = (
            f"The estimate for {group.name} rests on one row or cluster, so it has no interval."
        )
        warnings.warn(message, stacklevel=5)
    influence = np.zeros((*own.shape[:2], len(whole.problem)))
    influence[:, :, group.rows] = own
    error = float(np.linalg.norm(problem.clusters.totals(own[0, 0][:, None])))
    is_blind = fit.unresolved > _MATERIAL * error or fit.sees_only_lines
    notes = [*notes, *fit.setup.notes, *group.notes, *[_CURVES_NOTE] * is_blind]
    estimates = np.array([draw.estimate for draw in fit.draws])
    return Score(estimates, influence, freedom, weak, test, notes, doubt)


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
