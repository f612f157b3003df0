"""The Riesz representer of a linear functional: the adjoint of a problem, and one more game."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from iv.estimators.base import MomentEstimator
from iv.first_stage.strength import StagedProblem
from iv.inference.question import Question
from iv.model.clusters import Clusters
from iv.model.declaration import Condition, Unknown
from iv.model.encoder import Encoder
from iv.model.problem import Call, Domain, EncodedCondition, Probe, Problem
from iv.model.residual import Residual
from oracles import Array
from saddleplay.design_matrix import at


class RieszRepresenter(MomentEstimator):
    """min_q max_g Eₙ[2·m(g) − 2·q(Z)·g(X) − g(X)²], so that E[m(g)] = E[q(Z)·g(X)] for every g.

    `fit` takes Z, and as `regressors` X, which by default is Z. `functional(g, X)` states m. As the
    `riesz` of an effect, only its classes and settings are used.

    >>> x = np.random.default_rng(0).normal(size=5000)
    >>> slope = RieszRepresenter(functional=lambda g, x: (g(x + 0.01) - g(x - 0.01)) / 0.02)
    >>> slope.fit(x).predict([-1.0, 1.0]).round(1)  # minus the normal density's log slope
    array([-1.,  1.])
    """

    functional: Callable[[Unknown, Any], Residual] | None = None

    def declare(self, X: Any, y: Any, regressors: Any = None) -> Condition:
        functional, given = self.functional, X if regressors is None else regressors
        if functional is None:
            raise ValueError("RieszRepresenter needs functional=, such as lambda g, X: g(X + 1).")
        return Condition(-Unknown("q")(X), given=given, functional=lambda g: functional(g, given))


def adjoint(problem: Problem, question: Question, riesz: MomentEstimator) -> StagedProblem:
    """One unknown qₘ on each condition's instruments, last first, and one condition for each
    function gⱼ: that Σₘ Eₘ[qₘ·rₘ], plus the question's functional, has no derivative along gⱼ.

    A function that is called at several places is tested at each. So the rows come once for each
    place, as `adjoint_rows` numbers them, and a row's copies share a cluster.
    """
    if any(each.probes for each in problem.conditions):
        raise ValueError("An effect needs conditions with no functional of their own.")
    count, places = len(problem), _places(problem)
    copies = np.tile(np.arange(count), places)
    weights, place = problem.weights[copies] / places, np.repeat(np.arange(places), count)
    originals = problem.conditions[::-1]
    unknowns = [Unknown(f"q{len(originals) - m}") for m in range(len(originals))]
    filled = riesz.unknowns(unknowns, [each.weights for each in originals])
    domains = [
        Domain(
            unknown,
            Encoder.plain("instruments", each.given.shape[1]),
            (each.given[copies],),
            (each.weights[copies] / places,),
            each.excluded,
        )
        for unknown, each in zip(filled, originals, strict=True)
    ]
    critics, conditions = riesz.adversaries([None] * len(problem.domains)), []
    for j, critic in zip(reversed(range(len(problem.domains))), critics, strict=True):
        domain, is_target = problem.domains[j], j == question.target
        points = [*domain.points, *domain.points[:1] * (places - len(domain.points))]
        factors = [
            (m, (call.coefficient * each.weights)[copies] * (place == call.slot) / weights)
            for m, each in enumerate(originals)
            for call in each.calls
            if call.function == j
        ]
        read = np.any(
            [
                (each.weights[copies] > 0) & (place == call.slot)
                for each in originals
                for call in each.calls
                if call.function == j
            ],
            axis=0,
        )
        probes = []
        if is_target:
            points[question.slot] = question.points
            asked = question.population[copies] & (place == question.slot)
            read, own = read | asked, asked / (weights @ asked)
            probes = [(X[copies], at(factor, copies) * own) for X, factor in question.probes]
        share = float(weights @ read)
        conditions.append(
            EncodedCondition(
                np.zeros(len(copies)),
                tuple(Call(m, 0, _summed(factors, m) * share) for m in dict(factors)),
                np.vstack(points),
                weights * read / share,
                domain.endogenous,
                domain.encoder.keys,
                tuple(Probe(X, factor * share) for X, factor in probes),
                adversary=critic,
            )
        )
    clusters = problem.clusters
    if places > 1 and clusters.codes is None:
        clusters = Clusters(np.arange(count), count)
    everything = np.ones(len(copies), bool)
    return StagedProblem.of(
        Problem(tuple(domains), tuple(conditions), weights, everything, clusters.take(copies))
    )


def adjoint_rows(problem: Problem, rows: Array) -> Array:
    """The numbers that some of a problem's rows have in its adjoint."""
    return (rows + len(problem) * np.arange(_places(problem))[:, None]).ravel()


def _places(problem: Problem) -> int:
    return max(len(domain.points) for domain in problem.domains)


def _summed(factors: Sequence[tuple[int, Array]], number: int) -> Array:
    return np.asarray(sum(factor for m, factor in factors if m == number))
