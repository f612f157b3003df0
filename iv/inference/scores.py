"""From each row's influence to an effect with its covariance."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import frozen

from iv.inference.effect import Effect
from iv.inference.setup import Setup
from oracles import Array


@frozen(eq=False)
class Scores:
    """For each repeat, the `estimates` (repeats, k), and what each row adds to their error, as the
    `influence` (repeats, n, k). `weak` marks those that the instruments do not pin down."""

    names: Sequence[str]
    estimates: Array
    influence: Array
    weak: Array

    def __sub__(self, other: Scores) -> Scores:
        return Scores(
            self.names,
            self.estimates - other.estimates,
            self.influence - other.influence,
            self.weak | other.weak,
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
            names,
            estimates,
            np.concatenate([p.influence for p in parts.values()], axis=2),
            np.concatenate([part.weak for part in parts.values()]),
        )

    def effect(self, title: str, setup: Setup, center: Any = np.median) -> Effect:
        """The central estimate, and the median of each repeat's mean squared distance from it."""
        clusters, estimate = setup.problem.clusters, center(self.estimates, axis=0)
        sums = [clusters.covariance([(slice(None), own)]) for own in self.influence]
        offsets = self.estimates - estimate
        covariances = np.array(sums) * clusters.count / (clusters.count - 1)
        covariances *= max(c.fixed_effects.inflation(clusters) for c in setup.problem.conditions)
        covariances += offsets[:, :, None] * offsets[:, None]
        mean = covariances.mean(axis=0)
        variances = np.median(np.diagonal(covariances, axis1=1, axis2=2), axis=0)
        stretch = np.sqrt(variances / np.where(mean.diagonal() > 0, mean.diagonal(), 1))
        covariance, weak = mean * stretch * stretch[:, None], self.weak
        return Effect(
            title,
            self.names,
            estimate,
            covariance,
            clusters.count - 1,
            weak,
            facts=setup.facts,
            notes=setup.staged.notes,
        )
