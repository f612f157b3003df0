"""A linear functional of one unknown, encoded on the rows of a problem."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from attrs import evolve, frozen

from iv.inference.folds import Fold
from iv.inference.setup import Setup
from iv.model.problem import Probe, Problem
from iv.model.residual import Term
from oracles import Array
from saddleplay.design_matrix import at
from saddleplay.linalg import standardizer


@frozen(eq=False)
class Question:
    """The mean, over the rows of the mask `population`, of Σ coefficient·g(points) for the
    `probes`.

    g is function number `target`. Its argument number `slot` is `points`, complete wherever a probe
    is read.
    """

    target: int
    slot: int
    points: Array
    probes: Sequence[Probe]
    population: Array

    @staticmethod
    def of(setup: Setup, terms: Sequence[Term], population: Array | None = None) -> Question:
        """By default the population is the rows where the unknown is read."""
        domain, data = setup.problem.domains[setup.target], setup.data
        read = domain.supports[setup.slot] > 0
        population = read if population is None else population
        points = domain.encoder.encode(data.table(setup.argument, "X"), population | read)
        probes = data.probes(terms, domain.encoder, population)
        return Question(setup.target, setup.slot, points, probes, population)

    @property
    def moved(self) -> Array:
        """The mask of the columns that the probes change."""
        return np.any([(probe.points != self.points).any(axis=0) for probe in self.probes], axis=0)

    def moves_endogenous(self, problem: Problem) -> bool:
        """Whether the probes change an endogenous column."""
        return bool((self.moved & problem.domains[self.target].endogenous).any())

    def reads_controls(self, problem: Problem) -> bool:
        """Whether adding a function of the controls to g could change the answer."""
        level = sum(factor for _, factor in self.probes)
        return bool(np.any(level) or (self.moved & ~problem.domains[self.target].endogenous).any())

    def is_estimable(self, rows: Array) -> bool:
        """Whether, on the rows of a mask, the columns vary in the direction that the probes move
        them. They do not if one that moves is constant there, or repeats another."""
        rows = rows & self.population
        X, weights = self.points[rows], np.full(rows.sum(), 1 / rows.sum())
        move = sum((weights * at(c, rows)) @ (P[rows] - X) for P, c in self.probes)
        mean, unit = standardizer(X, weights)
        standard = (X - mean) * unit
        gram, scaled = standard.T @ standard, move * unit
        outside = scaled - gram @ np.linalg.lstsq(gram, scaled, 1e-10)[0]
        constant = np.any((unit == 0) & (move != 0))
        return not constant and bool(np.linalg.norm(outside) <= 1e-6 * np.linalg.norm(scaled))

    def take(self, rows: Array) -> Question:
        """On some row numbers."""
        probes = [Probe(X[rows], at(factor, rows)) for X, factor in self.probes]
        return evolve(
            self, points=self.points[rows], probes=probes, population=self.population[rows]
        )

    def require_in_every_fold(self, problem: Problem, folds: Sequence[Fold]) -> None:
        """A fit that never saw a column vary cannot say what moving it does."""
        domain, moved = problem.domains[self.target], np.flatnonzero(self.moved)
        for fold in folds if len(folds) > 1 else ():
            training = np.any(domain.supports, axis=0)
            training[fold.rows] = False
            if (constant := np.ptp(self.points[np.ix_(training, moved)], axis=0) == 0).any():
                name = domain.encoder.names[moved[constant.argmax()]]
                raise ValueError(
                    f"{name} varies in too few rows or clusters: it is constant outside one fold."
                    " Merge rare categories, or use LinearIV."
                )
