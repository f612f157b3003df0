"""The labels of `by`, and checks that they were fixed before the treatment."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from scipy.special import chdtri

from iv.inference.setup import Setup
from iv.regression.partialling import Partialling
from oracles import Array
from saddleplay.tables.table import Table

_MOST_GROUPS, _LEAST_GROUP = 50, 20
_CLEAR_P = 1e-4  # for a warning, which chance should almost never give


def read_groups(setup: Setup, population: Array) -> tuple[list[str], Array]:
    """The groups' names, and each row's number among them. A row outside the population, such as
    one of a second sample, needs its label too."""
    table = setup.data.labels(setup.options.by, "by")
    used = population | np.any([each.weights > 0 for each in setup.problem.conditions], axis=0)
    labels, own = table.take(used).groups()
    codes = np.full(len(used), -1)
    codes[used] = own
    sizes = np.bincount(codes[population], minlength=len(labels))
    if len(labels) > _MOST_GROUPS or sizes.min() < _LEAST_GROUP:
        raise ValueError(
            f"by has {len(labels)} groups, the smallest of {sizes.min()} rows. It may have up to"
            f" {_MOST_GROUPS}, of at least {_LEAST_GROUP} rows. For a numeric column, use"
            " effect_curve."
        )
    prefix = f"{table.names[0]}=" if table.names else ""
    return [f"{prefix}{_spelled(label)}" for label in labels], codes


def _spelled(label: Any) -> str:
    if isinstance(label, np.datetime64):
        return str(np.datetime_as_string(label, "auto"))
    if isinstance(label, float | np.floating | bool | np.bool_):
        return f"{float(label):.12g}"
    return str(label)


def are_ranges(values: Array, codes: Array, used: Array) -> bool:
    """Whether the values tell the group: they change it at few places along their order."""
    order = np.argsort(values[used], kind="stable")
    changes = np.diff(codes[used][order]) != 0
    tied = np.diff(values[used][order]) == 0
    if not changes.any() or (changes & tied).any():
        return False
    # Groups may lie on both sides of another, as tails do. But if that one has a single value, it
    # is the column that follows the groups, as a product with an indicator does.
    spread = all(np.ptp(values[used & (codes == k)]) for k in np.unique(codes[used]))
    return bool(changes.sum() <= codes.max() * (1 + spread))


def refuse_later_groups(setup: Setup, later: Table, rows: Array) -> None:
    """Refuse groups that are ranges, on the rows of a mask, of what the treatment affects."""
    if setup.options.by is None:
        return
    _, codes = read_groups(setup, rows)
    for position, column in enumerate(later.take(setup.problem.counted).columns):
        values = (
            column
            if column.dtype != object
            else np.unique(column.astype(str), return_inverse=True)[1]
        )
        if are_ranges(values, codes, rows):
            raise ValueError(
                f"by is computed from {later.title(position)}, which the treatment affects. Use"
                " something that was fixed before the treatment."
            )


def refuse_outcome(setup: Setup, follows: Any, parameter: str) -> None:
    """Rows that are chosen by their outcome have noise that the instruments predict."""
    outcomes = [each.outcome for each in setup.problem.conditions if each.weights.all()]
    if outcomes and setup.declared is not None:  # a tangent's outcome is not the user's
        y = setup.data.named["y"]
        outcomes = [] if y is None else [setup.data.table(y, "y").vector()]
    if any(map(follows, outcomes)):
        raise ValueError(
            f"{parameter} is computed from the outcome, so an effect within its values has no"
            " causal meaning. Use something that was fixed before the treatment."
        )


def moved_by_instruments(setup: Setup, columns: Array, parameter: str) -> list[str]:
    """A warning, also as a note, if the instruments predict these columns beyond the controls."""
    for stage in setup.staged.measured[-1:]:  # an earlier equation may hold a mediator fixed
        if not (stage.tests.size and stage.treatments.size):
            continue
        left = Partialling.of_controls(stage.equation).remove(columns.astype(float))
        for column in left.T[np.abs(left).max(axis=0) > 1e-6]:
            moment = stage.design.sums(column, stage.equation.weights) @ stage.tests[:, 0]
            noise = stage.sandwich(stage.tests[:, :1], column)[0, 0]
            if moment**2 > chdtri(1, _CLEAR_P / left.shape[1]) * noise:
                note = (
                    f"The instruments predict {parameter} beyond the controls. If the treatment"
                    " affects it, these effects are biased. If it came first, make it a control."
                )
                warnings.warn(note, stacklevel=6)
                return [note]
    return []
