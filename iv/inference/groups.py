"""The groups of `by`, each with the rows from which its effect is estimated."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from attrs import evolve, field, frozen
from scipy.special import chdtri

from iv.first_stage.strength import STRONG_F, StagedProblem
from iv.inference.engine import CrossFit
from iv.inference.interacted import interacted, need_shared_effects, strength_within
from iv.inference.question import Question
from iv.inference.setup import Setup
from iv.regression.partialling import Partialling
from oracles import Array
from saddleplay.tables.table import Table

_MOST_GROUPS, _LEAST_GROUP, _FEWEST_CLUSTERS = 50, 20, 5
_CLEAR_P = 1e-4  # for a warning, which chance should almost never give
_SHARED_EFFECTS = "The groups share the fixed effects and any curves. Each has its own slopes."


@frozen(eq=False)
class Group:
    """The `fit` of a question on some `rows` of the whole problem. There is none if the instruments
    leave nothing to estimate."""

    name: str
    fit: CrossFit | None
    rows: Any = field(factory=lambda: slice(None))
    notes: Sequence[str] = ()


def groups_of(setup: Setup, question: Question, name: str) -> Iterator[Group]:
    """The whole population under this name, or each group that `by` makes of it.

    A group is fitted on its own rows. But if the groups are ranges or levels of an endogenous
    column or of the one that moves, that would select on the noise or leave nothing to compare.
    They then share one g.
    """
    if setup.options.by is None:
        yield Group(name, CrossFit.of(setup, question))
        return
    names, codes = _labels(setup, question.population)
    refuse_outcome(setup, lambda values: _are_ranges(values, codes, question.population), "by")
    domain = setup.problem.domains[question.target]
    for k in np.flatnonzero(domain.endogenous | question.moved):
        values = question.points[:, k]
        if _are_ranges(values, codes, question.population) or (
            not domain.endogenous[k] and _is_constant_within(values, codes, question.population)
        ):
            note = (
                f"The groups follow {domain.encoder.names[k]}, so they share one function. Their"
                " effects differ only as far as its shape and their other columns do."
            )
            for code, label in enumerate(names):
                own = evolve(question, population=question.population & (codes == code))
                yield Group(label, CrossFit.of(setup, own), notes=[note])
            return
    notes = moved_by_instruments(setup, codes[:, None] == np.arange(len(names)), "by")
    if setup.staged.measured and need_shared_effects(setup.problem, question, codes):
        yield from _with_shared_effects(setup, question, names, codes, notes)
        return
    for code, label in enumerate(names):
        rows = np.flatnonzero(codes == code)
        problem = setup.problem.take(rows)
        if (count := problem.clusters.fewest) < _FEWEST_CLUSTERS:
            raise ValueError(
                f"The group {label} has only {count} of the clusters, and its own variance needs at"
                f" least {_FEWEST_CLUSTERS}. Merge some groups."
            )
        staged = StagedProblem.of(problem)
        own_notes = [
            f"In the group {label}: {n}" for n in staged.notes if n not in setup.staged.notes
        ]
        own_setup, own = evolve(setup, staged=staged), question.take(rows)
        yield Group(
            label, CrossFit.of(own_setup, own) if staged.strength else None, rows, notes + own_notes
        )


def _with_shared_effects(
    setup: Setup, question: Question, names: list[str], codes: Array, notes: list[str]
) -> Iterator[Group]:
    """A weak group's rows are left out, since its error would reach the others through the
    effects."""
    equation, parts = setup.staged.measured[0].equation, range(len(names))
    strong = [k for k in parts if strength_within(equation, np.flatnonzero(codes == k)) >= STRONG_F]
    if strong:
        rows = np.flatnonzero(np.isin(codes, strong))
        masks = {k: codes[rows] == k for k in strong}
        part, asked = evolve(setup, staged=setup.staged.take(rows)), question.take(rows)
        pooled = CrossFit.of(part, asked)
        staged, asked = interacted(part.problem, asked, list(masks.values()))
    for k, name in enumerate(names):
        if k in strong:
            own = evolve(asked, population=asked.population & masks[k])
            fit = pooled.within(evolve(setup, staged=staged), own)
            yield Group(name, fit, rows, [*notes, _SHARED_EFFECTS])
        else:
            yield Group(name, None)


def _labels(setup: Setup, population: Array) -> tuple[list[str], Array]:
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


def _are_ranges(values: Array, codes: Array, used: Array) -> bool:
    """Whether the values tell the group: they change it at few places along their order."""
    order = np.argsort(values[used], kind="stable")
    changes = np.diff(codes[used][order]) != 0
    tied = np.diff(values[used][order]) == 0
    return bool(0 < changes.sum() <= 2 * codes.max() and not (changes & tied).any())


def _is_constant_within(values: Array, codes: Array, used: Array) -> bool:
    return not any(np.ptp(values[used & (codes == k)]) for k in range(codes.max() + 1))


def refuse_later_groups(setup: Setup, later: Table, rows: Array) -> None:
    """Refuse groups that are ranges, on the rows of a mask, of what the treatment affects."""
    if setup.options.by is None:
        return
    _, codes = _labels(setup, rows)
    for position, column in enumerate(later.take(setup.problem.counted).columns):
        values = (
            column
            if column.dtype != object
            else np.unique(column.astype(str), return_inverse=True)[1]
        )
        if _are_ranges(values, codes, rows):
            raise ValueError(
                f"by is computed from {later.title(position)}, which the treatment affects. Use"
                " something that was fixed before the treatment."
            )


def refuse_outcome(setup: Setup, follows: Any, parameter: str) -> None:
    """Rows that are chosen by their outcome have noise that the instruments predict."""
    if any(each.weights.all() and follows(each.outcome) for each in setup.problem.conditions):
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


def _spelled(label: Any) -> str:
    if isinstance(label, np.datetime64):
        return str(np.datetime_as_string(label, "auto"))
    if isinstance(label, float | np.floating | bool | np.bool_):
        return f"{float(label):.12g}"
    return str(label)
