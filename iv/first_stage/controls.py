"""What the controls do to the instruments, the endogenous columns and the outcome, beyond lines.

Each of those is predicted from the controls out of sample, by a sieve and by boosted trees, and the
predictions join the controls. An instrument is then unrelated to what the controls do to the
outcome, up to the product of two prediction errors, as in double machine learning.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress

import numpy as np
from attrs import evolve

from iv.first_stage.overlap import unmoved_rows
from iv.model.clusters import Clusters
from iv.model.encoder import masked_columns
from iv.model.equation import ControlFunctions, Equation
from iv.regression.cross_fitting import CrossFitting, Prediction
from iv.regression.partialling import Partialling
from iv.regression.sieves import SieveRegression, regress
from oracles import Array, Automatic
from oracles.actions import Mixture
from oracles.classes.blocks import Sample
from saddleplay.linalg import effective_rows, orthonormalizer, standardized

SEARCHED_ROWS, FITTED_ROWS = 20_000, 200_000
"""Terms are chosen on at most the first number of rows, and fitted on at most the second."""
PRECISE_F = 100.0  # above this, a better first stage would barely move a fit
_MOST_TARGETS = 4
_SHARED = 0.8  # of an instrument's variance, above which little is left within clusters
_DETERMINED, _DETERMINED_BUT_EDGE = 0.05, 0.2
"""A column counts as a function of the controls if they leave less than the first share of what
lines leave, or the second if nearly all of that is on a tenth of the rows. Trees miss so much along
the edge of a jump, and that error would pass for an instrument."""


def with_control_functions(equation: Equation, by_cluster: bool = False) -> Equation:
    """The equation with what is `learned` of its controls, beyond anything learned before.

    A control such as a state's code can single out a cluster. Folds of rows then remove all that it
    does, which is safest. They go `by_cluster` only if that would leave too little of an
    instrument.
    """
    if not equation.endogenous.any():
        return equation
    if equation.endogenous.all():
        return _with_overlap(equation)
    rows = equation.fixed_effects.some_rows(FITTED_ROWS)
    few = equation.take(rows)
    lines, treatments = Partialling.of_controls(few), few.regressors[:, few.endogenous]
    instruments, targets = _targets(few, lines)
    if not (by_cluster := by_cluster or _rest_on_clusters(few, lines.remove(instruments))):
        few = evolve(few, clusters=Clusters(None, len(rows)))
    fitting = CrossFitting.of(few.controls, targets, lines, few.clusters)
    search = search_terms(few, targets, among_instruments=False)
    smooth = fitting.by_sieve(search) if search.chosen else []
    rough = fitting.by_trees(_scores(fitting, targets, smooth))
    kept: list[Prediction] = []
    is_rough = False
    for k, target in enumerate(fitting.left.T):
        candidates = [*smooth[k : k + 1], rough[k]]
        chosen = fitting.stacked(target, candidates)
        kept, is_rough = [*kept, *compress(candidates, chosen)], is_rough or chosen[-1]

    predictions = np.zeros((len(equation.weights), len(kept)), order="F")
    for column, (model, values) in zip(predictions.T, kept, strict=True):
        if len(rows) < len(column):
            column[:] = model.predict(equation.controls)
        column[rows] = values
    earlier, blocks = equation.learned, (b.restricted(own > 0) for b, own in search.chosen)
    learned = ControlFunctions(
        np.hstack([earlier.predictions, predictions]) if earlier.models else predictions,
        [*earlier.models, *(each.model for each in kept)],
        [*earlier.blocks, *blocks],
        earlier.rough or is_rough,
    )
    after = Partialling.of_controls(few, predictions[rows])
    if equation.implied:
        # An argument such as a step in a control is a control too, though no line shows it.
        exogenous = np.flatnonzero(equation.endogenous)[_determined(treatments, lines, after)]
        if exogenous.size:
            return with_control_functions(_without(equation, exogenous))
    determined = _determined(instruments, lines, after)
    if determined.all() and not by_cluster and equation.clusters.codes is not None:
        return with_control_functions(equation, by_cluster=True)
    if determined.all():
        # Nothing would be left to fit with, so the fit takes the user's word, and warns.
        return evolve(
            equation, learned=evolve(earlier, determine_instruments=bool(determined.size))
        )
    unmoved = unmoved_rows(few, after.remove(instruments[:, ~determined]))
    learned = evolve(learned, unmoved=unmoved, determine_instruments=earlier.determine_instruments)
    return evolve(equation, learned=learned)


def _with_overlap(equation: Equation) -> Equation:
    """For an equation with no controls but its fixed effects, if any."""
    if not equation.fixed_effects:
        return equation
    few = equation.take(equation.fixed_effects.some_rows(SEARCHED_ROWS))
    unmoved = unmoved_rows(few, Partialling.of_controls(few).remove(few.instruments))
    return evolve(equation, learned=evolve(equation.learned, unmoved=unmoved))


def search_terms(equation: Equation, targets: Array, among_instruments: bool) -> SieveRegression:
    """The curves that predict some targets: those of the controls, or those that read an excluded
    instrument."""
    rows = equation.fixed_effects.some_rows(SEARCHED_ROWS)
    few = equation.take(rows)
    if among_instruments:
        sample = evolve(Sample.plain(few.instruments, few.weights), focus=few.excluded)
        lines = Partialling.of_controls(few, few.instruments[:, few.excluded])
    else:
        sample, lines = Sample.plain(few.controls, few.weights), Partialling.of_controls(few)
    return regress(
        Automatic(),
        sample,
        targets[rows],
        lines,
        few.clusters,
        sample.focus | (not among_instruments),
        lazy=True,
    )


def _targets(equation: Equation, lines: Partialling) -> tuple[Array, Array]:
    """A few combinations of the instruments, and the columns to predict: those, the endogenous
    columns and the outcome. Each loses its line in those before it, which is only noise to it."""
    weights = equation.weights
    Z = standardized(equation.instruments[:, equation.excluded], weights)
    X = standardized(equation.regressors[:, equation.endogenous], weights)
    root = np.sqrt(weights)[:, None]
    if X.shape[1] > _MOST_TARGETS:
        X = X @ np.linalg.svd(lines.remove(X) * root, False)[2][:_MOST_TARGETS].T
    if Z.shape[1] > _MOST_TARGETS:
        Z = Z @ np.linalg.lstsq(lines.remove(Z) * root, X * root, 1e-7)[0]
    groups, targets = [Z, X, standardized(equation.outcome[:, None], weights)], []
    for k, group in enumerate(groups):
        earlier = np.hstack([Z[:, :0], *groups[:k]])
        slopes = np.linalg.lstsq(lines.remove(earlier) * root, group * root, 1e-7)[0]
        targets.append(group - earlier @ slopes)
    both = np.hstack(targets)
    sizes = np.sqrt(weights @ lines.remove(both) ** 2)
    return Z, both[:, sizes > 1e-7] / sizes[sizes > 1e-7]


def _rest_on_clusters(equation: Equation, instruments: Array) -> bool:
    """Whether the instruments vary mostly between clusters, and are not strong within them."""
    weights, clusters = equation.weights, equation.clusters
    if clusters.correlation(standardized(instruments, weights), weights) <= _SHARED:
        return False
    both = np.hstack([instruments, equation.regressors[:, equation.endogenous]])
    sums = clusters.totals(np.column_stack([weights, both * weights[:, None]]))
    means = sums[:, 1:] / sums[:, :1].clip(min=1e-300)
    within = (both - clusters.spread(means)) * np.sqrt(weights)[:, None]
    Z, X = np.hsplit(within, [instruments.shape[1]])
    # Beside so great a length, what rounding leaves of a shared instrument counts as nothing.
    tests = Z @ orthonormalizer(Z, lengths=np.full(Z.shape[1], 1e4))
    explained = np.sum((tests.T @ X) ** 2, axis=0) * effective_rows(weights)
    return not np.all(explained > PRECISE_F * np.sum(X**2, axis=0))


def _scores(
    fitting: CrossFitting, targets: Array, smooth: Sequence[Prediction]
) -> list[Prediction]:
    """The first target's line in several controls, and that plus any `smooth` prediction of it."""
    if fitting.X.shape[1] < 2 or not targets.size:
        return []
    line = fitting.by_line(targets[:, 0])
    curved = [
        Prediction(Mixture.of([line.model, model], [1, 1]), line.values + values)
        for model, values in smooth[:1]
    ]
    return [line, *curved]


def _determined(columns: Array, lines: Partialling, after: Partialling) -> Array:
    """The mask of the columns that are functions of the controls."""
    return are_determined(lines.remove(columns), after.remove(columns), lines.weights)


def are_determined(after_lines: Array, after_curves: Array, weights: Array) -> Array:
    """The same, from what lines leave of them, and what curves do."""
    squares = after_curves**2
    before, left = weights @ after_lines**2, weights @ squares
    on_few_rows = weights @ (squares > left / 2) < 0.1
    return np.asarray(left <= np.where(on_few_rows, _DETERMINED_BUT_EDGE, _DETERMINED) * before)


def _without(equation: Equation, positions: Array) -> Equation:
    """Without the regressors at these positions."""
    kept = ~np.isin(np.arange(len(equation.endogenous)), positions)
    encoded = equation.encoder.kept.copy()
    encoded[encoded] = kept
    return evolve(
        equation,
        regressors=masked_columns(equation.regressors, kept),
        endogenous=equation.endogenous[kept],
        independent=equation.independent[kept],
        encoder=evolve(equation.encoder, kept=encoded),
    )
