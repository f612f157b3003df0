"""E[X | Z] beyond the controls, and how much of it is more than each cluster's own noise."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np
from attrs import evolve, frozen

from iv.first_stage.controls import FITTED_ROWS, PRECISE_F, search_terms, with_control_functions
from iv.model.clusters import Clusters
from iv.model.encoder import masked_columns
from iv.model.equation import Equation
from iv.model.leverage import left_out
from iv.regression.cross_fitting import CrossFitting
from iv.regression.partialling import Partialling
from oracles import Array
from saddleplay.design_matrix import DesignMatrix
from saddleplay.linalg import effective_rows, orthonormalizer, standardized
from saddleplay.slices import chunks, spans

_CLEAR_T = 4.0  # for a curve that was chosen on the same rows
_MOST_SEARCHED = 50
_MATERIAL_BIAS = 0.25  # in standard errors. It takes a 95% interval's coverage to 94.3%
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

    def beyond_controls(self, columns: Array) -> Array:
        """What the controls alone leave of some combinations."""
        return np.asarray(columns - self.known @ ((self.root @ self.known).T @ self.root @ columns))

    @cached_property
    def regressors(self) -> Array:
        """Each of the equation's regressors as a combination."""
        endogenous, identity = self.equation.endogenous, np.eye(self.design.width)
        places = np.empty(len(endogenous), int)
        places[~endogenous] = 1 + np.arange(np.count_nonzero(~endogenous))
        places[endogenous] = np.arange(len(identity))[self.endogenous]
        return identity[:, places]

    @property
    def fitted(self) -> Array:
        """An orthonormal basis of the controls and the endogenous columns' fitted values."""
        return np.hstack([self.known, self.tests[:, : self.treatments.shape[1]]])

    def values(self, columns: Array) -> Array:
        """Some combinations, on every row."""
        return self.design.times(columns, slice(0, len(self.equation.weights)))

    def contributions(self, tests: Array, residuals: Array) -> Iterator[tuple[slice, Array]]:
        """Each row's weight, times each of its `residuals` (n, k), times each of some `tests`."""
        weights = self.equation.weights
        for rows in chunks(len(weights), self.design.width):
            errors, values = residuals[rows] * weights[rows, None], self.design(rows) @ tests
            yield rows, (errors[:, :, None] * values[:, None]).reshape(len(values), -1)

    def sandwich(self, tests: Array, residual: Array, least: float = 0.5) -> Array:
        """The covariance of a residual's moments on some tests, with no allowance for leverage
        but the degrees of freedom of the fixed effects. `least` is as for `Clusters.combined`."""
        clusters = self.equation.clusters
        plain = clusters.sandwich(lambda _: self.contributions(tests, residual[:, None]), least)
        return plain * self.equation.fixed_effects.inflation(clusters)

    def left_out(self, residuals: Array, basis: Array, way: Clusters | None = None) -> Array:
        """Residuals (n, k) of a fit on an orthonormal `basis`, had it left out their cluster."""
        equation, values = self.equation, partial(self.design.times, basis)
        return left_out(residuals, values, equation.fixed_effects, way or equation.clusters)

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
        count, noises, errors = self.tests.shape[1], [], self.residuals(self.treatments)
        for j, error in enumerate(errors.T[:count]):
            robust = np.trace(self.sandwich(self.tests[:, j:], self.values(error)))
            even = (count - j) * np.sum((self.root @ error) ** 2) / self.spare_rows
            noises.append(max(robust, even, 1e-18))
        explained = self.slopes(self.treatments).diagonal() ** 2
        return np.pad(explained / noises, (0, errors.shape[1] - len(noises)))

    @property
    def jackknife_f(self) -> float:
        """The lowest of those, with residuals that leave out their cluster. A few clusters hide
        much of their noise from several instruments."""
        basis, count = np.hstack([self.known, self.tests]), self.tests.shape[1]
        errors = self.left_out(self.values(self.residuals(self.treatments))[:, :count], basis)
        noises = [np.trace(self.sandwich(self.tests[:, j:], e)) for j, e in enumerate(errors.T)]
        explained = self.slopes(self.treatments).diagonal() ** 2
        return float(np.min(explained / np.maximum(noises, 1e-18), initial=np.inf))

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

    @property
    def has_many_instruments(self) -> bool:
        """Whether two-stage least squares may be materially biased. With k instruments its bias is
        up to (k − 2) / √(k·F) standard errors, which it nears as the confounding grows."""
        worst = (self.freedom - 2) / np.sqrt(self.freedom * self.statistics).clip(min=1e-150)
        return bool(np.any(worst > _MATERIAL_BIAS))

    @property
    def support(self) -> float:
        """The effective number of rows, or of clusters if fewer, on which the strongest instrument
        varies. It is one over the sum of their squared leverages."""
        weights, test = self.equation.weights, self.values(self.tests[:, 0])
        sums, mass = self.equation.clusters.totals(np.column_stack([weights * test, weights])).T
        leverages = weights * test**2, sums**2 / mass.clip(min=1e-300)
        return float(1 / max(each @ each for each in leverages))

    @cached_property
    def rests_on_one_cluster(self) -> bool:
        """The fit then leaves that cluster's moment at zero, and so a clustered variance too."""
        weights, clusters = self.equation.weights, self.equation.clusters
        if clusters.codes is None or not self.tests.size:
            return False
        leverages = weights[:, None] * self.values(self.tests[:, : self.treatments.shape[1]]) ** 2
        return any(way.totals(leverages).max(initial=0) > _ONE_CLUSTER for way in clusters.ways)

    def instruments(self, leave_out: bool) -> Array:
        """A fitted value for each of the `treatments` that has a test, of shape (n, treatments).

        With `leave_out` it is the jackknife's: the slopes on the spare tests are found without the
        row's own cluster, whose noise would otherwise pull a fit toward least squares.
        """
        equation, count = self.equation, min(self.tests.shape[1], self.treatments.shape[1])
        own, spare = np.hsplit(self.tests, [count])
        slopes = self.slopes(self.treatments).diagonal()
        fitted = self.values(own * slopes)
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

    @cached_property
    def jackknifed(self) -> FirstStage:
        """The stage whose only excluded instruments are the leave-out ones."""
        equation = self.equation
        if self.tests.shape[1] <= self.treatments.shape[1] or not self.treatments.size:
            return self
        instruments = np.hstack([equation.controls, self.instruments(leave_out=True)])
        return FirstStage.of(
            evolve(equation, instruments=instruments, curves=equation.curves[:, :0])
        )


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
