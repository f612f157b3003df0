"""What an effect estimates, and under which assumptions, in words."""

from __future__ import annotations

from typing import NamedTuple

from iv.inference.setup import Setup

_EXOGENOUS = "Nothing unobserved moves both the outcome and the regressors."
_VALID = "Given the controls, the instruments are unrelated to all else that moves the outcome."
_DECLARED = "The declared conditions hold, and only one value of this quantity satisfies them."
_LOCAL = (
    "If effects differ in ways that the regressors do not show, this is the effect on those whose"
    " treatment the instruments move, provided that they move nobody the other way."
)
_LINEAR = (
    "The effect follows the stated terms. If it varies otherwise, rows count by how far the"
    " instruments move them, and rows that they do not move count for nothing."
)


class Estimand(NamedTuple):
    """A `title`, a phrase for the `quantity`, and a sentence for each of the `assumptions`."""

    title: str
    quantity: str
    assumptions: tuple[str, ...]

    @staticmethod
    def of(setup: Setup, title: str, quantity: str) -> Estimand:
        """The mean of a quantity over the rows, under what the estimator's conditions assume."""
        rows = "the rows" if setup.options.by is None else "each group's rows"
        weighted = "weighted " * (setup.options.sample_weight is not None)
        return Estimand(title, f"the {weighted}mean over {rows} of {quantity}", assumptions(setup))


def assumptions(setup: Setup) -> tuple[str, ...]:
    """Those of the estimator's conditions."""
    equations = setup.problem.equations
    if equations is None:
        return (_DECLARED,)
    if not any(each.endogenous.any() for each in equations):
        return (_EXOGENOUS,)
    return (_VALID, _LOCAL) if setup.problem.is_flexible else (_VALID, _LINEAR, _LOCAL)
