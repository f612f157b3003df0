"""One unknown function, with its regressors and instruments, checked and encoded."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from attrs import evolve, frozen

from iv.first_stage.strength import FirstStage
from iv.inputs.reader import Reader, masked_columns
from oracles import Array
from oracles.classes.sieve import require_few
from saddleplay.slices import chunks
from saddleplay.tables.table import Table


@frozen(eq=False)
class Equation:
    """E[left − g(regressors) | instruments] = 0, on n rows.

    `instruments` begins with the controls. `weights` is the moment's, and `support` covers every
    row on which g is read; both sum to one. Redundant controls and instruments are gone. There is
    no `first_stage` if the columns are too many for one. `independent` marks the regressors, and
    then the instruments, that are no linear function of those before them.
    """

    regressors: Array
    instruments: Array
    endogenous: Array
    weights: Array
    support: Array
    first_stage: FirstStage | None
    reader: Reader
    independent: tuple[Array, ...] = ()

    @staticmethod
    def build(
        X: Table,
        Z: Table | None,
        endogenous: Any,
        weights: Array,
        support: Array,
        prefix: str,
        screened: bool,
    ) -> Equation:
        """`prefix` is what this equation's parameter names begin with, for the messages.
        `screened` says that the critic copes with more columns than rows."""
        used, read = weights > 0, support > 0
        reader = Reader.learn([X], [read])
        regressors = reader.encode(X, read)
        is_endogenous = select_columns(X, endogenous, f"{prefix}endogenous")[reader.schema.origins]
        if Z is None and is_endogenous.any():
            raise ValueError(
                f"{X.label} has endogenous columns, so fit needs {prefix}instruments=. If every"
                f" column is exogenous, say so with {prefix}endogenous=[]."
            )
        excluded = regressors[:, :0] if Z is None else Reader.learn([Z], [used]).encode(Z, used)
        controls, treatments = np.flatnonzero(~is_endogenous), np.flatnonzero(is_endogenous)
        titles = np.array([X.title(origin) for origin in reader.schema.origins])
        count = len(controls) + excluded.shape[1]
        if screened and 4 * max(count, len(treatments)) > used.sum():
            _check_copies(
                regressors[used][:, treatments], excluded[used], titles[treatments], prefix
            )
            instruments = _beside(regressors, controls, excluded)
            return Equation(regressors, instruments, is_endogenous, weights, support, None, reader)
        require_few(count + len(treatments), f"{X.label} and its {prefix}instruments")
        others = len(is_endogenous) + np.arange(excluded.shape[1])
        stage = FirstStage.of([regressors, excluded], controls, others, treatments, weights)
        if used.sum() <= stage.new_controls.sum() + stage.new_instruments.sum() + 1:
            raise ValueError(
                f"{used.sum()} rows are too few for {count} controls and {prefix}instruments: they"
                " would reproduce any column. If few of them matter, use the class Sparse."
            )
        _check_endogenous(stage, regressors, treatments, weights, titles[treatments], prefix)
        _warn_of_lost_controls(stage, regressors, controls, used, read, titles[controls])

        kept = np.ones(len(is_endogenous), bool)
        kept[controls] = _keep(regressors, controls, used, stage.new_controls)
        if not kept.any():
            raise ValueError(f"Every column of {X.label} is constant.")
        exogenous = _beside(regressors, controls, excluded)
        new = np.append(stage.new_controls, stage.new_instruments)
        tested, own = _keep(exogenous, np.arange(count), used, new), np.empty_like(kept)
        own[controls], own[treatments] = stage.new_controls, stage.new_endogenous
        matrices = (
            masked_columns(regressors, kept),
            masked_columns(exogenous, tested),
            is_endogenous[kept],
        )
        reader = evolve(reader, kept=kept)
        return Equation(*matrices, weights, support, stage, reader, (own[kept], new[tested]))

    @property
    def excluded(self) -> Array:
        """The mask of the instruments that are not controls."""
        return np.arange(self.instruments.shape[1]) >= np.count_nonzero(~self.endogenous)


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


def _check_copies(treatments: Array, instruments: Array, titles: Array, prefix: str) -> None:
    from sklearn.preprocessing import scale

    left, right = (scale(each) for each in (treatments, instruments))
    if (copied := np.abs(left.T @ right).max(axis=1, initial=0) > len(left) * (1 - 1e-9)).any():
        raise _instruments_itself(titles[copied][0], prefix)


def _check_endogenous(
    stage: FirstStage,
    regressors: Array,
    treatments: Array,
    weights: Array,
    titles: Array,
    prefix: str,
) -> None:
    if stage.explained.any():
        raise _instruments_itself(titles[stage.explained][0], prefix)
    if not stage.new_endogenous.all():
        # The last indicator of an endogenous text column repeats the others, and does no harm.
        nothing = treatments[:0]
        alone = FirstStage.of([regressors], nothing, nothing, treatments, weights).new_endogenous
        faulty = ~stage.new_endogenous & (
            alone | ~_keep(regressors, treatments, weights > 0, alone)
        )
        if faulty.any():
            raise ValueError(
                f"The endogenous {titles[faulty][0]} is constant, or a linear function of the other"
                " columns, so its effect cannot be told from theirs."
            )
    if len(titles) and not stage.new_instruments.any():
        raise ValueError(
            f"The {prefix}instruments are constant, or only repeat the controls. At least one must"
            " vary on its own."
        )


def _warn_of_lost_controls(
    stage: FirstStage, regressors: Array, controls: Array, used: Array, read: Array, titles: Array
) -> None:
    if stage.new_controls.all():
        return
    values = regressors[:, controls]
    reasons = {
        "is all but a linear function of the controls before it. If it is a power, centre the"
        " variable first": stage.nearly_redundant,
        "has a value that its own equation's subset never shows": (
            (np.ptp(values[used], axis=0) == 0) & (np.ptp(values[read], axis=0) > 0)
        ),
    }
    for reason, lost in reasons.items():
        if lost.any():
            warnings.warn(
                f"The fit ignores part of {titles[lost][0]}, which {reason}.", stacklevel=8
            )


def _keep(matrix: Array, positions: Array, used: Array, new: Array) -> Array:
    """Of the columns at `positions`, the `new` ones, and the indicators that complete a set.

    A linear model does not need those, but a tree would need a split on each of the others.
    """
    if new.all():
        return new
    kept, columns = new.copy(), matrix[np.ix_(used, positions)]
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
