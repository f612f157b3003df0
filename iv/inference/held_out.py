"""Each row's m(ĝ), residuals and representers, from fits that left out its fold."""

from __future__ import annotations

from itertools import islice
from typing import Any

import numpy as np

from iv.estimators.base import MomentEstimator
from iv.inference.calibration.base import Calibration
from iv.inference.calibration.two_stage import TwoStage
from iv.inference.folds import Fold, FoldFitter, warn_of
from iv.inference.question import Question
from iv.inference.riesz import RieszRepresenter, adjoint, adjoint_rows
from iv.inference.setup import Setup
from iv.model.problem import Problem
from oracles import Array, Features
from saddleplay.design_matrix import at
from saddleplay.tasks import run_tasks
from saddleplay.threads import one_blas_thread


def held_out(setup: Setup, question: Question, calibration: Calibration) -> list[list[Array]]:
    """For each draw of the folds, the three arguments of the calibration's `apply`."""
    problem, options, draws = setup.problem, setup.options, setup.draws()
    folds = [fold for draw in draws for fold in draw]
    if isinstance(calibration, TwoStage) and not (problem.is_flexible or options.riesz):
        # The linear step is the whole of such a fit, and of its representer.
        outcomes = np.array([each.outcome for each in problem.conditions])
        return [[np.zeros(len(problem)), outcomes, np.zeros(outcomes.shape)]]
    question.require_in_every_fold(problem, folds)
    riesz, count = options.riesz or _default_riesz(problem), len(draws[0])
    of_controls = len(problem.domains) > 1 or question.reads_controls(problem)
    fitters = (
        FoldFitter.of(setup.estimator, setup.staged, count, of_controls),
        FoldFitter.of(riesz, adjoint(problem, question, riesz), count),
    )
    shared = *fitters, question, calibration
    results = iter(run_tasks(_score, shared, folds, options.n_jobs, options.verbose))
    held, caught = [], []
    for draw in draws:
        order = np.argsort(np.concatenate([fold.rows for fold in draw]))
        *parts, shortfalls = zip(*islice(results, len(draw)), strict=True)
        held.append([np.concatenate(part, axis=-1)[..., order] for part in parts])
        caught += [message for messages in shortfalls for message in messages]
    warn_of(caught, stacklevel=6)
    return held


def _default_riesz(problem: Problem) -> MomentEstimator:
    learners = tuple(domain.unknown.learner for domain in problem.domains[::-1])
    critics = tuple(condition.adversary for condition in problem.conditions[::-1])
    if all(isinstance(each, Features) and each.rescales for each in learners + critics):
        return RieszRepresenter(learner=critics, adversary=learners)
    return RieszRepresenter()


def _score(shared: Any, fold: Fold) -> tuple[Array, Array, Array, list[str]]:
    """On a fold's rows: m(ĝ), the residuals, and the weighted representers."""
    fitter, riesz, question, calibration = shared
    problem, rows = fitter.staged.problem, fold.rows
    messages: list[str] = []
    with one_blas_thread():
        curves = calibration.beyond_lines(fitter.without(fold, messages))
        own = curves[question.target]
        plain = sum(at(c, rows) * own.predict(X[rows]) for X, c in question.probes)
        found = riesz.without(Fold(adjoint_rows(problem, rows), fold.seed), messages)[::-1]
        representers = [
            each.weights[rows]
            * calibration.beyond_tests(m, lambda r, q=q, Z=each.given: q.predict(Z[r]), rows)
            for m, (q, each) in enumerate(zip(found, problem.conditions, strict=True))
        ]
        residuals = problem.residuals(curves, rows)
    return np.asarray(plain), np.array(residuals), np.array(representers), messages
