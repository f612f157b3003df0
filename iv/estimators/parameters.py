"""A fit's parameters, with their intervals."""

from __future__ import annotations

from typing import Any

import numpy as np

from iv.estimators.coefficients import WEAK_NOTE, Coefficients
from iv.estimators.least_squares import MomentTest
from iv.estimators.score_tests import ScoreTest
from iv.first_stage.strength import STRONG_F
from iv.model.clusters import Clusters, freedom_of
from iv.model.problem import Problem
from iv.solution import ParameterFit
from oracles import Array


def strengths(fit: ParameterFit, problem: Problem) -> Array:
    """For each parameter, an F: how far its effect on the moments stands out from that effect's own
    noise, beyond what so many spare moments would show by chance."""
    centered = fit.shares - problem.weights[:, None] * fit.shares.sum(axis=0)
    noise = _covariance(centered, problem.clusters).diagonal().clip(min=1e-300)
    return np.asarray((1 / noise - fit.spare).clip(min=0) * ~fit.absorbed / np.sqrt(1 + fit.spare))


def _covariance(added: Array, clusters: Clusters) -> Array:
    return clusters.sandwich(lambda _: [(slice(None), added)])


def parameter_attributes(fit: ParameterFit, problem: Problem) -> dict[str, Any]:
    """What a fit stores of them. A weak one's interval is Fieller's, in the tangent model."""
    clusters, tests = problem.clusters, dict[int, ScoreTest | None]()
    covariance = _covariance(fit.influence, clusters) + fit.bias @ fit.bias.T
    for k in np.flatnonzero(strengths(fit, problem) < STRONG_F).tolist():
        added = [(slice(None), np.column_stack([fit.influence[:, k], fit.shares[:, k]]))]
        shared = np.array([np.linalg.norm(fit.bias[k]), 0.0])
        (tests[k],) = ScoreTest.of_ratios(fit.estimates[[k]], added, clusters, shared)
    tests |= dict.fromkeys(np.flatnonzero(fit.absorbed).tolist())
    leverages = fit.leverages / fit.leverages.sum(axis=0).clip(min=1e-300)
    freedom = freedom_of(clusters.effective([(slice(None), leverages)]))
    errors = np.where((freedom > 0) & ~fit.absorbed, np.sqrt(covariance.diagonal()), np.inf)
    table = Coefficients(fit.names, fit.estimates, errors, freedom, tests)
    agreement = MomentTest.at(fit.statistic, fit.spare, clusters) if fit.spare else None
    facts = {"Standard errors": clusters.robustness}
    facts |= {"Weight matrix": "two-step efficient"} if fit.efficient else {}
    facts |= {"Overidentification test": str(agreement)} if agreement else {}
    return {
        "parameters_": dict(zip(fit.names, fit.estimates.tolist(), strict=True)),
        "std_errors_": dict(zip(fit.names, errors.tolist(), strict=True)),
        "covariance_": covariance,
        "overidentification_": agreement,
        "_coefficients": table,
        "_facts": facts,
        "_notes": [WEAK_NOTE] * bool(tests) + table.notes,
    }
