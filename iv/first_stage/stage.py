"""E[X | Z] beyond the controls, and how much of it is more than each cluster's own noise."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from attrs import evolve, frozen

from iv.first_stage.controls import FITTED_ROWS, PRECISE_F, search_terms, with_control_functions
from iv.model.encoder import masked_columns
from iv.model.equation import Equation
from iv.regression.cross_fitting import CrossFitting
from iv.regression.partialling import Partialling
from oracles import Array
from saddleplay.design_matrix import DesignMatrix
from saddleplay.linalg import effective_rows, orthonormalizer, standardized
from saddleplay.slices import chunks, spans

_CLEAR_T = 4.0  # for a curve that was chosen on the same rows
_MOST_SEARCHED = 50
_ONE_CLUSTER = 0.8  # of an instrument's variation


@frozen(eq=False)
class FirstStage:
    """An equation's least squares, on `design` = [1, controls, predictions, excluded instruments,
    curves, endogenous columns, outcome] less the fixed effects. `root` has its inner products.

    The other matrices are combinations of the design's columns. `known` is an orthonormal basis of
    the controls, and `tests` of what the instruments add. `treatments` are the canonical
    combinations of the endogenous columns, strongest first, of which the jth is correlated with the
    jth test alone.
    """

    equation: Equation
    design: DesignMatrix
    root: Array
    endogenous: slice
    known: Array
    tests: Array
    treatments: Array

    @staticmethod
    def of(equation: Equation) -> FirstStage:
        """With the predictions and the curves that the equation has."""
        count = equation.controls.shape[1]
        parts = [equation.controls, equation.learned.predictions, equation.instruments[:, count:]]
        parts += [equation.curves, masked_columns(equation.regressors, equation.endogenous)]
        within = [equation.fixed_effects.remove(p) for p in [*parts, equation.outcome[:, None]]]
        design = DesignMatrix.of(within, equation.weights)
        root, identity = design.triangle(equation.weights), np.eye(design.width)
        *_, excluded, curves, endogenous = spans([1, *(part.shape[1] for part in parts)])

        def basis(columns: slice, beyond: Array) -> Array:
            left = identity[:, columns] - beyond @ ((root @ beyond).T @ root[:, columns])
            # A looser bar than rounding's, since a column's own rounding may be float32's.
            lengths = 1e3 * np.linalg.norm(root[:, columns], axis=0)
            return np.asarray(left @ orthonormalizer(root @ left, lengths=lengths))

        known = basis(slice(excluded.start), identity[:, :0])
        tests, own = basis(slice(excluded.start, curves.stop), known), basis(endogenous, known)
        left, _, right = np.linalg.svd((root @ tests).T @ root @ own)
        return FirstStage(equation, design, root, endogenous, known, tests @ left, own @ right.T)

    def slopes(self, columns: Array) -> Array:
        """Of some combinations of the design's columns, on each test."""
        return np.asarray((self.root @ self.tests).T @ self.root @ columns)

    def residuals(self, columns: Array) -> Array:
        """What the controls and the instruments leave of some combinations."""
        basis = np.hstack([self.known, self.tests])
        return np.asarray(columns - basis @ ((self.root @ basis).T @ self.root @ columns))

    def contributions(self, tests: Array, residuals: Array) -> Iterator[tuple[slice, Array]]:
        """Each row's weight, times each of some `residuals`, times each of some `tests`."""
        weights = self.equation.weights
        for rows in chunks(len(weights), self.design.width):
            chunk = self.design(rows)
            errors, values = chunk @ residuals * weights[rows, None], chunk @ tests
            yield rows, (errors[:, :, None] * values[:, None]).reshape(len(chunk), -1)

    @property
    def spare_rows(self) -> float:
        """The residuals' degrees of freedom."""
        weights, taken = self.equation.weights, self.known.shape[1] + self.tests.shape[1]
        share = 1 - self.equation.fixed_effects.count / np.count_nonzero(weights)
        return max(effective_rows(weights) * share - taken, 1e-9)

    @cached_property
    def statistics(self) -> Array:
        """The effective F of Montiel Olea and Pflueger, for each of the `treatments` given the
        stronger ones: what the instruments explain, over what the clusters' own noise makes them
        seem to. That noise is taken to be no less than independent and even noise would be."""
        equation, count, noises = self.equation, self.tests.shape[1], []
        errors = self.residuals(self.treatments)
        inflation = equation.fixed_effects.inflation(equation.clusters)
        for j, error in enumerate(errors.T[:count]):
            sums = equation.clusters.sums(self.contributions(self.tests[:, j:], error[:, None]))
            even = (count - j) * np.sum((self.root @ error) ** 2) / self.spare_rows
            noises.append(max(inflation * sum(np.sum(each**2) for each in sums), even, 1e-18))
        explained = self.slopes(self.treatments).diagonal() ** 2
        return np.pad(explained / noises, (0, errors.shape[1] - len(noises)))

    @property
    def freedom(self) -> Array:
        """The number of tests behind each of the `statistics`."""
        return np.maximum(self.tests.shape[1] - np.arange(len(self.statistics)), 1)

    @property
    def moved(self) -> Array:
        """The mask of the `treatments` that the instruments move more than noise would. That gives
        an F of one, and each spare test adds to its spread."""
        return np.asarray(self.statistics > 1 + 2 * np.sqrt(2 * (self.freedom - 1)) / self.freedom)

    @property
    def strength(self) -> float:
        """The lowest F. It is infinite if nothing is endogenous, and zero if the controls determine
        the instruments, if on these rows they determine an endogenous column, or if one cluster is
        all that the instruments rest on."""
        equation = self.equation
        lost = len(self.statistics) < np.sum(equation.endogenous & equation.independent)
        if lost or equation.learned.determine_instruments or self.rests_on_one_cluster:
            return 0.0
        return float(self.statistics.min(initial=np.inf))

    def _leading_tests(self, count: int) -> Array:
        return self.design.times(self.tests[:, :count], slice(0, len(self.equation.weights)))

    @property
    def support(self) -> float:
        """The effective number of rows, or of clusters if fewer, on which the strongest instrument
        varies. It is one over the sum of their squared leverages."""
        weights, test = self.equation.weights, self._leading_tests(1)[:, 0]
        sums, mass = self.equation.clusters.totals(np.column_stack([weights * test, weights])).T
        leverages = weights * test**2, sums**2 / mass.clip(min=1e-300)
        return float(1 / max(each @ each for each in leverages))

    @cached_property
    def rests_on_one_cluster(self) -> bool:
        """The fit then leaves that cluster's moment at zero, and so a clustered variance too."""
        weights, clusters = self.equation.weights, self.equation.clusters
        if clusters.codes is None or not self.tests.size:
            return False
        leverages = weights[:, None] * self._leading_tests(self.treatments.shape[1]) ** 2
        return bool(clusters.totals(leverages).max(initial=0) > _ONE_CLUSTER)

    def instruments(self, leave_out: bool) -> Array:
        """A fitted value for each of the `treatments` that has a test, of shape (n, treatments).

        With `leave_out` it is the jackknife's: the slopes on the spare tests are found without the
        row's own cluster, whose noise would otherwise pull a fit toward least squares.
        """
        equation, count = self.equation, min(self.tests.shape[1], self.treatments.shape[1])
        own, spare = np.hsplit(self.tests, [count])
        slopes = self.slopes(self.treatments).diagonal()
        fitted = self.design.times(own * slopes, slice(0, len(equation.weights)))
        if not (leave_out and spare.size):
            return fitted
        parts = chunks(len(fitted), self.design.width)
        inflation = equation.fixed_effects.inflation(equation.clusters)
        for column, treatment in zip(fitted.T, self.treatments.T, strict=False):

            def contribute(rows: slice, treatment: Array = treatment) -> Array:
                values = self.design.times(treatment, rows) * equation.weights[rows]
                return self.design.times(spare, rows) * values[:, None]

            sums = equation.clusters.own_sums(contribute, parts)
            for rows in parts:
                column[rows] -= inflation * np.vecdot(self.design.times(spare, rows), sums(rows))
        return Partialling.of_controls(equation).remove(fitted)


