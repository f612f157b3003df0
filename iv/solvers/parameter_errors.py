"""The parameters at a solution, and what each row adds to their errors."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from attrs import evolve, frozen

from iv.first_stage.controls import are_determined
from iv.selection.undersmoothing import Undersmoothed
from iv.solution import ParameterFit
from iv.solvers.gmm import TangentMoments
from oracles import Array
from oracles.classes.blocks import components_of, ranks_of
from saddleplay.linalg import orthonormalizer, whiten
from saddleplay.slices import chunks, some_rows, spans

_LEAST_SIGNAL = 0.1  # as a share of what moves a parameter, which noise can take below zero
_COMPARED_ROWS = 4000  # enough to tell whether some columns span another
_FLAT = 1e-7  # a singular value of unit columns that is only rounding
_FITTED = 0.01  # a direction of the moments that a fit follows by a larger share is not tested


def parameter_fit(moments: TangentMoments, whitener: Array | None) -> ParameterFit:
    """With the sandwich for this weight matrix. Beside a function whose terms the data chose, the
    estimates are those of a fit that smooths it less."""
    tangent, selection, problem = moments.tangent, moments.selection, moments.tangent.linear
    sandwich = Sandwich.of(moments, whitener)
    fit, readers, numbers = sandwich.fit, sandwich.readers, sandwich.numbers
    names = [problem.names[j] for j in numbers]
    if (lost := sandwich.unidentified()).any():
        raise ValueError(
            f"The moments do not identify {', '.join(np.array(names)[lost])}: at the fit, other"
            " values satisfy them just as well. Add instruments or a normalisation, drop a"
            " parameter that repeats another term, or try another start=."
        )
    representers, residuals = sandwich.representers(), sandwich.columns(fit.estimate, 1.0)
    # The directions that change a parameter most for their effect on the moments.
    directions = (fit.solver @ fit.solver.T + fit.shrinker @ fit.shrinker.T) @ readers.T
    columns = np.array([sandwich.columns(direction, 0.0) for direction in directions.T])
    sizes = np.vecdot(readers, directions.T)

    estimates = np.array([tangent.point.held[name] for name in names], float)
    units = np.array([tangent.units[name] for name in names])
    factors = units * moments.scale
    if selection.search is not None:
        # As the jackknife does, leave out each cluster's product with itself, above and below.
        above, below = np.transpose([sandwich.own_parts(each, residuals) for each in columns])
        stretches = 1 / np.maximum(1 - below / sizes, _LEAST_SIGNAL)
        estimates += units * moments.levels[numbers]
        estimates += factors * (readers @ fit.estimate + above * stretches)
        factors *= stretches
    return ParameterFit(
        names,
        estimates,
        -np.einsum("mip,mi->ip", representers, residuals) * factors,
        np.sum(representers**2, axis=0) / problem.weights[:, None],
        np.einsum("mip,pmi->ip", representers, columns) / sizes,
        factors[:, None] * readers @ fit.bias,
        sandwich.absorbed(),
        *sandwich.overidentification(residuals, whitener is not None),
        whitener is not None,
    )


@frozen(eq=False)
class Sandwich:
    """The `fit` of some moments, which were multiplied by `weight`. The unknowns with these
    `numbers` are parameters, and `readers` takes the fit's directions to them."""

    moments: TangentMoments
    weight: Array
    fit: Undersmoothed
    numbers: list[int]
    readers: Array

    @staticmethod
    def of(moments: TangentMoments, whitener: Array | None) -> Sandwich:
        """With no `whitener`, the selection's own weights stand."""
        selection, domains = moments.selection, moments.tangent.linear.domains
        weight = np.eye(len(selection.rows)) if whitener is None else whitener
        fit = Undersmoothed.of(evolve(selection, rows=weight @ selection.rows))
        numbers = [j for j, domain in enumerate(domains) if domain.unknown.is_parameter]
        sizes = selection.by_function(fit.by_block(np.eye(len(fit.solver))))
        constants = [selection.learners[j][0].features(np.zeros((1, 1))) for j in numbers]
        readers = [own @ sizes[j][0] for own, j in zip(constants, numbers, strict=True)]
        return Sandwich(moments, weight, fit, numbers, np.vstack(readers))

    @property
    def _parts(self) -> Sequence[slice]:
        return chunks(len(self.moments.tangent.linear))

    def columns(self, sizes: Array, outcome: float) -> Array:
        """So much of each condition's outcome, plus what some directions add: (conditions, n)."""
        point = np.concatenate([[outcome], *self.fit.by_block(sizes), [0.0]])
        projections = self.moments.selection.projections
        return np.hstack(
            [[own.effects(rows) @ point for own in projections] for rows in self._parts]
        )

    def representers(self) -> Array:
        """How each condition's residual on each row moves each estimate: (conditions, n, p)."""
        selection, found = self.moments.selection, []
        pulls, halves = self.readers @ self.fit.solver @ self.weight, selection.halves
        for projection, half, at in zip(
            selection.projections, halves, spans(map(len, halves)), strict=True
        ):
            basis, sizes = projection.basis, (pulls[:, at] @ half).T
            values = np.vstack([basis.orthonormal(rows) @ sizes for rows in self._parts])
            found.append(values * basis.weights[:, None])
        return np.array(found)

    def own_parts(self, columns: Array, residuals: Array) -> Array:
        """Among many moments, each cluster's noise in some columns meets its own residuals, which
        pulls a fit toward least squares. These are that product, and the noise's own square."""
        moments, noises, parts = self.moments, [], self._parts
        for projection, column in zip(moments.selection.projections, columns, strict=True):
            basis = projection.basis
            slopes = sum((basis.weights * column)[rows] @ basis.orthonormal(rows) for rows in parts)
            noises.append(column - np.concatenate([basis.orthonormal(r) @ slopes for r in parts]))
        sums = (
            moments.tangent.linear.clusters.sums(moments.added(own))
            for own in (noises, [*residuals])
        )
        return np.sum([[np.sum(a * b), np.sum(a * a)] for a, b in zip(*sums, strict=True)], axis=0)

    def overidentification(self, residuals: Array, efficient: bool) -> tuple[float, int]:
        """Hansen's J, or under any other weights the score test, and its degrees of freedom."""
        fit = self.fit
        followed, axes = np.linalg.eigh(fit.effects @ fit.solver)
        axes, left = (
            axes[:, followed < _FITTED],
            fit.selection.rows[:, 0] + fit.effects @ fit.estimate,
        )
        if efficient:
            left = left * self.moments.scale
        elif axes.size:
            axes = axes @ whiten(axes.T @ self.moments.covariance([*residuals]) @ axes)
        return float(np.sum((left @ axes) ** 2)), axes.shape[1]

    def unidentified(self) -> Array:
        """The mask of the parameters whose effect is that of other terms which have no prior."""
        fit, blocks = self.fit, self.fit.selection.blocks
        unlimited = [
            each.cost is None and each.variance == np.inf for each in components_of(blocks)
        ]
        free = np.repeat(unlimited, ranks_of(blocks))[
            np.repeat(fit.variances > 0, ranks_of(blocks))
        ]
        lengths = np.linalg.norm(fit.effects[:, free], axis=0)
        # Each direction has a slope of about one on the rows, so a far smaller effect is rounding.
        lengths = lengths.clip(min=1e-5 * lengths.max() or 1.0)
        _, singular, axes = np.linalg.svd(fit.effects[:, free] / lengths)
        flat = axes[np.count_nonzero(singular > _FLAT) :]
        return np.asarray(np.abs(self.readers[:, free] @ flat.T).max(axis=1, initial=0) > 1e-3)

    def absorbed(self) -> Array:
        """The mask of the parameters whose slopes the chosen functions could stand in for, as in
        θ·sin(x) + g(x). Only the functions' prior would then tell them apart."""
        selection = self.moments.selection
        if selection.search is None:
            return np.zeros(len(self.numbers), bool)
        rows = some_rows(self.moments.tangent.linear.weights, _COMPARED_ROWS)
        each = ((own.effects(rows), own.basis.weights[rows, None]) for own in selection.projections)
        columns = np.vstack([effects[:, 1:-1] * np.sqrt(weights) for effects, weights in each])
        kinds = [
            (j in self.numbers, not k)
            for j, own in enumerate(selection.learners)
            for k in range(len(own))
        ]
        is_parameter, is_line = np.repeat(
            kinds, [block.width for block in selection.blocks], axis=0
        ).T
        slopes, left = columns[:, is_parameter], []
        for wanted in is_line, True:
            terms = columns[:, ~is_parameter & wanted]
            terms = terms @ orthonormalizer(terms)
            spare = max(1 - terms.shape[1] / len(rows), 1e-9)
            left.append((slopes - terms @ (terms.T @ slopes)) / spare**0.5)
        return are_determined(left[0], left[1], np.full(len(slopes), 1 / len(slopes)))
