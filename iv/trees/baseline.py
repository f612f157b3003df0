"""The linear part of a chain of equations, which the loss solves for in every round."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from attrs import frozen
from scipy.linalg import block_diag

from iv.affine import Design, at, triangle
from iv.curves import Line
from iv.first_stage.enrichment import Enriched
from iv.moments import FreeTerms, Moment, add_multiple
from iv.trees.blinded import Blinded
from oracles import Array, Oracle
from saddleplay.linalg import orthonormalizer
from saddleplay.slices import chunks, spans
from saddleplay.threads import each_share


class Stage(NamedTuple):
    """One equation's terms, regressors @ `terms`, and their first stage, instruments @ `fitted`."""

    source: Enriched
    regressors: Design
    instruments: Design
    terms: Array
    fitted: Array

    @staticmethod
    def of(source: Enriched, least_f: float | None) -> Stage:
        """The controls and the directions whose first-stage F is at least `least_f`. With None,
        the constant alone."""
        equation = source.equation
        regressors = Design.of([equation.regressors, source.curved], equation.support)
        instruments = Design.of(
            [equation.instruments, source.curved, source.extra], equation.weights
        )
        part = (
            np.zeros((regressors.width - 1, 0)) if least_f is None else source.linear_part(least_f)
        )
        terms = block_diag(1.0, part) if part.size else np.eye(regressors.width, 1)
        tests, own = np.hsplit(
            triangle([instruments, regressors], equation.weights), [instruments.width]
        )
        read = (
            own
            if equation.support is equation.weights
            else triangle([regressors], equation.support)
        )
        terms = terms @ orthonormalizer(read @ terms, np.ones(len(read)))
        whitener = orthonormalizer(tests, np.ones(len(tests)))
        return Stage(
            source, regressors, instruments, terms, whitener @ (tests @ whitener).T @ own @ terms
        )

    def at(self, points: Array) -> Array:
        """The terms at other rows of regressors."""
        curved = [] if self.source.curves is None else [self.source.curves(points)]
        centered = np.hstack([points, *curved]) - self.regressors.mean
        return centered @ self.terms[1:] + self.terms[0]


@frozen(eq=False)
class Baseline(FreeTerms):
    """Two-stage least squares, equation by equation, as a linear map of the residuals.

    It holds no matrix of n rows beyond the data's own.
    """

    stages: Sequence[Stage]
    moments: Sequence[Moment]
    places: Sequence[slice]
    inverse: Array

    @staticmethod
    def of(
        equations: Sequence[Enriched], moments: Sequence[Moment], least_f: float | None
    ) -> Baseline:
        """One equation and one moment for each function."""
        stages = [Stage.of(each, least_f) for each in equations]
        places = spans(stage.terms.shape[1] for stage in stages)
        products = np.zeros((places[-1].stop,) * 2)
        for rows in chunks(len(moments[0].weights)):
            effects, tests = _matrices(stages, moments, rows)
            products += tests @ effects.T
        return Baseline(stages, moments, places, np.linalg.pinv(products, 1e-13))

    def matrices(self) -> tuple[Array, Array]:
        effects, tests = _matrices(self.stages, self.moments, slice(None))
        return effects, self.inverse @ tests

    def shares(self, residuals: Array) -> Array:
        """How much of each term the stacked residuals hold."""
        parts = zip(self.stages, self.moments, residuals.reshape(len(self.stages), -1), strict=True)
        tested = [stage.instruments.sums(r, m.weights) @ stage.fitted for stage, m, r in parts]
        return self.inverse @ np.concatenate(tested)

    def remove(self, residuals: Array) -> Array:
        shares, each = self.shares(residuals), residuals.reshape(len(self.stages), -1)
        sizes = [
            stage.terms @ shares[own] for stage, own in zip(self.stages, self.places, strict=True)
        ]

        def subtract(rows: slice) -> None:
            for j, stage in enumerate(self.stages):
                values = stage.regressors.times(-sizes[j], rows)
                for residual, moment in zip(each, self.moments, strict=True):
                    add_multiple(residual[rows], at(moment.coefficients[j], rows), values)

        each_share(subtract, each.shape[1])
        return residuals

    def pull_back(self, slopes: Array) -> Array:
        each, felt = slopes.reshape(len(self.stages), -1), []
        for j, stage in enumerate(self.stages):
            pairs = zip(each, (moment.coefficients[j] for moment in self.moments), strict=True)
            sums = (stage.regressors.sums(s, c) for s, c in pairs if isinstance(c, np.ndarray) or c)
            felt.append(reduce(np.add, sums) @ stage.terms)
        shares = np.concatenate(felt) @ self.inverse

        def subtract(rows: slice) -> None:
            for slope, stage, moment, own in zip(
                each, self.stages, self.moments, self.places, strict=True
            ):
                values = stage.instruments.times(stage.fitted @ shares[own], rows)
                values *= moment.weights[rows]
                slope[rows] -= values

        each_share(subtract, each.shape[1])
        return slopes

    def beyond(self, j: int, oracle: Oracle) -> Oracle:
        """Function j's greedy oracle, blind to its linear terms and to their first stage."""
        stage = self.stages[j]
        support, weights = stage.source.equation.support, stage.source.equation.weights
        ratio = 1.0 if support is weights else weights / np.where(support > 0, support, np.inf)
        gram = np.zeros(())
        for rows in chunks(len(support)):
            count = len(support[rows])
            fitted = stage.instruments.rows(rows, count) @ stage.fitted
            both = np.hstack(
                [
                    stage.regressors.rows(rows, count) @ stage.terms,
                    fitted * np.reshape(at(ratio, rows), (-1, 1)),
                ]
            )
            gram = gram + (both.T * support[rows]) @ both
        # The controls appear in both halves, so the rank is far below the width.
        spectrum, axes = np.linalg.eigh(gram)
        kept = spectrum > 1e-10 * spectrum[-1]
        root = block_diag(stage.terms, stage.fitted) @ axes[:, kept] / np.sqrt(spectrum[kept])
        return Blinded(oracle, stage.regressors, stage.instruments, root, support, ratio)

    def lines(self, residuals: Array, levels: Array, scale: float) -> list[Line]:
        """Each function's level + scale·(its linear part), given the residuals without those."""
        sizes, lines = -scale * self.shares(residuals), []
        for stage, place, level in zip(self.stages, self.places, levels, strict=True):
            own = stage.terms @ sizes[place]
            intercept = level + own[0] - stage.regressors.mean @ own[1:]
            lines.append(Line(float(intercept), own[1:], stage.source.curves))
        return lines


def _matrices(
    stages: Sequence[Stage], moments: Sequence[Moment], rows: slice
) -> tuple[Array, Array]:
    """On some rows, what each term adds to the stacked residuals, and its weighted first stage."""
    count = len(moments[0].weights[rows])
    bases = [(stage.regressors.rows(rows, count) @ stage.terms).T for stage in stages]
    effects = [
        [at(m.coefficients[j], rows) * basis for m in moments] for j, basis in enumerate(bases)
    ]
    pairs = zip(stages, moments, strict=True)
    tests = [(s.instruments.rows(rows, count) @ s.fitted).T * m.weights[rows] for s, m in pairs]
    return np.block(effects), block_diag(*tests)
