"""The Riesz representer of a linear functional: the adjoint of a problem, and one more game."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from attrs import evolve

from iv.estimators.base import MomentEstimator
from iv.first_stage.strength import StagedProblem
from iv.model.declaration import Condition, Residual, Unknown
from iv.model.encoder import Encoder
from iv.model.problem import Call, Domain, EncodedCondition, Probe, Problem
from oracles import Array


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


def adjoint(
    problem: Problem, target: int, points: Array, probes: Sequence[Probe], riesz: MomentEstimator
) -> StagedProblem:
    """One unknown qₘ on each condition's instruments, last first, and one condition for each
    function gⱼ: that Σₘ Eₘ[qₘ·rₘ], plus the functional, has no derivative along gⱼ.

    The functional is Σᵢ weightᵢ·Σ coefficientᵢ·g(pointsᵢ) over the `probes`, on function `target`,
    whose own argument `points` is complete wherever a probe is read.
    """
    if any(len(domain.points) > 1 for domain in problem.domains) or any(
        r.probes for r in problem.conditions
    ):
        raise ValueError(
            "Inference needs each unknown to have one argument, and no condition to have a"
            " functional."
        )
    originals = problem.conditions[::-1]
    unknowns = [Unknown(f"q{len(originals) - m}") for m in range(len(originals))]
    filled = riesz.unknowns(unknowns, [each.weights for each in originals])
    domains = [
        Domain(
            unknown,
            Encoder.plain("instruments", each.given.shape[1]),
            (each.given,),
            (each.weights,),
            each.excluded,
        )
        for unknown, each in zip(filled, originals, strict=True)
    ]
    critics = riesz.adversaries([None] * len(problem.domains))
    conditions = []
    for j, critic in zip(reversed(range(len(problem.domains))), critics, strict=True):
        domain, own = problem.domains[j], probes if j == target else ()
        uses = [
            (m, each, r) for m, each in enumerate(originals) for r in each.calls if r.function == j
        ]
        read = np.any([each.weights > 0 for _, each, _ in uses], axis=0)
        for probe in own:
            read = read | (probe.coefficient != 0)
        share = float(problem.weights @ read)
        weights = problem.weights * read / share
        ratios = np.where(read, share / problem.weights, 0.0)
        conditions.append(
            EncodedCondition(
                np.zeros(len(problem)),
                tuple(Call(m, 0, r.coefficient * each.weights * ratios) for m, each, r in uses),
                points if own else domain.points[0],
                weights,
                domain.endogenous,
                domain.encoder.keys,
                tuple(Probe(X, factor * share) for X, factor in own),
                adversary=critic,
            )
        )
    return StagedProblem.of(evolve(problem, domains=tuple(domains), conditions=tuple(conditions)))
