"""Cross-fitted, debiased estimates of linear functionals.

For θ = E[m(g)], each row's score is m(ĝ) + Σₘ q̂ₘ·r̂ₘ, with ĝ and the Riesz representers q̂ fitted on
the other folds. An error in ĝ then moves θ̂ only by its product with the error in q̂.
"""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, frozen
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_scalar

from iv.affine import at
from iv.curves import Curve
from iv.data import Data
from iv.declaration import Term
from iv.enrichment import Enriched
from iv.estimator import MomentEstimator
from iv.first_stage import STRONG_F
from iv.inference.calibration import Calibration, with_control_curves
from iv.inference.clusters import Clusters
from iv.inference.effect import Effect
from iv.inference.riesz import RieszRepresenter, adjoint
from iv.problem import Probe, Problem
from iv.tasks import run_tasks
from oracles import Array, Features
from oracles.threads import one_blas_thread

_MOST_GROUPS, _LEAST_GROUP = 50, 20


@frozen(kw_only=True)
class Options:
    """The keywords that every effect takes.

    Parameters
    ----------
    sample_weight, clusters
        Columns of weights, and of labels. Folds keep a cluster together, and the variance allows
        any dependence within one.
    by
        A column of labels. The effect is then averaged within each group.
    n_folds, n_repeats
        The folds, and how often to draw them. The estimate is the median over the draws, and their
        spread adds to the variance. One fold fits and scores on all rows. That is
        the default for a linear model, and for any other it is five.
    riesz
        An estimator whose `learner` and `adversary` find the Riesz representer. By default those
        of `RieszRepresenter`, but a model of plain `Features` keeps its own classes, swapped.
    random_state, n_jobs, verbose
        The seed, by default the estimator's or else 0; joblib's workers; and the progress bar.
    """

    sample_weight: Any = None
    clusters: Any = None
    by: Any = None
    n_folds: int | None = None
    n_repeats: int = 3
    riesz: MomentEstimator | None = None
    random_state: Any = None
    n_jobs: int | None = None
    verbose: bool | None = None

    @staticmethod
    def split(keywords: dict[str, Any]) -> tuple[Options, dict[str, Any]]:
        """These options, and the other keywords, which are the estimator's data."""
        own = {name: value for name, value in keywords.items() if name in Options.__annotations__}
        options = Options(**own)
        if options.n_folds is not None:
            check_scalar(options.n_folds, "n_folds", Integral, min_val=1)
        check_scalar(options.n_repeats, "n_repeats", Integral, min_val=1)
        return options, {name: value for name, value in keywords.items() if name not in own}


class Fold(NamedTuple):
    """The rows to score, and the seed of the fits on the others."""

    rows: Array
    seed: int


