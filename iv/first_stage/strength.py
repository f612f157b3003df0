"""Each condition's first stage, and what to tell the user if it is weak."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, TypeGuard

import numpy as np
from attrs import evolve, frozen

from iv.first_stage.overlap import OverlapWarning
from iv.first_stage.stage import FirstStage, first_stage
from iv.model.equation import Equation
from iv.model.problem import Problem
from oracles import Array

STRONG_F = 10.0  # Staiger and Stock's rule of thumb
_DETERMINED = (
    " The instruments are steps, curves or interactions of the controls, which a flexible model"
    " does not rule out of the outcome. If you mean to rule them out, use LinearIV."
)
_ONE_CLUSTER = " One cluster holds nearly all of their variation, so its noise cannot be measured."


class WeakInstrumentWarning(UserWarning):
    """The instruments barely move an endogenous regressor, so the fit says little about it."""


@frozen(eq=False)
class StagedProblem:
    """A problem whose controls are partialled out, and the first stage of each of its conditions.
    That is None for a condition with no equation, or with too many columns."""

    problem: Problem
    stages: Sequence[FirstStage | None]

    @staticmethod
    def of(problem: Problem) -> StagedProblem:
        """This is where the controls' functions and the instruments' curves are learned."""
        stages = [
            first_stage(each.equation, problem.is_flexible) if _measurable(each.equation) else None
            for each in problem.conditions
        ]
        pairs = zip(problem.conditions, stages, strict=True)
        conditions = (each if s is None else evolve(each, equation=s.equation) for each, s in pairs)
        return StagedProblem(evolve(problem, conditions=tuple(conditions)), stages)

    def take(self, rows: Array) -> StagedProblem:
        """On some row numbers, with what was learned on all."""
        problem = self.problem.take(rows)
        equations = [each.equation for each in problem.conditions]
        return StagedProblem(
            problem, [FirstStage.of(e) if _measurable(e) else None for e in equations]
        )

    def parts(self) -> list[StagedProblem]:
        """The problems that share no unknown."""
        parts = self.problem.parts()
        return [StagedProblem(part, [self.stages[m] for m in numbers]) for numbers, part in parts]

    def jackknifed(self) -> StagedProblem:
        """For one stated equation, with its leave-out instruments in place of the excluded ones."""
        (condition,), stage = self.problem.conditions, self.measured[0].jackknifed
        given, excluded = stage.equation.instruments, stage.equation.excluded
        keys = condition.keys[: len(excluded)]
        own = evolve(condition, given=given, excluded=excluded, keys=keys, equation=stage.equation)
        return StagedProblem(evolve(self.problem, conditions=(own,)), [stage])

    @property
    def measured(self) -> list[FirstStage]:
        """The stages that there are."""
        return [stage for stage in self.stages if stage is not None]

    @property
    def strength(self) -> float:
        """The lowest F of any equation."""
        return min((stage.strength for stage in self.measured), default=np.inf)

    @property
    def notes(self) -> list[str]:
        """Which rows the instruments leave unmoved, for a summary."""
        return [note for each in self.measured if (note := each.equation.learned.unmoved)]

    @property
    def facts(self) -> dict[str, Any]:
        """For a summary."""
        facts = {"Rows": len(self.problem), **self.problem.clusters.facts}
        schemas = [domain.encoder.schema for domain in self.problem.domains]
        factors = [
            f"{s.name(k)} ({len(s.levels[k] or ()):,} levels)" for s in schemas for k in s.absorbed
        ]
        if factors:
            facts["Fixed effects"] = ", ".join(dict.fromkeys(factors))
        return facts | ({"First-stage F": self.strength} if self.strength < np.inf else {})

    def warn(self, stacklevel: int) -> None:
        """Of weak instruments, and of rows that they do not move."""
        for stage in self.measured:
            hint = _DETERMINED * stage.equation.learned.determine_instruments
            hint += _ONE_CLUSTER * stage.rests_on_one_cluster
            warn_if_weak(stage.strength, stage.equation.encoder.label, stacklevel + 1, hint)
        for note in self.notes:
            warnings.warn(note, OverlapWarning, stacklevel=stacklevel + 1)


def _measurable(equation: Equation | None) -> TypeGuard[Equation]:
    return equation is not None and equation.collinearity is not None


def warn_if_weak(statistic: float, subject: str, stacklevel: int, hint: str = "") -> None:
    """Warn below a first-stage F of 10."""
    if statistic < STRONG_F:
        warnings.warn(
            f"The instruments for {subject} are weak: the first-stage F is {statistic:.2f}, below"
            f" {STRONG_F:g}. The data say little about the effect of the endogenous columns, so do"
            f" not trust the fit's shape in them.{hint}",
            WeakInstrumentWarning,
            stacklevel=stacklevel + 1,
        )
