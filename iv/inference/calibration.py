"""A last linear step, so that an error in the Riesz representer cannot understate the variance.

A regularised representer is too small where the instruments are not strong, and then both the
correction and the standard error are. So along the functions' linear terms, the cross-fitted
residuals are fitted once more, and the representers take on what they miss.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from iv.first_stage.strength import StagedProblem
from iv.model.problem import Probe, Problem
from iv.solvers.baseline import Baseline
from iv.solvers.on_rows import baseline_of, moment_loss
from oracles import Array
from saddleplay.linalg import whiten
from saddleplay.slices import spans

_CLEAR = 30.0  # a χ² that noise does not reach


class Calibrated(NamedTuple):
    """For each of k populations: each row's m(g) and its weighted correction, both (k, n), and the
    F of the representer as an instrument, which is infinite where it does not serve as one."""

    values: Array
    corrections: Array
    strengths: Array


def calibration_of(
    staged: StagedProblem, target: int, probes: Sequence[Probe], populations: Array
) -> TwoStage | Rescaling:
    """For the functional of function `target` that the `probes` state. The `populations` (k, n) are
    weights of the rows.

    Either kind's `apply` takes m(ĝ) (n,), the residuals (conditions, n), and the weighted
    representers (k, conditions, n).
    """
    problem = staged.problem
    if problem.equations is None or None in staged.stages:
        return Rescaling.along_lines(problem, target, probes, populations)
    baseline = baseline_of(staged, moment_loss(problem).moments, "linear", only_moved=False)
    terms = baseline.terms[target]
    level = np.broadcast_to(sum(factor for _, factor in probes), len(problem))
    moved = _applied(probes, terms.at) - level[:, None] * terms.regressors(slice(0, len(problem)))
    return TwoStage(baseline, target, level, moved, populations)


@frozen(eq=False)
class TwoStage:
    """For a chain of instrumented equations: instrumental variables on the lines, the controls'
    predictions and the fixed effects.

    A row's m(g) is its `level` times g there, plus `moved` (n, terms) times g's coefficients.
    """

    baseline: Baseline
    target: int
    level: Array
    moved: Array
    populations: Array

    def apply(self, plain: Array, residuals: Array, representers: Array) -> Calibrated:
        """See `calibration_of`."""
        left, corrections = residuals.flatten(), []
        sizes, added, effects = self.baseline.solve(left)[self.target]
        for population, q in zip(self.populations, representers, strict=True):
            functional = self.target, population * self.level, population @ self.moved
            pulled = self.baseline.pull_back(q.flatten(), functional)
            corrections.append((pulled * left).reshape(q.shape).sum(axis=0))
        values = plain + self.level * (added + effects) + self.moved @ sizes
        count = len(corrections)
        return Calibrated(
            np.tile(values, (count, 1)), np.array(corrections), np.full(count, np.inf)
        )


@frozen(eq=False)
class Rescaling:
    """For any other problem, where it is not known which instrument serves which term.

    The representer itself instruments one line: the one that moves the functional most for the size
    of its effects. That only stretches the representer, which so stays orthogonal to the controls.
    `effects` (terms, conditions·n) is what each orthonormal term adds to the residuals, and `moved`
    (n, terms) what it adds to each row's m(g).
    """

    effects: Array
    moved: Array
    populations: Array

    @staticmethod
    def along_lines(
        problem: Problem, target: int, probes: Sequence[Probe], populations: Array
    ) -> Rescaling:
        """A constant and a slope in each column, for every function."""
        means = [domain.supports[0] @ domain.points[0] for domain in problem.domains]
        places = spans(1 + len(mean) for mean in means)

        def lines(function: int, X: Array) -> Array:
            return np.column_stack([np.ones(len(X)), X - means[function]])

        effects = np.zeros((places[-1].stop, len(problem.conditions), len(problem)))
        for m, each in enumerate(problem.conditions):
            for j, slot, coefficient in each.calls:
                effects[places[j], m] += coefficient * lines(j, problem.domains[j].points[slot]).T
        weights = np.concatenate([each.weights for each in problem.conditions])
        effects = effects.reshape(len(effects), -1)
        root = whiten((effects * weights) @ effects.T)
        moved = _applied(probes, lambda X: lines(target, X)) @ root[places[target]]
        return Rescaling(root.T @ effects, moved, populations)

    def apply(self, plain: Array, residuals: Array, representers: Array) -> Calibrated:
        """See `calibration_of`."""
        values, corrections, strengths = [], [], []
        for population, q in zip(self.populations, representers, strict=True):
            line = population @ self.moved
            gain = line @ line
            moved, effect = self.moved @ line, (line @ self.effects).reshape(residuals.shape)
            pulls, size, stretch, strength = np.sum(q * effect, axis=0), 0.0, 1.0, np.inf
            # A functional that no line moves, such as a curvature, gives nothing to stretch by.
            noise = np.sum((population * (moved - gain)) ** 2)
            if gain**2 > (_CLEAR + 2 * len(line)) * noise:
                strength = 0.0
                if (pull := pulls.sum()) < 0:
                    size, stretch = -np.sum(q * residuals) / pull, -gain / pull
                    strength = pull**2 / max(len(pulls) * pulls.var(), 1e-300)
            values.append(plain + size * moved)
            corrections.append(stretch * np.sum(q * (residuals + size * effect), axis=0))
            strengths.append(strength)
        return Calibrated(np.array(values), np.array(corrections), np.array(strengths))


def _applied(probes: Sequence[Probe], terms: Any) -> Array:
    """The functional of each term, on each row."""
    return np.asarray(sum(terms(X) * np.reshape(factor, (-1, 1)) for X, factor in probes))
