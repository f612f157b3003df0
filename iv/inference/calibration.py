"""A last linear step, so that an error in the Riesz representer cannot understate the variance.

A regularised representer is too small where the instruments are not strong, and then both the
correction and the standard error are. So along the functions' linear terms, the cross-fitted
residuals are fitted once more, and the representers take on what they miss.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from iv.first_stage.enrichment import Enriched
from iv.first_stage.strength import CLEAR_F
from iv.problem import Probe, Problem
from iv.trees.baseline import Baseline
from iv.trees.game import moment_loss
from oracles import Array
from saddleplay.linalg import whiten
from saddleplay.slices import spans


class Calibrated(NamedTuple):
    """For each of k populations: each row's m(g) and its weighted correction, both (k, n), and the
    F of the representer as an instrument, which is infinite where it does not serve as one."""

    values: Array
    corrections: Array
    strengths: Array


@frozen(eq=False)
class Calibration(ABC):
    """`effects` (terms, restrictions·n) is what each linear term adds to the residuals, and `moved`
    (n, terms) what it adds to each row's m(g). The `populations` (k, n) are weights of the rows."""

    effects: Array
    moved: Array
    populations: Array

    @staticmethod
    def of(
        problem: Problem,
        stages: Sequence[Enriched],
        target: int,
        probes: Sequence[Probe],
        populations: Array,
    ) -> Calibration:
        """For the functional of function `target` that the `probes` state."""
        if problem.equations is None:
            return Rescaling.along_lines(problem, target, probes, populations)
        baseline = Baseline.of(stages, moment_loss(problem).moments, least_f=0.0)
        effects, solver = baseline.matrices()
        moved = np.zeros((len(problem), len(effects)))
        moved[:, baseline.places[target]] = _applied(probes, baseline.stages[target].at)
        return TwoStage(effects, moved, populations, solver)

    @abstractmethod
    def apply(self, plain: Array, residuals: Array, representers: Array) -> Calibrated:
        """`plain` (n,) is m(ĝ). The `residuals` are (restrictions, n), and the weighted
        `representers` are (k, restrictions, n)."""


@frozen(eq=False)
class TwoStage(Calibration):
    """For a chain of instrumented equations: two-stage least squares on all the terms."""

    solver: Array

    def apply(self, plain: Array, residuals: Array, representers: Array) -> Calibrated:
        sizes = -self.solver @ residuals.ravel()
        residuals = residuals + (sizes @ self.effects).reshape(residuals.shape)
        missed = representers.reshape(len(representers), -1) @ self.effects.T
        missed += self.populations @ self.moved
        representers = representers - (missed @ self.solver).reshape(representers.shape)
        corrections = np.sum(representers * residuals, axis=1)
        values = np.broadcast_to(plain + self.moved @ sizes, corrections.shape)
        return Calibrated(values, corrections, np.full(len(values), np.inf))


@frozen(eq=False)
class Rescaling(Calibration):
    """For any other problem, where it is not known which instrument serves which term.

    The representer itself instruments one line: the one that moves the functional most for the size
    of its effects. That only stretches the representer, which so stays orthogonal to the controls.
    The terms are orthonormal.
    """

    @staticmethod
    def along_lines(
        problem: Problem, target: int, probes: Sequence[Probe], populations: Array
    ) -> Rescaling:
        """A constant and a slope in each column, for every function."""
        means = [domain.supports[0] @ domain.points[0] for domain in problem.domains]
        places = spans(1 + len(mean) for mean in means)

        def lines(function: int, X: Array) -> Array:
            return np.column_stack([np.ones(len(X)), X - means[function]])

        effects = np.zeros((places[-1].stop, len(problem.restrictions), len(problem)))
        for m, each in enumerate(problem.restrictions):
            for j, slot, coefficient in each.readings:
                effects[places[j], m] += coefficient * lines(j, problem.domains[j].points[slot]).T
        weights = np.concatenate([each.weights for each in problem.restrictions])
        effects = effects.reshape(len(effects), -1)
        root = whiten((effects * weights) @ effects.T)
        moved = _applied(probes, lambda X: lines(target, X)) @ root[places[target]]
        return Rescaling(root.T @ effects, moved, populations)

    def apply(self, plain: Array, residuals: Array, representers: Array) -> Calibrated:
        values, corrections, strengths = [], [], []
        for population, q in zip(self.populations, representers, strict=True):
            line = population @ self.moved
            felt = line @ line
            moved, effect = self.moved @ line, (line @ self.effects).reshape(residuals.shape)
            pulls, size, stretch, strength = np.sum(q * effect, axis=0), 0.0, 1.0, np.inf
            # A functional that feels no line, such as a curvature, gives nothing to stretch by.
            noise = np.sum((population * (moved - felt)) ** 2)
            if felt**2 > (CLEAR_F + 2 * len(line)) * noise:
                strength = 0.0
                if (pull := pulls.sum()) < 0:
                    size, stretch = -np.sum(q * residuals) / pull, -felt / pull
                    strength = pull**2 / max(len(pulls) * pulls.var(), 1e-300)
            values.append(plain + size * moved)
            corrections.append(stretch * np.sum(q * (residuals + size * effect), axis=0))
            strengths.append(strength)
        return Calibrated(np.array(values), np.array(corrections), np.array(strengths))


def _applied(probes: Sequence[Probe], terms: Any) -> Array:
    """The functional of each term, on each row."""
    return np.asarray(sum(terms(X) * np.reshape(factor, (-1, 1)) for X, factor in probes))
