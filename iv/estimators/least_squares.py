"""The sandwich covariances of two-stage least squares, and of its reduced forms."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from iv.estimators.anderson_rubin import AndersonRubin
from iv.first_stage.stage import FirstStage
from iv.model.clusters import Contributions
from oracles import Array


class FirstStageFit(NamedTuple):
    """One endogenous column's F, its robust Wald statistic per instrument, and its partial R²."""

    f: float
    robust_f: float
    partial_r2: float


def _regressors(stage: FirstStage) -> Array:
    """Each regressor as a combination of the columns of the stage's design."""
    endogenous, identity = stage.equation.endogenous, np.eye(stage.design.width)
    places = np.empty(len(endogenous), int)
    places[~endogenous] = 1 + np.arange(np.count_nonzero(~endogenous))
    places[endogenous] = np.arange(len(identity))[stage.endogenous]
    return identity[:, places]


def _covariance(stage: FirstStage, added: Contributions) -> Array:
    """With two rows to a unit, its absorbed effect takes half of the residuals' variance."""
    equation = stage.equation
    return equation.clusters.covariance(added) * equation.fixed_effects.inflation(equation.clusters)


def _reduced_form(stage: FirstStage, columns: Array) -> tuple[Array, Array]:
    """Some columns' slopes on the excluded instruments, end to end, and their covariance."""
    added = stage.contributions(stage.tests, stage.residuals(columns))
    return stage.slopes(columns).T.ravel(), _covariance(stage, added)


def linear_fits(stage: FirstStage) -> dict[int, FirstStageFit]:
    """For each endogenous regressor, by its position."""
    fits, regressors = {}, _regressors(stage)
    for k in np.flatnonzero(stage.equation.endogenous & stage.equation.independent).tolist():
        slopes, covariance = _reduced_form(stage, regressors[:, [k]])
        left = float(np.sum((stage.root @ stage.residuals(regressors[:, k])) ** 2))
        wald = float(slopes @ np.linalg.pinv(covariance, hermitian=True) @ slopes)
        explained, count = float(slopes @ slopes), max(len(slopes), 1)
        classical = explained / count / max(left, 1e-300) * stage.spare_rows
        fits[k] = FirstStageFit(classical, wald / count, explained / (explained + left))
    return fits


def coefficients(stage: FirstStage, line: Array) -> tuple[Array, Array]:
    """The intercept and the independent regressors' coefficients, and their covariance.

    `line` is the fitted function, as its value at the regressors' mean and its slopes.
    """
    identity, means = np.eye(stage.design.width), np.append(0.0, stage.design.mean)
    everything = np.column_stack([identity[0], _regressors(stage)])
    own = everything[:, np.append(True, stage.equation.independent)]
    lengths = np.linalg.norm(stage.root @ own, axis=0)
    sizes = np.linalg.lstsq(stage.root @ own / lengths, stage.root @ everything @ line)[0] / lengths
    residual = identity[-1] + means[-1] * identity[0] - own @ sizes
    basis = np.hstack([stage.known, stage.tests])
    solver = np.linalg.pinv((stage.root @ basis).T @ stage.root @ own / lengths) / lengths[:, None]
    added = stage.contributions(basis @ solver.T, residual[:, None])
    uncenter = np.eye(len(sizes))
    uncenter[0] -= means @ own
    return uncenter @ sizes, uncenter @ _covariance(stage, added) @ uncenter.T


def anderson_rubin(stage: FirstStage) -> AndersonRubin:
    """The test of the coefficient on the one endogenous regressor."""
    x = _regressors(stage)[:, stage.equation.endogenous & stage.equation.independent]
    columns = np.column_stack([np.eye(len(x))[-1], x])
    units = np.linalg.norm(stage.root @ columns, axis=0).clip(min=1e-300)
    return AndersonRubin(*_reduced_form(stage, columns / units), units[0] / units[1])