@frozen(eq=False)
class Bound:
    """An estimator on its data, ready for any number of folds."""

    estimator: MomentEstimator
    problem: Problem
    data: Data
    clusters: Clusters
    options: Options
    stages: Sequence[Enriched]
    weakest: float

    @staticmethod
    def of(estimator: Any, X: Any, y: Any, keywords: dict[str, Any], warn: bool = True) -> Bound:
        """Check everything once, on all rows."""
        if not isinstance(estimator, MomentEstimator):
            raise TypeError(
                f"The first argument must be an estimator such as MinimaxIV(), but is a"
                f" {type(estimator).__name__}."
            )
        options, named = Options.split(keywords)
        estimator = clone(estimator)
        with one_blas_thread():
            problem, data = estimator.bind(X, y, options.sample_weight, named)
            stages = [with_control_curves(each) for each in estimator.first_stages(problem)]
        if options.n_folds is None:
            classes = [d.unknown.learner for d in problem.domains] + [
                r.adversary for r in problem.restrictions
            ]
            options = evolve(
                options, n_folds=1 if all(each == Features() for each in classes) else 5
            )
        for stage in stages * warn:
            stage.warn_if_weak(stacklevel=5)
        weakest = min((stage.first_stage.weakest for stage in stages), default=np.inf)
        return Bound(
            estimator,
            problem,
            data,
            Clusters.read(options.clusters, data),
            options,
            stages,
            weakest,
        )

    def draws(self) -> list[list[Fold]]:
        """The folds of each repeat."""
        seeds = [self.options.random_state, self.estimator.random_state, 0]
        rng = np.random.default_rng(next(seed for seed in seeds if seed is not None))
        count = self.options.n_folds or 1
        if count == 1:
            return [[Fold(np.arange(len(self.problem)), int(rng.integers(2**31)))]]
        return [
            [Fold(rows, int(rng.integers(2**31))) for rows in self.clusters.folds(count, seed)]
            for seed in rng.integers(2**31, size=self.options.n_repeats).tolist()
        ]

    @property
    def facts(self) -> dict[str, Any]:
        """For a summary."""
        options, facts = (
            self.options,
            {"Estimator": type(self.estimator).__name__, "Rows": len(self.problem)},
        )
        if options.n_folds != 1:
            facts["Cross-fitting"] = (
                f"{options.n_folds} folds, drawn {options.n_repeats}"
                f" time{'s' * (options.n_repeats > 1)}"
            )
        strength = {"First-stage F": self.weakest} if np.isfinite(self.weakest) else {}
        return facts | self.clusters.facts | strength


def fit_without(
    estimator: MomentEstimator, problem: Problem, fold: Fold, shortfalls: list[str]
) -> Sequence[Curve]:
    """The curves fitted on the rows outside a fold, or on all rows if it holds them all. A worker's
    warnings would be lost, so any goes to `shortfalls`."""
    others = np.ones(len(problem), bool)
    others[fold.rows] = False
    training = problem.take(np.flatnonzero(others)) if others.any() else problem
    solution = clone(estimator).set_params(random_state=fold.seed).solve(training, warn=False)
    shortfalls += filter(None, [solution.shortfall])
    return solution.curves


@frozen(eq=False)
class Scores:
    """For each repeat, the `estimates` (repeats, k), and what each row adds to their error, as the
    `influence` (repeats, n, k)."""

    names: Sequence[str]
    estimates: Array
    influence: Array

    def __sub__(self, other: Scores) -> Scores:
        return Scores(
            self.names, self.estimates - other.estimates, self.influence - other.influence
        )

    @staticmethod
    def joined(parts: dict[str, Scores]) -> Scores:
        """Several sets side by side, each under its name."""
        names = [
            f"{name}, {own}" if len(part.names) > 1 else name
            for name, part in parts.items()
            for own in part.names
        ]
        estimates = np.concatenate([part.estimates for part in parts.values()], axis=1)
        return Scores(
            names, estimates, np.concatenate([p.influence for p in parts.values()], axis=2)
        )

    def effect(self, title: str, bound: Bound) -> Effect:
        """The median estimate, and the median of each repeat's mean squared distance from it."""
        clusters, estimate = bound.clusters, np.median(self.estimates, axis=0)
        covariances = np.array(
            [
                clusters.covariance([(slice(None), influence)])
                * clusters.count
                / (clusters.count - 1)
                + np.outer(own - estimate, own - estimate)
                for own, influence in zip(self.estimates, self.influence, strict=True)
            ]
        )
        mean = covariances.mean(axis=0)
        variances = np.median(np.diagonal(covariances, axis1=1, axis2=2), axis=0)
        stretch = np.sqrt(variances / np.where(mean.diagonal() > 0, mean.diagonal(), 1))
        covariance, weak = mean * stretch * stretch[:, None], bound.weakest < STRONG_F
        return Effect(
            title, self.names, estimate, covariance, clusters.count - 1, weak, facts=bound.facts
        )


