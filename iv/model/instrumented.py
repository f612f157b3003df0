"""From the tables of a condition with `Instruments` to a checked `Equation`."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from attrs import evolve

from iv.model.clusters import Clusters
from iv.model.collinearity import Collinearity
from iv.model.declaration import Instruments
from iv.model.encoder import Encoder, masked_columns
from iv.model.equation import Equation
from iv.model.fixed_effects import FixedEffects
from oracles import Array, FunctionClass
from oracles.classes.sieve import require_few
from saddleplay.linalg import standardized, standardizer
from saddleplay.slices import chunks
from saddleplay.tables.table import Table


def instrumented(
    X: Table,
    Z: Table | None,
    given: Instruments,
    outcome: Array,
    *,
    weights: Array,
    support: Array,
    clusters: Clusters,
    classes: tuple[FunctionClass, FunctionClass],
    absorbs: bool,
) -> Equation:
    """`classes` are the learner's and the critic's. If it `absorbs`, a control of many levels
    becomes fixed effects."""
    (learner, critic), prefix, used, read = classes, given.prefix, weights > 0, support > 0
    listed = select_columns(X, given.endogenous, f"{prefix}endogenous")
    encoder = Encoder.learn([X], [read], ~listed & absorbs)
    regressors, endogenous = encoder.encode(X, read), listed[encoder.schema.origins]
    if Z is None and endogenous.any():
        raise ValueError(
            f"{X.label} has endogenous columns, so fit needs {prefix}instruments=. If every"
            f" column is exogenous, say so with {prefix}endogenous=[]."
        )
    excluded = encode_instruments(Z, X, encoder, used)
    fixed_effects = FixedEffects(encoder.schema.codes(X, read), weights)
    controls, treatments = np.flatnonzero(~endogenous), np.flatnonzero(endogenous)
    titles = np.array([X.title(origin) for origin in encoder.schema.origins])
    count, found = len(controls) + excluded.shape[1], None
    kept, independent = np.ones((2, len(endogenous)), bool)
    is_wide = 4 * max(count, len(treatments)) > used.sum()
    if learner.reads_tensors or (is_wide and (critic.screens_columns or critic.reads_tensors)):
        _check_copies(regressors[:, treatments], excluded, weights, titles[treatments], prefix)
    else:
        require_few(count + len(treatments), f"{X.label} and its {prefix}instruments")
        within = [fixed_effects.remove(each) for each in (regressors, excluded)]
        others = len(endogenous) + np.arange(excluded.shape[1])
        found = Collinearity.of(within, controls, others, treatments, weights)
        rank = 1 + fixed_effects.count + found.new_controls.sum() + found.new_instruments.sum()
        if used.sum() <= rank:
            raise ValueError(
                f"{used.sum()} rows are too few for {count + fixed_effects.count} controls and"
                f" {prefix}instruments: they would reproduce any column. If few of them matter, use"
                " the class Sparse."
            )
        _check_endogenous(found, regressors, treatments, weights, titles[treatments], prefix)
        _warn_of_lost_controls(found, regressors, controls, used, read, titles[controls])
        independent[controls], independent[treatments] = found.new_controls, found.new_endogenous
        new = np.append(found.new_controls, found.new_instruments)
        if not new.all():
            new = _keep(_beside(regressors, controls, excluded), used, new)
            # A control that is constant within each level has no effect of its own, but the
            # treatment's effect may vary with it.
            varying, left = (
                np.ptp(each[:, controls], axis=0) > 0 for each in (regressors, within[0])
            )
            new[np.flatnonzero(varying & ~left)] = not learner.is_linear
        new[len(controls) :] |= critic.reads_tensors
        kept[controls], excluded = (
            new[: len(controls)],
            masked_columns(excluded, new[len(controls) :]),
        )
    if not kept.any():
        raise ValueError(f"Every column of {X.label} is constant, or is absorbed as fixed effects.")
    return Equation(
        outcome=outcome,
        regressors=masked_columns(regressors, kept),
        instruments=_beside(regressors, controls[kept[controls]], excluded),
        endogenous=endogenous[kept],
        independent=independent[kept],
        weights=weights,
        support=support,
        clusters=clusters,
        fixed_effects=fixed_effects,
        collinearity=found,
        encoder=evolve(encoder, kept=kept),
    )


def require_identified_line(equation: Equation) -> None:
    """Refuse instruments whose lines leave a slope free."""
    found = equation.collinearity
    if found is not None and not found.identified:
        raise ValueError(
            f"A linear model of {found.new_endogenous.sum()} endogenous columns needs as many"
            f" instruments that move them separately, but has {found.new_instruments.sum()}"
            " beyond the controls, and they leave some combination unmoved."
        )


def encode_instruments(Z: Table | None, X: Table, encoder: Encoder, used: Array) -> Array:
    """The instruments as a matrix, without any column that repeats an absorbed one of X."""
    if Z is None:
        return np.zeros((len(used), 0))
    factors = [X.columns[position] for position in encoder.schema.located_factors(X)]
    repeats = [any(np.array_equal(own, factor) for factor in factors) for own in Z.columns]
    if any(repeats):
        pairs = zip(Z.columns, repeats, strict=True)
        Z = evolve(Z, columns=[np.zeros(len(Z)) if repeated else own for own, repeated in pairs])
    return Encoder.learn([Z], [used]).encode(Z, used)


def _beside(regressors: Array, controls: Array, excluded: Array) -> Array:
    """[regressors[:, controls], excluded], with no second copy of the controls on the way."""
    if not len(controls):
        return excluded
    both = np.empty((len(regressors), len(controls) + excluded.shape[1]))
    for rows in chunks(len(both)):
        both[rows] = np.hstack([regressors[rows, controls], excluded[rows]])
    return both


def _instruments_itself(title: str, prefix: str) -> ValueError:
    return ValueError(
        f"The endogenous {title} is among the {prefix}instruments, or is a linear function of them,"
        " so it would instrument itself. If it is a control, list only the other columns in"
        f" {prefix}endogenous=."
    )


def _check_copies(
    treatments: Array, instruments: Array, weights: Array, titles: Array, prefix: str
) -> None:
    left, right = (standardized(each, weights) for each in (treatments, instruments))
    titles = titles[standardizer(treatments, weights)[1] > 0]
    if (copied := np.abs((left.T * weights) @ right).max(axis=1, initial=0) > 1 - 1e-9).any():
        raise _instruments_itself(titles[copied][0], prefix)


def _check_endogenous(
    found: Collinearity,
    regressors: Array,
    treatments: Array,
    weights: Array,
    titles: Array,
    prefix: str,
) -> None:
    if found.explained.any():
        raise _instruments_itself(titles[found.explained][0], prefix)
    if not found.new_endogenous.all():
        # The last indicator of an endogenous text column repeats the others, and does no harm.
        nothing = treatments[:0]
        alone = Collinearity.of([regressors], nothing, nothing, treatments, weights).new_endogenous
        faulty = ~found.new_endogenous & (
            alone | ~_keep(regressors[:, treatments], weights > 0, alone)
        )
        if faulty.any():
            raise ValueError(
                f"The endogenous {titles[faulty][0]} is constant, or a linear function of the other"
                " columns and their fixed effects, so its effect cannot be told from theirs."
            )
    if len(titles) and not found.new_instruments.any():
        raise ValueError(
            f"The {prefix}instruments are constant, or only repeat the controls and their fixed"
            " effects."
            " At least one must vary on its own."
        )


def _warn_of_lost_controls(
    found: Collinearity, regressors: Array, controls: Array, used: Array, read: Array, titles: Array
) -> None:
    if found.new_controls.all():
        return
    values = regressors[:, controls]
    reasons = {
        "is all but a linear function of the controls before it. If it is a power, centre the"
        " variable first": found.nearly_redundant,
        "has a value that its own equation's subset never shows": (
            (np.ptp(values[used], axis=0) == 0) & (np.ptp(values[read], axis=0) > 0)
        ),
    }
    for reason, lost in reasons.items():
        if lost.any():
            warnings.warn(
                f"The fit ignores part of {titles[lost][0]}, which {reason}.", stacklevel=8
            )


def _keep(matrix: Array, used: Array, new: Array) -> Array:
    """The `new` columns, and the indicators that complete a set.

    A linear model does not need those, but a tree would need a split on each of the others.
    """
    if new.all():
        return new
    kept, columns = new.copy(), matrix[used]
    for position in np.flatnonzero(~new):
        column = columns[:, position]
        if len(np.unique(column)) == 2:
            centred = columns[:, kept] - columns[:, kept].mean(axis=0)
            cosines = (column - column.mean()) @ centred / np.linalg.norm(centred, axis=0)
            kept[position] = (
                np.abs(cosines).max(initial=0) < (1 - 1e-9) * column.std() * len(column) ** 0.5
            )
    return kept


def select_columns(table: Table, wanted: Any, parameter: str) -> Array:
    """The mask of the columns that a parameter lists by name or position. None lists all."""
    count = len(table.columns)
    if wanted is None:
        return np.ones(count, bool)
    keys: Iterable[Any] = [wanted] if isinstance(wanted, str | Integral) else wanted
    mask = np.zeros(count, bool)
    mask[[table.position(key, parameter) for key in keys]] = True
    return mask
