"""Cross-fitted, debiased estimates of linear functionals.

For θ = E[m(g)], each row's score is m(ĝ) + Σₘ q̂ₘ·r̂ₘ, with ĝ and the Riesz representers q̂ fitted on
the other folds. An error in ĝ then moves θ̂ only by its product with the error in q̂.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from iv.affine import at
from iv.declaration import Term
from iv.estimator import MomentEstimator
from iv.first_stage.strength import STRONG_F, warn_if_weak
from iv.inference.bound import Bound
from iv.inference.calibration import Calibration
from iv.inference.folds import Fold, fit_without, warn_of
from iv.inference.groups import groups_of
from iv.inference.riesz import RieszRepresenter, adjoint
from iv.inference.scores import Scores
from iv.inference.weakness import weakest
from iv.problem import Domain, Probe, Problem
from oracles import Array, Features
from saddleplay.tasks import run_tasks
from saddleplay.threads import one_blas_thread


def cross_fit(
    bound: Bound, terms: Sequence[Term], name: str, population: Array | None = None
) -> Scores:
    """The scores of a functional of the target unknown, averaged over the rows of the mask
    `population`. Those are by default the rows where that unknown is read."""
    problem, data = bound.problem, bound.data
    target = bound.target
    domain = problem.domains[target]
    population = domain.supports[0] > 0 if population is None else population
    points = domain.reader.encode(
        data.table(bound.argument, "X"), population | (domain.supports[0] > 0)
    )
    probes = data.probes(terms, domain.reader, population)
    names, masks = groups_of(bound, name, population)
    shares = np.array([mask / (problem.weights @ mask) for mask in masks])
    riesz = bound.options.riesz or _default_riesz(problem)
    adjoints = [
        adjoint(
            problem, target, points, [Probe(rows, factor * share) for rows, factor in probes], riesz
        )
        for share in shares
    ]
    draws, options = bound.draws(), bound.options
    shared = bound.estimator, problem, target, riesz, adjoints, probes
    folds = [fold for draw in draws for fold in draw]
    _require_in_every_fold(domain, points, probes, folds)
    results = iter(run_tasks(_score, shared, folds, options.n_jobs, options.verbose))
    estimates, influence, strengths, caught = [], [], [], []
    with one_blas_thread():
        weights = problem.weights * shares
        calibration = Calibration.of(problem, bound.stages, target, probes, weights)
        for draw in draws:
            order = np.argsort(np.concatenate([fold.rows for fold in draw]))
            *parts, heard = zip(*islice(results, len(draw)), strict=True)
            held = [np.concatenate(part, axis=-1)[..., order] for part in parts]
            plain, corrections, strength = calibration.apply(*held)
            strengths.append(strength)
            estimates.append(np.vecdot(weights, plain) + corrections.sum(axis=1))
            influence.append((weights * (plain - estimates[-1][:, None]) + corrections).T)
            caught += [message for messages in heard for message in messages]
    warn_of(caught, stacklevel=3)
    weak = _weak_groups(bound, names, masks, np.median(strengths, axis=0))
    return Scores(names, np.array(estimates), np.array(influence), weak)


def _weak_groups(bound: Bound, names: list[str], masks: list[Array], held_out: Array) -> Array:
    """Each group needs its own first stage, and a representer that is strong on held-out rows."""
    if bound.weakest < STRONG_F:
        return np.ones(len(names), bool)
    weak = np.zeros(len(names), bool)
    for k, mask in enumerate(masks):
        strength, subject = held_out[k], f"{names[k]}, on held-out rows,"
        if bound.options.by is not None:
            strength = min(strength, weakest(bound.stages, bound.clusters, mask))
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
            name = domain.reader.names[moved[constant.argmax()]]
            raise ValueError(
                f"{name} varies in too few rows or clusters: it is constant outside one fold. Group"
                " rare categories."
            )


def _default_riesz(problem: Problem) -> MomentEstimator:
    learners = tuple(domain.unknown.learner for domain in problem.domains[::-1])
    critics = tuple(restriction.adversary for restriction in problem.restrictions[::-1])
    if all(isinstance(each, Features) and each.rescales for each in learners + critics):
        return RieszRepresenter(learner=critics, adversary=learners)
    return RieszRepresenter()


def _score(shared: Any, fold: Fold) -> tuple[Array, Array, Array, list[str]]:
    """On a fold's rows: m(ĝ), the residuals, and each population's weighted representers."""
    estimator, problem, target, riesz, adjoints, probes = shared
    rows, representers = fold.rows, []
    messages: list[str] = []
    with one_blas_thread():
        curves = fit_without(estimator, problem, fold, messages)
        plain = sum(at(c, rows) * curves[target].predict(X[rows]) for X, c in probes)
        for each in adjoints:
            pairs = zip(
                fit_without(riesz, each, fold, messages)[::-1], problem.restrictions, strict=True
            )
            representers.append(
                [own.weights[rows] * q.predict(own.given[rows]) for q, own in pairs]
            )
        residuals = problem.residuals(curves, rows)
    return np.asarray(plain), np.array(residuals), np.array(representers), messages
