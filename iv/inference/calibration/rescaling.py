"""The last step for a declaration of any other form."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from iv.estimators.score_tests import ScoreTest
from iv.inference.calibration.base import Calibrated, Calibration
from iv.model.clusters import Clusters
from iv.model.problem import Probe, Problem, applied
from oracles import Array
from saddleplay.linalg import whiten
from saddleplay.slices import spans

_CLEAR = 30.0  # a χ² that noise does not reach
_MOST_LEVERAGE = 0.9  # a share of a noisy sum can pass one


@frozen(eq=False)
class Rescaling(Calibration):
    """It is not known which instrument serves which term.

    The representer itself instruments one line: the one that moves the functional most for the size
    of its effects. That only stretches the representer, which so stays orthogonal to the controls.
    `effect` (conditions, n) is what that line adds to the residuals, and `moved` (n,) what it adds
    to each row's m(g). Both are None for a functional that no line moves, such as a curvature.
    """

    clusters: Clusters
    population: Array
    effect: Array | None
    moved: Array | None

    @staticmethod
    def along_lines(
        problem: Problem, target: int, probes: Sequence[Probe], population: Array
    ) -> Rescaling:
        """Among a constant and a slope in each column, for every function."""
        means = [weights @ X for X, weights in (domain.stacked for domain in problem.domains)]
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
        moved = applied(probes, lambda X: lines(target, X)) @ root[places[target]]
        line = population @ moved
        gain, moved = line @ line, moved @ line
        if gain**2 <= (_CLEAR + 2 * len(line)) * np.sum((population * (moved - gain)) ** 2):
            return Rescaling(problem.clusters, population, None, None)
        effect = (root @ line @ effects).reshape(len(problem.conditions), -1)
        return Rescaling(problem.clusters, population, effect / gain, moved / gain)

    def apply(self, plain: Array, residuals: Array, representers: Array) -> Calibrated:
        if self.effect is None or self.moved is None:
            return Calibrated(self.population, plain, representers, residuals)
        pulls = -np.sum(representers * self.effect, axis=0)
        if not (pull := pulls.sum()) > 0:
            return Calibrated(self.population, plain, representers, residuals, 0.0)
        size, shares = np.sum(representers * residuals) / pull, pulls / pull
        centred = (shares - self.population)[:, None]
        noise = self.clusters.sandwich(lambda _: [(slice(None), centred)])
        return Calibrated(
            self.population,
            plain + size * self.moved,
            representers / pull,
            residuals + size * self.effect,
            1 / max(float(noise[0, 0]), 1e-300),
            shares,
        )

    def influence(self, found: Calibrated, way: Clusters) -> Array:
        """The residuals are held out already, but for the one line. A cluster's leverage on that is
        its share of the line's moment."""
        influence = found.influence(found.residuals)
        if found.shares is None:
            return influence
        leverage = way.spread(way.totals(found.shares[:, None])[:, 0])
        return np.asarray(influence / (1 - leverage.clip(0, _MOST_LEVERAGE)))

    def test(self, found: Calibrated) -> ScoreTest | None:
        """Of the effect's value, with the representer as the one instrument."""
        if found.shares is None:
            return None
        added = np.column_stack([found.influence(found.residuals), found.shares])
        return ScoreTest.of_ratios(
            np.array([found.estimate]), [(slice(None), added)], self.clusters
        )[0]
