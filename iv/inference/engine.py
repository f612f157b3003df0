"""Cross-fitted, debiased estimates of linear functionals.

For θ = E[m(g)], each row's score is m(ĝ) + Σₘ q̂ₘ·r̂ₘ, with ĝ and the Riesz representers q̂ fitted on
the other folds. An error in ĝ then moves θ̂ only by its product with the error in q̂.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from iv.estimators.base import MomentEstimator
from iv.first_stage.strength import STRONG_F, warn_if_weak
from iv.inference.calibration import calibration_of
from iv.inference.folds import Fold, fit_without, warn_of
from iv.inference.groups import groups_of
from iv.inference.riesz import RieszRepresenter, adjoint
from iv.inference.scores import Scores
from iv.inference.setup import Setup
from iv.model.declaration import Term
from iv.model.problem import Domain, Probe, Problem
from oracles import Array, Features
from saddleplay.design_matrix import at
from saddleplay.tasks import run_tasks
from saddleplay.threads import one_blas_thread


def cross_fit(
    setup: Setup, terms: Sequence[Term], name: str, population: Array | None = None
) -> Scores:
    """The scores of a functional of the target unknown, averaged over the rows of the mask
    `population`. Those are by default the rows where that unknown is read."""
    problem, data = setup.problem, setup.data
    target = setup.target
    domain = problem.domains[target]
    population = domain.supports[0] > 0 if population is None else population
    points = domain.encoder.encode(
        data.table(setup.argument, "X"), population | (domain.supports[0] > 0)
    )
    probes = data.probes(terms, domain.encoder, population)
    names, masks = groups_of(setup, name, population)
    shares = np.array([mask / (problem.weights @ mask) for mask in masks])
    riesz = setup.options.riesz or _default_riesz(problem)
    adjoints = [
        adjoint(
            problem, target, points, [Probe(rows, factor * share) for rows, factor in probes], riesz
        )
        for share in shares
    ]
    draws, options = setup.draws(), setup.options
    shared = setup.estimator, setup.staged, target, riesz, adjoints, probes
    folds = [fold for draw in draws for fold in draw]
    _require_in_every_fold(domain, points, probes, folds)
    results = iter(run_tasks(_score, shared, folds, options.n_jobs, options.verbose))
    estimates, influence, strengths, caught = [], [], [], []
    with one_blas_thread():
        weights = problem.weights * shares
        calibration = calibration_of(setup.staged, target, probes, weights)
        for draw in draws:
            order = np.argsort(np.concatenate([fold.rows for fold in draw]))
            *parts, shortfalls = zip(*islice(results, len(draw)), strict=True)
            held = [np.concatenate(part, axis=-1)[..., order] for part in parts]
            plain, corrections, strength = calibration.apply(*held)
            strengths.append(strength)
            estimates.append(np.vecdot(weights, plain) + corrections.sum(axis=1))
            influence.append((weights * (plain - estimates[-1][:, None]) + corrections).T)
            caught += [message for messages in shortfalls for message in messages]
    warn_of(caught, stacklevel=3)
    weak = _weak_groups(setup, names, masks, np.median(strengths, axis=0))
    return Scores(names, np.array(estimates), np.array(influence), weak)


def _weak_groups(setup: Setup, names: list[str], masks: list[Array], held_out: Array) -> Array:
    """Each group needs its own first stage, and a representer that is strong on held-out rows."""
    if setup.staged.strength < STRONG_F:
        return np.ones(len(names), bool)
    weak = np.zeros(len(names), bool)
    for k, mask in enumerate(masks):
        strength, subject = held_out[k], f"{names[k]}, on held-out rows,"
        if setup.options.by is not None:
            strength = min(strength, setup.staged.strength_on(mask))
            subject = f"the group {names[k]}"
        warn_if_weak(strength, subject, stacklevel=4)
        weak[k] = strength < STRONG_F
    return weak


def _require_in_every_fold(
    domain: Domain, points: Array, probes: Sequence[Probe], folds: Sequence[Fold]
) -> None:
    """A fit that never saw a column vary cannot say what moving it does."""
    moved = np.flatnonzero(
        np.any([(probe.points != points).any(axis=0) for probe in probes], axis=0)
    )
    for fold in folds if len(folds) > 1 else ():
        training = domain.supports[0] > 0
        training[fold.rows] = False
        if (constant := np.ptp(points[np.ix_(training, moved)], axis=0) == 0).any():
            name = domain.encoder.names[moved[constant.argmax()]]
            raise ValueError(
                f"{name} varies in too few rows or clusters: it is constant outside one fold. Group"
                " rare categories."
            )


def _default_riesz(problem: Problem) -> MomentEstimator:
    learners = tuple(domain.unknown.learner for domain in problem.domains[::-1])
    critics = tuple(condition.adversary for condition in problem.conditions[::-1])
    if all(isinstance(each, Features) and each.rescales for each in learners + critics):
        return RieszRepresenter(learner=critics, adversary=learners)
    return RieszRepresenter()


def _score(shared: Any, fold: Fold) -> tuple[Array, Array, Array, list[str]]:
    """On a fold's rows: m(ĝ), the residuals, and each population's weighted representers."""
    estimator, staged, target, riesz, adjoints, probes = shared
    problem, rows, representers = staged.problem, fold.rows, []
    messages: list[str] = []
    with one_blas_thread():
        curves = fit_without(estimator, staged, fold, messages)
        plain = sum(at(c, rows) * curves[target].predict(X[rows]) for X, c in probes)
        for each in adjoints:
            pairs = zip(
                fit_without(riesz, each, fold, messages)[::-1], problem.conditions, strict=True
            )
            representers.append(
                [own.weights[rows] * q.predict(own.given[rows]) for q, own in pairs]
            )
        residuals = problem.residuals(curves, rows)
    return np.asarray(plain), np.array(residuals), np.array(representers), messages