def first_stage(equation: Equation, flexible: bool) -> FirstStage:
    """Lines, or for a `flexible` model, lines beyond all that the controls do, and any curves in
    the instruments that make them stronger."""
    stage = FirstStage.of(with_control_functions(equation) if flexible else equation)
    if not flexible or stage.statistics.min(initial=np.inf) >= PRECISE_F:
        return stage
    return max(stage, curved_stage(stage.equation), key=lambda each: each.strength)


def curved_stage(equation: Equation) -> FirstStage:
    """With one more instrument for each endogenous column that curves in the instruments clearly
    predict out of sample."""
    if not equation.excluded.any() or equation.instruments.shape[1] > _MOST_SEARCHED:
        return FirstStage.of(equation)
    rows = equation.fixed_effects.some_rows(FITTED_ROWS)
    few = equation.take(rows)
    targets = standardized(few.regressors[:, few.endogenous], few.weights)
    if not (search := search_terms(few, targets, among_instruments=True)).chosen:
        return FirstStage.of(equation)
    lines = Partialling.of_controls(few, few.instruments[:, few.excluded])
    fitting, curves = CrossFitting.of(few.instruments, targets, lines, few.clusters), []
    for target, prediction in zip(fitting.left.T, fitting.by_sieve(search), strict=True):
        if all(fitting.stacked(target, [prediction], _CLEAR_T)):
            curves.append(prediction.model.predict(equation.instruments))
            curves[-1][rows] = prediction.values
    return FirstStage.of(evolve(equation, curves=np.column_stack([equation.curves, *curves])))
