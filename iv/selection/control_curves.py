"""A learner's curves in the controls alone. They are exogenous, so a regression finds them."""

from __future__ import annotations

import numpy as np

from iv.first_stage.controls import SEARCHED_ROWS
from iv.model.curves import Choice, Line
from iv.model.problem import Problem
from iv.regression.partialling import Partialling
from iv.regression.sieves import regress
from oracles import Array, Function
from oracles.actions import Mixture
from oracles.classes.blocks import Sample
from oracles.classes.maps import Expansion, Held


def control_curves(problem: Problem, residual: Array) -> tuple[Function, list[Choice]]:
    """What to add to the one function of a problem, given its residual."""
    (domain,), (condition,) = problem.domains, problem.conditions
    assert condition.stated is not None
    rows = condition.fixed_effects.some_rows(SEARCHED_ROWS)
    few, factor = condition.stated.take(rows), condition.calls[-1].coefficient
    middle = few.weights @ few.regressors
    # With the endogenous columns held still, any sieve offers only its functions of the controls.
    X = np.where(domain.endogenous, middle, few.regressors)
    sample = Sample(X, few.weights, domain.endogenous, domain.encoder.keys)
    target = (residual / -factor)[rows, None]
    fit = regress(
        domain.unknown.learner,
        sample,
        target,
        Partialling([], few.fixed_effects),
        few.clusters,
        wanted=~domain.endogenous,
        lazy=True,
    )
    curves = Expansion([Held(term, domain.endogenous, middle) for term in fit.functions[0].terms])
    level = Line(float(few.weights @ (target[:, 0] - curves.predict(X))))
    choices = domain.choices([block for block, _ in fit.sizes], fit.freedom)
    return Mixture.of([curves, level], [1, 1]), [each for each in choices if each.kind != "line"]