def cross_fit(
    bound: Bound, X: Any, terms: Sequence[Term], name: str, population: Array | None = None
) -> Scores:
    """The scores of a functional of the unknown that reads X, averaged over the rows of the mask
    `population`. Those are by default the rows where that unknown is read."""
    problem, data = bound.problem, bound.data
    domain = problem.domains[problem.target]
    population = domain.supports[0] > 0 if population is None else population
    points = domain.reader.encode(data.table(X, "X"), population | (domain.supports[0] > 0))
    probes = data.probes(terms, domain.reader, population)
    names, masks = _groups(bound, name, population)
    shares = np.array([mask / (problem.weights @ mask) for mask in masks])
    riesz = bound.options.riesz or _default_riesz(problem)
    adjoints = [
        adjoint(problem, points, [Probe(rows, factor * share) for rows, factor in probes], riesz)
        for share in shares
    ]
    draws, options = bound.draws(), bound.options
    shared = bound.estimator, problem, riesz, adjoints, probes
    folds = [fold for draw in draws for fold in draw]
    results = iter(run_tasks(_score, shared, folds, options.n_jobs, options.verbose))
    estimates, influence, caught = [], [], []
    with one_blas_thread():
        calibration, weights = Calibration.of(problem, bound.stages), problem.weights * shares
        for draw in draws:
            order = np.argsort(np.concatenate([fold.rows for fold in draw]))
            *parts, heard = zip(*islice(results, len(draw)), strict=True)
            held = [np.concatenate(part, axis=-1)[..., order] for part in parts]
            plain, corrections = calibration.apply(probes, shares, *held)
            estimates.append(weights @ plain + corrections.sum(axis=1))
            influence.append((weights * (plain - estimates[-1][:, None]) + corrections).T)
            caught += [message for messages in heard for message in messages]
    if caught:
        warnings.warn(
            f"In {len(caught)} of the fits: {caught[0]}", ConvergenceWarning, stacklevel=3
        )
    return Scores(names, np.array(estimates), np.array(influence))


def _groups(bound: Bound, name: str, population: Array) -> tuple[list[str], list[Array]]:
    if bound.options.by is None:
        return [name], [population]
    table = bound.data.table(bound.options.by, "by")
    labels, codes = table.take(population).groups()
    sizes = np.bincount(codes)
    if len(labels) > _MOST_GROUPS or sizes.min() < _LEAST_GROUP:
        raise ValueError(
            f"by has {len(labels)} groups, the smallest of {sizes.min()} rows. It may have up to"
            f" {_MOST_GROUPS}, of at least {_LEAST_GROUP} rows. Bin a numeric column first."
        )
    spread = np.full(len(population), -1)
    spread[population] = codes
    prefix = f"{table.names[0]}=" if table.names else ""
    return [f"{prefix}{label}" for label in labels], [spread == k for k in range(len(labels))]


def _default_riesz(problem: Problem) -> MomentEstimator:
    learners = tuple(domain.unknown.learner for domain in problem.domains[::-1])
    critics = tuple(restriction.adversary for restriction in problem.restrictions[::-1])
    if all(isinstance(each, Features) and each.rescales for each in learners + critics):
        return RieszRepresenter(learner=critics, adversary=learners)
    return RieszRepresenter()


def _score(shared: Any, fold: Fold) -> tuple[Array, Array, Array, list[str]]:
    """On a fold's rows: m(ĝ), the residuals, and each population's weighted representers."""
    estimator, problem, riesz, adjoints, probes = shared
    rows, representers = fold.rows, []
    messages: list[str] = []
    with one_blas_thread():
        curves = fit_without(estimator, problem, fold, messages)
        plain = sum(at(c, rows) * curves[problem.target].predict(X[rows]) for X, c in probes)
        for each in adjoints:
            pairs = zip(
                fit_without(riesz, each, fold, messages)[::-1], problem.restrictions, strict=True
            )
            representers.append(
                [own.weights[rows] * q.predict(own.given[rows]) for q, own in pairs]
            )
        residuals = problem.residuals(curves, rows)
    return np.asarray(plain), np.array(residuals), np.array(representers), messages
