"""Control variates from the first stage.

Much of the residual is usually ρᵀv, where v = X − E[X | Z] is the first stage's noise: that is what
confounding means. E[v | Z] = 0 holds by definition, so v's moments are control variates. They
cannot be seen along the directions in which the first stage itself was fitted, but along the rest
they can, and are subtracted.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from attrs import frozen

from iv.model.equation import Equation
from iv.regression.evidence import Evidence, UnknownNoise
from oracles import Array
from oracles.classes.blocks import Block, components_of, expand
from saddleplay.linalg import whiten

Columns = Callable[[Any], Array]
"""A tall matrix, as the function from some of its rows to their entries."""
_MOST_VARIATES = 20


def with_variates(features: Columns, equation: Equation) -> Columns:
    """The critic's features, and then the endogenous columns, unless they are very many."""
    if not 0 < np.count_nonzero(equation.endogenous) <= _MOST_VARIATES:
        return features
    X = equation.fixed_effects.remove(equation.regressors[:, equation.endogenous])
    X = X - equation.weights @ X
    return lambda rows: np.hstack([features(rows), X[rows]])


@frozen(eq=False)
class ControlVariates:
    """The variates beside an orthonormal basis Q of a critic.

    `errors` takes the features to the variates' standardised noise v, and `slopes` is Qᵀ·variates
    in v's units. Each column of the slopes has the `covariance` about its truth. Under a prior on
    that truth, root·rootᵀ is the posterior covariance, and left·rightᵀ, the `smoother`, takes the
    slopes to the posterior mean.
    """

    errors: Array
    slopes: Array
    covariance: Array
    root: Array
    smoother: tuple[Array, Array]

    @staticmethod
    def of(
        critic: Sequence[Block],
        embedding: Array,
        gram: Array,
        errors: Array,
        slopes: Array,
        covariance: Array,
        rows: tuple[float, float],
    ) -> ControlVariates:
        """From `errors` and `slopes` in the variates' own units. `gram` has the features' inner
        products. `rows` is the effective sample size, and the errors' degrees of freedom."""
        if not (count := slopes.shape[1]):
            return ControlVariates(errors, slopes, covariance, slopes, (slopes, slopes))
        squares = gram.diagonal()[-count:]
        left = gram[-count:, -count:] - slopes.T @ slopes
        variances = np.maximum(left.diagonal(), 1e-9 * squares) * rows[0] / max(rows[1], 1)
        scaled = slopes / np.sqrt(variances).clip(min=1e-150)
        root = _posterior_root(critic, embedding, scaled, covariance, rows[0])
        standard, smoother = whiten(left, squares), (root, np.linalg.solve(covariance, root))
        return ControlVariates(errors @ standard, slopes @ standard, covariance, root, smoother)

    def correction(self, cross: Array) -> Array:
        """What the variates' noise adds to the moments of columns with these inner products with
        the features."""
        return np.asarray(self.unsmoothed(self.slopes) @ (self.errors.T @ cross))

    def unsmoothed(self, slopes: Array) -> Array:
        """What the posterior takes for noise in some estimates of the slopes."""
        left, right = self.smoother
        return np.asarray(slopes - left @ (right.T @ slopes))


def _posterior_root(
    critic: Sequence[Block], embedding: Array, slopes: Array, covariance: Array, rows: float
) -> Array:
    """R, such that R·Rᵀ is the posterior covariance of the variates' true slopes on the critic's
    orthonormal basis, under one prior that is flexible enough for all of them. The observed
    `slopes` have a column for each, and noise of this `covariance`."""
    half = np.linalg.inv(np.linalg.cholesky(covariance))
    scaled, outcomes = half @ embedding, half @ slopes
    evidence, pulls = Evidence(critic, scaled.T @ scaled), expand(outcomes.T @ scaled, critic).T
    noise = UnknownNoise(np.sum(outcomes**2, axis=0) + rows - len(slopes), rows)
    posterior = evidence.maximize(pulls, noise=noise)
    pooled = np.array([each.linear and each.rank > 1 for each in components_of(critic)])
    if (pooled := pooled & evidence.optional).any():
        # Many weak instruments may look like none, and then nothing would identify the slope.
        generous = evidence.generous(posterior, pulls, drop=1.0)
        posterior = evidence.posterior(np.where(pooled, generous, posterior.variances), pulls)
    return expand(embedding, critic)[:, posterior.active] @ posterior.root.T
