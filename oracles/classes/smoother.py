"""The oracle that a sieve makes by itself, with no estimator to choose among its components."""

from __future__ import annotations

import numpy as np
from attrs import frozen

from oracles.actions import Action, Array, Fitted
from oracles.base import Oracle, Wrapper
from oracles.classes.blocks import Block, Trait
from oracles.classes.maps import FeatureMap, Joined
from oracles.errors import UnboundedError
from oracles.objectives import Linear, Objective, Quadratic
from oracles.sets.product import Product
from oracles.sets.span import Span
from oracles.sets.vectors import Space


def oracle_of(blocks: list[Block], X: Array, penalty: float, bound: float | None) -> Oracle:
    """An exact `Span` if some block has a limit, and else a `Smoother`."""
    limits = [block.limit and block.limit(None) for block in blocks]
    if any(limits):
        features = Joined([block.features for block in blocks])
        sets = [limit or Space(block.width) for block, limit in zip(blocks, limits, strict=True)]
        return Span.within(features(X), Product(*sets), features, bound)
    features = Joined([_smooth_part(block) for block in blocks])
    basis = features(X)
    return Smoother(Span(basis, Space(basis.shape[1]), features), penalty, bound)


def _smooth_part(block: Block) -> FeatureMap:
    """Features whose coefficients have unit prior variance, without the single steps and kinks."""
    kept = np.array([Trait.BREAKPOINT not in each.traits for each in block.components])
    axes, singular, _ = np.linalg.svd(block.directions(kept), False)
    return block.features.times(axes * singular)


@frozen(eq=False)
class Smoother(Wrapper):
    """Penalised regression on a `Span`, scaled down to any `bound`. For a linear objective it is
    the smoothed direction of descent, scaled to the bound."""

    penalty: float
    bound: float | None

    def minimize(
        self,
        objective: Objective,
        previous: Action | None = None,
        rng: np.random.Generator | None = None,
    ) -> Fitted:
        objective, span = self.separable(objective), self.inner
        if isinstance(objective, Linear):
            if self.bound is None:
                raise UnboundedError("A Linear objective over a sieve needs a bound.")
            coefficients = -objective.linear @ span.basis
        else:
            mass = float(np.mean(objective.curvature)) * self.size
            shrinkage = Quadratic(self.penalty * mass, np.zeros(span.basis.shape[1]))
            coefficients = span.coefficients.minimize(objective.pull_back(span.basis) + shrinkage)
        reach = np.abs(span.basis @ coefficients).max() / (self.bound or np.inf)
        stretched = reach > (0 if isinstance(objective, Linear) else 1)
        return span.action(coefficients / reach if stretched else coefficients)
