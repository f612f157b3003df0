"""Given what the folds share, a fold's own outcomes have no part in its fit."""

import numpy as np
import pytest
from attrs import evolve

import iv
from iv.selection.folds import SharedSelection
from iv.selection.projection import Projection
from iv.selection.select import select

z, u, w = np.random.default_rng(0).normal(size=(3, 1500))
X = np.column_stack([2 * z + u, w])
Y = np.abs(X[:, 0]) + w + u
HELD = np.arange(0, 1500, 5)


def tuned(y):
    staged, _ = iv.MinimaxIV(endogenous=[0]).prepare(X, y, None, None, {"instruments": z})
    return staged.problem, select(staged.problem, staged.stages, 1.0, defer=False)


def test_a_folds_fit_does_not_move_with_its_own_outcomes():
    problem, selection = tuned(Y)
    spoiled = Y.copy()
    spoiled[HELD] += 20 * np.sin(3 * X[HELD, 0])
    other = evolve(problem, conditions=(evolve(problem.conditions[0], outcome=spoiled),))
    shared, fits = SharedSelection.of(selection), []
    for each, rows in (problem, HELD), (other, HELD), (other, HELD + 1):
        own = shared.without(each, rows)
        fits.append(own.functions(own.pilot())[0].predict(X))
    assert fits[1] == pytest.approx(fits[0], abs=1e-3)
    assert np.std(fits[2] - fits[0]) > 0.1


def test_a_folds_moments_are_a_regression_on_the_other_rows():
    problem, selection = tuned(Y)
    condition, basis = problem.conditions[0], selection.projections[0].basis
    plain = type(basis).of(condition, problem.clusters, basis.blocks[:2])
    projection = Projection.of(problem, condition, plain, selection.learners)
    (shared,) = SharedSelection.of(evolve(selection, projections=[projection])).moments
    others = np.setdiff1d(np.arange(1500), HELD)
    expected = np.linalg.lstsq(plain.orthonormal(others), projection.effects(others)[:, :-1])[0]
    assert shared.without(HELD, condition.outcome)[0] == pytest.approx(expected, abs=1e-4)
