"""One unknown function, with its regressors and instruments, checked and encoded."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from attrs import frozen

from iv.first_stage import STRONG_F, FirstStage
from oracles import Array
from oracles.tables import Schema, Table


class WeakInstrumentWarning(UserWarning):
    """The instruments barely move an endogenous regressor, so the fit says little about it."""


@frozen(eq=False)
class Reader:
    """Turns new rows into the matrix that a fitted function reads."""

    label: str
    schema: Schema
    kept: Array

    def __call__(self, X: Any) -> Array:
        return self.schema.encode(Table.read(X, self.label))[:, self.kept]


@frozen(eq=False)
class Equation:
    """E[left − g(regressors) | instruments] = 0, on n rows.

    `instruments` holds the controls too. `weights` is the moment's, and `support` covers every row
    on which g is read; both sum to one. Redundant controls and instruments are gone.
    """

    regressors: Array
    instruments: Array
    endogenous: Array
    weights: Array
    support: Array
    first_stage: FirstStage
    reader: Reader

    @staticmethod
    def build(
        X: Table, Z: Table | None, endogenous: Any, weights: Array, support: Array, prefix: str = ""
    ) -> Equation:
        """`prefix` is what this equation's parameter names begin with, for the messages."""
        schema = Schema.learn(X, support > 0)
        regressors = schema.encode(X, support > 0)
        is_endogenous = _select(X, endogenous, f"{prefix}endogenous")[schema.origins]
        if Z is None and is_endogenous.any():
            raise ValueError(
                f"{X.label} has endogenous columns, so fit needs {prefix}instruments=. If every"
                f" column is exogenous, say so with {prefix}endogenous=[]."
            )
        used = weights > 0
        excluded = regressors[:, :0] if Z is None else Schema.learn(Z, used).encode(Z, used)
        controls, treatments = regressors[:, ~is_endogenous], regressors[:, is_endogenous]
        stage = FirstStage.of(controls, excluded, treatments, weights)
        if used.sum() <= stage.new_controls.sum() + stage.new_instruments.sum() + 1:
            raise ValueError(
                f"{used.sum()} rows are too few for {controls.shape[1] + excluded.shape[1]}"
                f" controls and {prefix}instruments: they would reproduce any column."
            )
        titles = np.array([X.title(origin) for origin in schema.origins])
        _check_endogenous(stage, treatments, weights, titles[is_endogenous], prefix)
        _warn_of_lost_controls(stage, controls, used, support > 0, titles[~is_endogenous])

        kept = np.ones(len(is_endogenous), bool)
        kept[~is_endogenous] = _keep(controls[used], stage.new_controls)
        if not kept.any():
            raise ValueError(f"Every column of {X.label} is constant.")
        exogenous = np.hstack([controls, excluded])
        instruments = exogenous[
            :, _keep(exogenous[used], np.append(stage.new_controls, stage.new_instruments))
        ]
        reader = Reader(X.label, schema, kept)
        return Equation(
            regressors[:, kept], instruments, is_endogenous[kept], weights, support, stage, reader
        )

    def linear_part(self, least_f: float) -> Array:
        """Maps the regressors to the controls and the directions whose F is at least `least_f`."""
        stage, identity = self.first_stage, np.eye(len(self.endogenous))
        strong = stage.directions[:, stage.statistics >= least_f]
        return np.hstack([identity[:, ~self.endogenous], identity[:, self.endogenous] @ strong])

    def warn_if_weak(self, stacklevel: int) -> None:
        """Warn below a first-stage F of 10."""
        if (statistic := self.first_stage.weakest) < STRONG_F:
            warnings.warn(
                f"The instruments for {self.reader.label} are weak: the first-stage F is"
                f" {statistic:.2f}, below {STRONG_F:g}. The data say little about the effect of the"
                " endogenous columns, so do not trust the fit's shape in them.",
                WeakInstrumentWarning,
                stacklevel=stacklevel,
            )


def _check_endogenous(
    stage: FirstStage, treatments: Array, weights: Array, titles: Array, prefix: str
) -> None:
    if stage.explained.any():
        raise ValueError(
            f"The endogenous {titles[stage.explained][0]} is among the {prefix}instruments, or is a"
            " linear function of them, so it would instrument itself. If it is a control, list only"
            f" the other columns in {prefix}endogenous=."
        )
    if not stage.new_endogenous.all():
        # The last indicator of an endogenous text column repeats the others, and does no harm.
        nothing = treatments[:, :0]
        alone = FirstStage.of(nothing, nothing, treatments, weights).new_endogenous
        faulty = ~stage.new_endogenous & (alone | ~_keep(treatments[weights > 0], alone))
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
    stage: FirstStage, controls: Array, used: Array, read: Array, titles: Array
) -> None:
    reasons = {
        "is all but a linear function of the controls before it. If it is a power, centre the"
        " variable first": stage.nearly_redundant,
        "has a value that its own equation's subset never shows": (
            (np.ptp(controls[used], axis=0) == 0) & (np.ptp(controls[read], axis=0) > 0)
        ),
    }
    for reason, lost in reasons.items():
        if lost.any():
            warnings.warn(
                f"The fit ignores part of {titles[lost][0]}, which {reason}.", stacklevel=5
            )


def _keep(columns: Array, new: Array) -> Array:
    """The `new` columns, and the indicators that complete a set.

    A linear model does not need those, but a tree would need a split on each of the others.
    """
    kept = new.copy()
    for position in np.flatnonzero(~new):
        column = columns[:, position]
        if len(np.unique(column)) == 2:
            centred = columns[:, kept] - columns[:, kept].mean(axis=0)
            cosines = (column - column.mean()) @ centred / np.linalg.norm(centred, axis=0)
            kept[position] = np.abs(cosines).max() < (1 - 1e-9) * column.std() * len(column) ** 0.5
    return kept


def _select(table: Table, wanted: Any, parameter: str) -> Array:
    count = len(table.columns)
    if wanted is None:
        return np.ones(count, bool)
    keys: Iterable[Any] = [wanted] if isinstance(wanted, str | Integral) else wanted
    mask = np.zeros(count, bool)
    for key in keys:
        if isinstance(key, bool | np.bool_):
            raise ValueError(f"{parameter} lists columns by name or position, not by a mask.")
        if table.names is not None and key in table.names:
            mask[table.names.index(key)] = True
        elif isinstance(key, Integral) and -count <= int(key) < count:
            mask[int(key)] = True
        else:
            has = f"the columns {list(table.names)}" if table.names else f"{count} unnamed columns"
            raise ValueError(f"{parameter} lists {key!r}, but {table.label} has {has}.")
    return mask
