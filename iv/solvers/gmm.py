"""The generalised method of moments: the efficient weight matrix, and the parameters' errors."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from attrs import evolve, frozen

from iv.first_stage.controls import are_determined
from iv.first_stage.strength import StagedProblem
from iv.model.linearization import Tangent
from iv.model.problem import Problem
from iv.selection.select import select
from iv.selection.selected import Selection
from iv.selection.undersmoothing import Undersmoothed
from iv.solution import ParameterFit, Settings
from oracles import Array
from oracles.classes.blocks import Block, Sample, components_of, ranks_of
from oracles.classes.sieve import Sieve
from saddleplay.linalg import orthonormalizer, whiten
from saddleplay.slices import chunks, some_rows, spans

_CLUSTERS_PER_MOMENT = 3  # with fewer, the inverse of their covariance is mostly noise
_LEAST_SIGNAL = 0.1  # as a share of what moves a parameter, which noise can take below zero
_COMPARED_ROWS = 4000
_FLAT = 1e-7  # a singular value of unit columns that is only rounding
_FITTED = 0.01  # a direction of the moments that a fit follows by a larger share is not tested


@frozen(eq=False)
class Chosen(Sieve):
    """The blocks that a critic kept, with nothing left to choose."""

    kept: Sequence[Block]
    penalty: float = 0.0

    def curves(self, sample: Sample) -> list[Block]:
        return list(self.kept)

    def blocks(self, sample: Sample) -> list[Block]:
        return list(self.kept)


@frozen(eq=False)
class TangentMoments:
    """The moments of a tangent's linear problem, in units of `scale` about its `levels`."""

    tangent: Tangent
    selection: Selection
    levels: Array
    scale: float

    @staticmethod
    def of(tangent: Tangent, staged: StagedProblem, settings: Settings) -> TangentMoments:
        """`staged` has the first stages."""
        levels, scale = settings.standardization(tangent.linear)
        selection = select(tangent.linear.standardized(levels, scale), staged.stages, scale, False)
        return TangentMoments(tangent, selection, levels, scale)

    def with_chosen_critics(self, problem: Problem) -> Problem:
        """A weight matrix needs the same moments in every step."""
        conditions = [
            evolve(each, adversary=Chosen(own.basis.blocks))
            if each.adversary.fixed_penalty is None
            else each
            for each, own in zip(problem.conditions, self.selection.projections, strict=True)
        ]
        return evolve(problem, conditions=tuple(conditions))

    def added(self, columns: Sequence[Any]) -> Iterator[tuple[slice, Array]]:
        """What each row adds to the weighted moments of a column for each condition."""
        selection = self.selection
        parts = list(zip(selection.projections, selection.halves, columns, strict=True))
        for rows in chunks(len(self.tangent.linear)):
            yield (
                rows,
                np.hstack(
                    [
                        own.basis.orthonormal(rows)
                        @ half.T
                        * (own.basis.weights[rows] * column[rows])[:, None]
                        for own, half, column in parts
                    ]
                ),
            )

    def covariance(self, columns: Sequence[Array]) -> Array:
        """That of those moments, about zero."""
        return self.tangent.linear.clusters.sandwich(lambda _: self.added(columns))

    def whitener(self) -> Array | None:
        """A root of the inverse of the moments' covariance at the tangent's point. None if the
        clusters are too few to estimate that, or if it has no inverse."""
        tangent, count = self.tangent, len(self.selection.rows)
        if count * _CLUSTERS_PER_MOMENT > tangent.linear.clusters.fewest:
            return None
        pairs = zip(tangent.residuals, tangent.divisors, strict=True)
        covariance = self.covariance([residual / divisor for residual, divisor in pairs])
        # A restriction has no noise, and its divisor has given it its weight.
        firm = np.repeat(tangent.restrictions, list(map(len, self.selection.halves)))
        root = whiten(covariance * np.outer(~firm, ~firm) + np.diag(firm / len(tangent.linear)))
        return root.T if root.shape[1] == count else None

    def _columns(self, fit: Undersmoothed, sizes: Array, outcome: float) -> list[Array]:
        """For each condition, so much of its outcome plus what some directions add to it."""
        point, count = (
            np.concatenate([[outcome], *fit.by_block(sizes), [0.0]]),
            len(self.tangent.linear),
        )
        return [
            np.concatenate([own.effects(rows) @ point for rows in chunks(count)])
            for own in self.selection.projections
        ]

    def parameters(self, whitener: Array | None) -> ParameterFit:
        """With the sandwich for this weight matrix. Beside a function whose terms the data chose,
        the estimates are those of a fit that smooths it less."""
        tangent, selection, problem = self.tangent, self.selection, self.tangent.linear
        weight = np.eye(len(selection.rows)) if whitener is None else whitener
        fit = Undersmoothed.of(evolve(selection, rows=weight @ selection.rows))
        numbers = [j for j, domain in enumerate(problem.domains) if domain.unknown.is_parameter]
        names = [problem.names[j] for j in numbers]
        each_block = selection.by_function(fit.by_block(np.eye(len(fit.solver))))
        readers = np.vstack(
            [
                selection.learners[j][0].features(np.zeros((1, 1))) @ each_block[j][0]
                for j in numbers
            ]
        )
        _require_identified(fit, readers, names)
        units = np.array([tangent.units[name] for name in names])
        estimates = np.array([tangent.point.held[name] for name in names], float)

        # Each condition's representers: how its residual on each row moves each estimate.
        pulls, residuals = readers @ fit.solver @ weight, self._columns(fit, fit.estimate, 1.0)
        representers = [
            np.vstack(
                [
                    own.basis.orthonormal(rows) @ (pulls[:, at] @ half).T
                    for rows in chunks(len(problem))
                ]
            )
            * own.basis.weights[:, None]
            for own, half, at in zip(
                selection.projections,
                selection.halves,
                spans(map(len, selection.halves)),
                strict=True,
            )
        ]
        influence = -sum(q * r[:, None] for q, r in zip(representers, residuals, strict=True))
        # The directions that change a parameter most for their effect on the moments.
        directions = (fit.solver @ fit.solver.T + fit.shrinker @ fit.shrinker.T) @ readers.T
        columns = [self._columns(fit, direction, 0.0) for direction in directions.T]
        sizes = np.vecdot(readers, directions.T)
        shares = [
            sum(q[:, k] * own for q, own in zip(representers, columns[k], strict=True)) / size
            for k, size in enumerate(sizes)
        ]
        factors = units * self.scale
        if selection.search is not None:
            # As the jackknife does, leave out each cluster's product with itself, above and below.
            above, below = np.transpose([self._own_parts(each, residuals) for each in columns])
            stretches = 1 / np.maximum(1 - below / sizes, _LEAST_SIGNAL)
            estimates += units * self.levels[numbers]
            estimates += factors * (readers @ fit.estimate + above * stretches)
            factors *= stretches
        return ParameterFit(
            names,
            estimates,
            influence * factors,
            np.asarray(sum(q**2 for q in representers)) / problem.weights[:, None],
            np.transpose(shares),
            factors[:, None] * readers @ fit.bias,
            self._absorbed(numbers),
            *self._overidentification(fit, residuals, whitener is not None),
            whitener is not None,
        )

    def _absorbed(self, numbers: list[int]) -> Array:
        """The mask of these parameters whose slopes the chosen functions could stand in for, as in
        θ·sin(x) + g(x). Only the functions' prior would then tell them apart."""
        selection, problem = self.selection, self.tangent.linear
        if selection.search is None:
            return np.zeros(len(numbers), bool)
        rows = some_rows(problem.weights, _COMPARED_ROWS)
        columns = np.vstack(
            [
                own.effects(rows)[:, 1:-1] * own.basis.weights[rows, None] ** 0.5
                for own in selection.projections
            ]
        )
        widths = [sum(block.width for block in blocks) for blocks in selection.learners]
        owners = np.repeat(np.arange(len(widths)), widths)
        is_line = np.concatenate(
            [np.full(b.width, not k) for own in selection.learners for k, b in enumerate(own)]
        )
        slopes, left = columns[:, np.isin(owners, numbers)], []
        for wanted in is_line, True:
            terms = columns[:, ~np.isin(owners, numbers) & wanted]
            terms = terms @ orthonormalizer(terms)
            spare = max(1 - terms.shape[1] / len(rows), 1e-9)
            left.append((slopes - terms @ (terms.T @ slopes)) / spare**0.5)
        return are_determined(left[0], left[1], np.full(len(slopes), 1 / len(slopes)))

    def _own_parts(self, columns: Sequence[Array], residuals: Sequence[Array]) -> Array:
        """Among many moments, each cluster's noise in some columns meets its own residuals, which
        pulls a fit toward least squares. These are that product, and the noise's own square."""
        noises = []
        for projection, column in zip(self.selection.projections, columns, strict=True):
            basis, parts = projection.basis, chunks(len(column))
            slopes = sum((basis.weights * column)[rows] @ basis.orthonormal(rows) for rows in parts)
            noises.append(column - np.concatenate([basis.orthonormal(r) @ slopes for r in parts]))
        sums = map(self.tangent.linear.clusters.sums, map(self.added, [noises, residuals]))
        return np.sum([[np.sum(a * b), np.sum(a * a)] for a, b in zip(*sums, strict=True)], axis=0)

    def _overidentification(
        self, fit: Undersmoothed, residuals: Sequence[Array], efficient: bool
    ) -> tuple[float, int]:
        """Hansen's J, or under any other weights the score test, and its degrees of freedom."""
        followed, axes = np.linalg.eigh(fit.effects @ fit.solver)
        axes, moments = (
            axes[:, followed < _FITTED],
            fit.selection.rows[:, 0] + fit.effects @ fit.estimate,
        )
        if efficient:
            return float(np.sum((self.scale * moments @ axes) ** 2)), axes.shape[1]
        if axes.size:
            axes = axes @ whiten(axes.T @ self.covariance(residuals) @ axes)
        return float(np.sum((moments @ axes) ** 2)), axes.shape[1]


def _require_identified(fit: Undersmoothed, readers: Array, names: Sequence[str]) -> None:
    """Refuse a parameter whose effect on the moments is that of other terms which have no prior."""
    blocks = fit.selection.blocks
    free = np.repeat(
        [each.cost is None and each.variance == np.inf for each in components_of(blocks)],
        ranks_of(blocks),
    )
    free = free[np.repeat(fit.variances > 0, ranks_of(blocks))]
    lengths = np.linalg.norm(fit.effects[:, free], axis=0)
    # Each direction has a slope of about one on the rows, so a far smaller effect is rounding.
    _, singular, axes = np.linalg.svd(
        fit.effects[:, free] / lengths.clip(min=1e-5 * lengths.max() or 1.0)
    )
    flat = axes[np.count_nonzero(singular > _FLAT) :]
    lost = np.abs(readers[:, free] @ flat.T).max(axis=1, initial=0) > 1e-3
    if lost.any():
        raise ValueError(
            f"The moments do not identify {', '.join(np.array(names)[lost])}: at the fit, other"
            " values satisfy them just as well. Add instruments or a normalisation, drop a"
            " parameter that repeats another term, or try another start=."
        )
