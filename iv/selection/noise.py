"""The covariance of the moments at a pilot fit.

Its inverse is the weight matrix of the generalised method of moments.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from attrs import evolve, frozen
from scipy.linalg import block_diag

from iv.model.clusters import Clusters
from iv.selection.projection import Projection
from oracles import Array
from saddleplay.slices import chunks

_LEAST_VARIANCE = 1e-8
_DOUBT = 0.3
"""The first stage may be off in any direction by this share of what its own fit could detect."""


@frozen(eq=False)
class MomentNoise:
    """A residual, split into the part that the variates explain, which is `shared`, and its `own`.
    `fitted` is what the instruments explain of its own part. Each has a value for each row."""

    projection: Projection
    own: Array
    shared: Array
    fitted: Array
    stated: float | None = None
    """A variance that stands in for the measured ones."""

    @staticmethod
    def of_all(projections: Sequence[Projection], point: Array) -> list[MomentNoise]:
        """A restriction has no noise. It takes the least of the others', since its divisor gave it
        its weight beside theirs."""
        noises = [MomentNoise.of(each, point) for each in projections]
        firm = [each.basis.condition.is_restriction for each in projections]
        pairs = list(zip(noises, firm, strict=True))
        least = min((each.variances[0] for each, is_firm in pairs if not is_firm), default=1.0)
        return [evolve(each, stated=least) if is_firm else each for each, is_firm in pairs]

    @staticmethod
    def of(projection: Projection, point: Array) -> MomentNoise:
        """The residual is the projection's effects times the `point`."""
        basis, fixed_effects = projection.basis, projection.basis.condition.fixed_effects
        residual, sampled = np.zeros(len(basis.weights)), np.zeros(len(basis.weights), bool)
        for rows in basis.parts:
            sampled[rows] = True
        for rows in chunks(len(residual)) if fixed_effects else basis.parts:
            residual[rows] = projection.effects(rows) @ point
        cross, moments = projection.cross @ point, projection.moments @ point
        remaining = moments - basis.variates.correction(cross)
        remaining[: basis.known] = 0.0
        errors = basis.variates.errors
        parts = errors @ (errors.T @ cross), basis.rotation @ moments, basis.rotation @ remaining
        shared, projected, fitted = basis.values(np.column_stack(parts)).T
        own = fixed_effects.remove(residual) * sampled - shared - projected + fitted
        return MomentNoise(projection, own, shared, fitted)

    @cached_property
    def centered(self) -> Array:
        """The own part without the pilot's error, which is no noise. On a row of high leverage the
        two look alike."""
        return np.asarray(self.own - self.fitted * (1 - self.projection.basis.leverage) ** 2)

    @cached_property
    def variances(self) -> Array:
        """Those of the own part and of the shared."""
        if self.stated is not None:
            return np.array([self.stated, 0.0])
        basis = self.projection.basis
        taken = (len(basis) + basis.variates.errors.shape[1]) / basis.rows
        taken += basis.condition.fixed_effects.count / len(self.own)
        mass = sum(basis.weights[rows].sum() for rows in basis.parts) * max(1 - taken, 0.02)
        own, shared = (basis.weights @ each**2 / mass for each in (self.centered, self.shared))
        return np.array([max(own, basis.condition.functional_size**2, _LEAST_VARIANCE), shared])

    def sandwich(self, own: Array, axes: Array, clusters: Clusters) -> Array:
        """The covariance of axes @ (the corrected moments) that the clusters' sums show, if the
        residual has this `own` part."""
        basis = self.projection.basis
        left, right = basis.variates.smoother

        def added(rows: slice) -> Array:
            values, weights = basis.orthonormal(rows), basis.weights[rows]
            sums = values @ right * (weights * self.shared[rows])[:, None] @ left.T
            sums += values * (weights * own[rows])[:, None]
            return np.asarray(sums)

        observed = clusters.covariance((rows, added(rows)) for rows in basis.parts)
        return np.asarray(axes @ observed @ axes.T / basis.share)

    def half(self, robust: bool) -> Array:
        """H, such that H·moments has independent noise of unit variance. It keeps the known moments
        apart from the others.

        The noise is first taken to be even, with one correlation within clusters. If `robust`, its
        covariance is then raised to the sandwich's, along any direction where that is clearly
        larger. It is never lowered, since a direction that rests on a few clusters can look quiet
        by chance.
        """
        basis, (own, shared) = self.projection.basis, self.variances
        variates, doubt = basis.variates, _DOUBT * (2 / len(basis)) ** 0.5
        even = own * basis.even_covariance(self.centered) + basis.functional[1] / basis.rows
        even += shared * (
            (1 - doubt) * variates.root @ variates.root.T + doubt * variates.covariance
        )
        parts = slice(basis.known), slice(basis.known, None)
        half = block_diag(*(np.linalg.inv(np.linalg.cholesky(even[at, at])) for at in parts))
        if robust and len(tested := half[basis.known :]):
            inflation = basis.condition.fixed_effects.inflation(basis.clusters)
            observed = inflation * self.sandwich(self.centered, tested, basis.clusters)
            spectrum, axes = np.linalg.eigh(observed)
            # Marchenko and Pastur's edge, up to which sampling alone spreads the eigenvalues.
            draws = min(basis.clusters.count, basis.rows * basis.share)
            edge = (1 + (len(tested) / draws) ** 0.5) ** 2
            tested[:] = axes.T @ tested / np.sqrt(np.where(spectrum > edge, spectrum, 1.0))[:, None]
        return np.asarray(half)
