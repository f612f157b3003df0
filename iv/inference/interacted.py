"""Groups that cross the levels of fixed effects, as years cross units.

On a group's own rows the effects would absorb nearly everything. So the groups share them and one
fit, whose last linear step gives each group its own copy of every column.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from iv.first_stage.stage import FirstStage
from iv.first_stage.strength import StagedProblem
from iv.inference.question import Question
from iv.model.encoder import Encoder
from iv.model.equation import ControlFunctions, Equation
from iv.model.fixed_effects import FixedEffects
from iv.model.problem import Probe, Problem
from oracles import Array, Features

_MOST_LOST = 0.25  # of the degrees of freedom that the shared effects leave


def need_shared_effects(problem: Problem, question: Question, codes: Array) -> bool:
    """Whether fixed effects for each group would cost much, in a problem that allows sharing."""
    if len(equations := problem.equations or []) != 1 or not equations[0].fixed_effects:
        return False
    shared = equations[0].fixed_effects
    if equations[0].learned.models and question.reads_controls(problem):
        return False
    parts = (np.flatnonzero(codes == k) for k in range(codes.max() + 1))
    own = sum(shared.take(rows, shared.weights[rows]).count for rows in parts)
    return own - shared.count > _MOST_LOST * (len(problem) - shared.count)


def strength_within(equation: Equation, rows: Array) -> float:
    """The first stage's F on some row numbers, with the fixed effects found from all the rows."""
    # Removing a unit's mean would make an instrument seem to vary where it does not.
    varies = np.ptp(equation.instruments[rows], axis=0)[equation.excluded].any()
    if equation.endogenous.any() and not varies:
        return 0.0
    remove = equation.fixed_effects.remove
    within = evolve(
        equation,
        regressors=remove(equation.regressors),
        instruments=remove(equation.instruments),
        fixed_effects=FixedEffects.none(equation.weights),
        learned=evolve(equation.learned, predictions=remove(equation.learned.predictions)),
        curves=remove(equation.curves),
    )
    return FirstStage.of(within.take(rows)).strength


def interacted(
    problem: Problem, question: Question, masks: Sequence[Array]
) -> tuple[StagedProblem, Question]:
    """The linear problem for the groups of these masks, and the question in its columns."""
    (equation,), (domain,), (condition,) = (
        problem.equations or [],
        problem.domains,
        problem.conditions,
    )
    known = np.column_stack([equation.learned.predictions, np.ones(len(problem))])

    def copies(matrix: Array) -> Array:
        return np.hstack([(matrix - equation.weights @ matrix) * mask[:, None] for mask in masks])

    def columns(X: Array) -> Array:
        both = np.hstack([X - equation.weights @ equation.regressors, known])
        return np.hstack([both * mask[:, None] for mask in masks])

    regressors, added = columns(equation.regressors), np.zeros(known.shape[1], bool)
    endogenous = np.tile(np.append(equation.endogenous, added), len(masks))
    excluded = copies(np.hstack([equation.instruments[:, equation.excluded], equation.curves]))
    own = evolve(
        equation,
        regressors=regressors,
        instruments=np.hstack([regressors[:, ~endogenous], excluded]),
        endogenous=endogenous,
        independent=np.tile(np.append(equation.independent, added), len(masks)),
        encoder=Encoder.plain(equation.encoder.label, len(endogenous)),
        learned=ControlFunctions(regressors[:, :0]),
        curves=regressors[:, :0],
    )
    unknown = evolve(domain.unknown, learner=Features())
    domain = evolve(
        domain, unknown=unknown, encoder=own.encoder, points=(regressors,), endogenous=endogenous
    )
    condition = evolve(
        condition, given=own.instruments, excluded=own.excluded, equation=own, adversary=Features()
    )
    linear = evolve(problem, domains=(domain,), conditions=(condition,))
    probes = [Probe(columns(X), factor) for X, factor in question.probes]
    asked = evolve(question, points=regressors, probes=probes)
    return StagedProblem(linear, [FirstStage.of(own)]), asked
