"""The groups of `by`, each with the rows from which its effect is estimated."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from iv.first_stage.strength import STRONG_F, StagedProblem
from iv.inference.engine import CrossFit
from iv.inference.interacted import interacted, need_shared_effects, strength_within
from iv.inference.labels import are_ranges, moved_by_instruments, read_groups, refuse_outcome
from iv.inference.question import Question
from iv.inference.setup import Setup
from oracles import Array

_FEWEST_CLUSTERS = 5  # one for each fold
_SHARED_EFFECTS = "The groups share the fixed effects and any curves. Each has its own slopes."


@frozen(eq=False)
class Group:
    """The `fit` of a question on some `rows` of the whole problem. There is none if the instruments
    or the columns leave nothing to estimate."""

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
    names, codes = read_groups(setup, question.population)
    refuse_outcome(setup, lambda values: are_ranges(values, codes, question.population), "by")
    domain = setup.problem.domains[question.target]
    for k in np.flatnonzero(domain.endogenous | question.moved):
        values = question.points[:, k]
        if are_ranges(values, codes, question.population) or (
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
        if setup.declared is not None:
            raise ValueError(
                "In a nonlinear model, the groups of by cannot share absorbed fixed effects. Call"
                " the effect on each group's rows."
            )
        yield from _with_shared_effects(setup, question, names, codes, notes)
        return
    for code, label in enumerate(names):
        rows = np.flatnonzero(codes == code)
        problem = (setup.declared or setup.staged).problem.take(rows)
        if (count := problem.clusters.fewest) < _FEWEST_CLUSTERS:
            raise ValueError(
                f"The group {label} has only {count} of the clusters, and its own variance needs at"
                f" least {_FEWEST_CLUSTERS}. Merge some groups."
            )
        staged = StagedProblem.of(problem)
        own_notes = [
            f"In the group {label}: {n}" for n in staged.notes if n not in setup.staged.notes
        ]
        fit = None
        if staged.strength and question.is_estimable(codes == code):
            fit = CrossFit.of(setup.on(staged), question.take(rows))
        yield Group(label, fit, rows, notes + own_notes)


def _with_shared_effects(
    setup: Setup, question: Question, names: list[str], codes: Array, notes: list[str]
) -> Iterator[Group]:
    """A weak group's rows are left out, since its error would reach the others through the
    effects."""
    equation, parts = setup.staged.measured[0].equation, range(len(names))
    strong = [
        k
        for k in parts
        if strength_within(equation, np.flatnonzero(codes == k)) >= STRONG_F
        and question.is_estimable(codes == k)
    ]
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


def _is_constant_within(values: Array, codes: Array, used: Array) -> bool:
    return not any(np.ptp(values[used & (codes == k)]) for k in range(codes.max() + 1))
