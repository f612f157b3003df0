"""The roles of the columns in conditions that do not state them with `Instruments`."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from iv.model.collinearity import Collinearity
from iv.model.encoder import Encoder
from iv.model.equation import Equation
from iv.model.fixed_effects import FixedEffects
from iv.model.problem import EncodedCondition, Problem, System
from oracles import Array
from saddleplay.linalg import effective_rows

_MOST_COLUMNS = 400
_CLEAR = 30.0  # a χ² that noise does not reach even as the best of many tries


def implied_equation(problem: Problem, system: System) -> Equation | None:
    """The functions' arguments are the regressors. Those that the conditions are given are the
    controls, and the others have to be moved by the rest of what is given.

    None if there is a functional, a function with two arguments or no function, or if the columns
    are too many.
    """
    domains = [problem.domains[j] for j in sorted(system.functions)]
    if not (domains := [each for each in domains if not each.unknown.is_parameter]):
        return None
    if any(each.probes for each in system.conditions) or any(len(d.points) > 1 for d in domains):
        return None
    Z, weights = _pooled(system.conditions)
    domains = [each for each in domains if not np.array_equal(each.points[0], Z)]
    factors = _telling_factors(system.conditions[0], system.functions)
    X = np.column_stack([Z[:, :0], *(each.points[0] for each in domains), *factors])
    names = [f"{name} in {d.unknown.name}" for d in domains for name in d.encoder.names]
    names += ["a factor"] * len(factors)
    if not names:  # a regression, which any one column shows as well as all
        X, Z, names = Z[:, :1], Z[:, :1], ["given"]
    own, given = np.split(np.arange(X.shape[1] + Z.shape[1]), [X.shape[1]])
    if len(own) + len(given) > min(np.count_nonzero(weights) / 4, _MOST_COLUMNS):
        return None
    whole = Collinearity.of([X, Z], own[:0], given, own, weights)
    controls, treatments = own[whole.explained], own[whole.new_endogenous & ~whole.explained]
    found = Collinearity.of([X, Z], controls, given, treatments, weights)
    label = f"what `given` does not hold ({', '.join(names[k] for k in treatments[:5])})"
    return Equation(
        outcome=system.conditions[0].outcome,
        regressors=X[:, whole.new_endogenous],
        instruments=np.column_stack([X[:, controls], Z[:, found.new_instruments]]),
        endogenous=~whole.explained[whole.new_endogenous],
        independent=np.ones(len(controls) + len(treatments), bool),
        weights=weights,
        support=weights,
        clusters=problem.clusters,
        fixed_effects=FixedEffects.none(weights),
        collinearity=found,
        encoder=evolve(Encoder.plain(label, len(names), tuple(names)), kept=whole.new_endogenous),
        implied=True,
    )


def endogenous_columns(problem: Problem, system: System) -> Array | None:
    """If a system is plainly one equation with controls, the positions of the endogenous columns in
    the table of its function's argument. Only with those stated does a fit partial out the others.
    """
    condition, *others = system.conditions
    *earlier, (function, _, coefficient) = condition.calls
    domain, equation = problem.domains[function], condition.equation
    unknown, classes = domain.unknown, (domain.unknown.learner, condition.adversary)
    if (
        equation is None
        or equation.collinearity is None
        or others
        or system.functions != {function}
        or any(call.function == function for call in earlier)
        or (isinstance(coefficient, np.ndarray) and condition.nonlinear is None)
        or problem.has_parameters
        or any((condition.player, unknown.ridge, unknown.bound, unknown.player))
        # With any other class, the order of the columns may be part of what the user stated.
        or not all(each.ignores_column_order for each in classes)
        or not equation.endogenous.any()
    ):
        return None
    # A column that is a step in a control also seems endogenous, and nothing else would move it.
    if equation.collinearity.correlation**2 * effective_rows(equation.weights) < _CLEAR:
        return None
    origins = domain.encoder.schema.origins[equation.encoder.kept]
    moved = np.unique(origins[equation.endogenous])
    return None if np.isin(origins[~equation.endogenous], moved).any() else moved


def _pooled(conditions: Sequence[EncodedCondition]) -> tuple[Array, Array]:
    """What any of them is given, which is zero outside its own rows, and their mean weights."""
    if len(conditions) == 1:
        return conditions[0].given, conditions[0].weights
    parts = [
        np.c_[each.given, np.ones(len(each.given))] * (each.weights > 0)[:, None]
        for each in conditions
    ]
    return np.hstack(parts), np.mean([each.weights for each in conditions], axis=0)


def _telling_factors(condition: EncodedCondition, functions: set[int]) -> list[Array]:
    """The functions' coefficients that `given` has to move, such as d in g(X) + d·h(X).

    Multiples of one coefficient count once. A mean that is clearly not zero identifies one of them.
    """
    weights, distinct = condition.weights, list[Array]()
    for function, _, coefficient in condition.calls:
        factor = np.broadcast_to(coefficient, len(weights))
        if function in functions and (size := weights @ factor**2):
            factor = factor / size**0.5
            if all(abs((weights * factor) @ other) < 1 - 1e-9 for other in distinct):
                distinct.append(factor)
    distinct.sort(key=lambda factor: -abs(weights @ factor))
    clear = bool(distinct) and condition.rows * (weights @ distinct[0]) ** 2 >= _CLEAR
    return distinct[int(clear) :]
