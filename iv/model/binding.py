"""From a declaration and the user's data to a `Problem`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from numbers import Real
from typing import Any

import numpy as np
from attrs import evolve

from iv.model.data import Data
from iv.model.declaration import Condition, Instruments, Unknown, linear_terms
from iv.model.encoder import Encoder
from iv.model.equation import Equation
from iv.model.instrumented import instrumented
from iv.model.problem import Call, Domain, EncodedCondition, Problem
from iv.model.roles import endogenous_columns, implied_equation
from oracles import Array


def bind(conditions: Sequence[Condition], data: Data, defaults: Any) -> Problem:
    """Encode the conditions. `defaults` is the estimator, which fills in the parts left open."""
    problem, restated = _encoded(conditions, data, defaults), list(conditions)
    for system in problem.systems:
        plain = conditions[m := problem.conditions.index(system.conditions[0])]
        if isinstance(plain.given, Instruments):
            continue
        if (endogenous := endogenous_columns(problem, system)) is not None:
            X = data.table(plain.residual.calls[-1].argument, "X")
            restated[m] = evolve(
                plain, given=Instruments(plain.given, X.sources(endogenous.tolist()))
            )
    return problem if restated == list(conditions) else _encoded(restated, data, defaults)


def _encoded(conditions: Sequence[Condition], data: Data, defaults: Any) -> Problem:
    weights = [data.shares(each) for each in conditions]
    outcomes = [
        _outcome(each, own > 0, data) for each, own in zip(conditions, weights, strict=True)
    ]
    calls = Arguments(conditions)
    unknowns = defaults.unknowns(calls.unknowns, weights)
    critics = defaults.adversaries([each.adversary for each in conditions])

    read = [np.zeros((len(own), len(data.weights)), bool) for own in calls.arguments]
    for condition, own in zip(conditions, weights, strict=True):
        for j, slot in map(calls.place, condition.residual.calls):
            read[j][slot] |= (own > 0) | (unknowns[j].ridge is not None)
    supports = [_shares(data.weights, rows) for rows in read]

    used = [each > 0 for each in weights] + [np.any(rows, axis=0) for rows in read]
    alike = all(np.array_equal(each, used[0]) for each in used)
    absorbs = alike and _is_triangular(conditions, calls)

    # A function takes its columns from its first instrumented equation, if it has one argument.
    equations: list[Equation | None] = [None] * len(conditions)
    defining: dict[int, Equation] = {}
    for m, (condition, critic) in enumerate(zip(conditions, critics, strict=True)):
        if isinstance(given := condition.given, Instruments):
            j, slot = calls.place(condition.residual.calls[-1])
            equations[m] = equation = instrumented(
                data.table(calls.arguments[j][slot], f"the argument of {unknowns[j].name}"),
                None if given.data is None else data.table(given.data, "instruments"),
                given,
                outcomes[m],
                weights=weights[m],
                support=supports[j][slot],
                clusters=data.clusters,
                classes=(unknowns[j].learner, critic),
                absorbs=absorbs,
            )
            if len(calls.arguments[j]) == 1:
                defining.setdefault(j, equation)

    domains = []
    for j, (unknown, arguments) in enumerate(zip(unknowns, calls.arguments, strict=True)):
        if first := defining.get(j):
            domains.append(
                Domain(unknown, first.encoder, (first.regressors,), supports[j], first.endogenous)
            )
        else:
            tables = [data.table(each, f"the argument of {unknown.name}") for each in arguments]
            encoder = Encoder.learn(tables, read[j])
            points = tuple(map(encoder.encode, tables, read[j]))
            domains.append(Domain(unknown, encoder, points, supports[j], ~encoder.kept))

    parts = zip(conditions, outcomes, weights, equations, critics, strict=True)
    encoded = [_condition(*each, calls, data) for each in parts]
    data.arguments = {u.name: own for u, own in zip(unknowns, calls.arguments, strict=True)}
    problem = Problem(tuple(domains), tuple(encoded), data.weights, data.counted, data.clusters)
    return _with_one_equation_each(problem, defining)


def _with_one_equation_each(problem: Problem, defining: dict[int, Equation]) -> Problem:
    """`Instruments` speak for one function in one condition. Any other system implies its roles."""
    equations = {}
    for system in problem.systems:
        first, *others = system.conditions
        own = first.calls[-1].function
        stated = not others and system.functions == {own} and first.equation is defining.get(own)
        equations[first] = (stated and first.equation) or implied_equation(problem, system)
    conditions = tuple(evolve(each, equation=equations.get(each)) for each in problem.conditions)
    return evolve(problem, conditions=conditions)


def _is_triangular(conditions: Sequence[Condition], calls: Arguments) -> bool:
    """Whether each condition is an instrumented equation that ends in a multiple of a new function,
    so that each function's fixed effects can be found in turn."""
    if len(conditions) != len(calls.unknowns) or any(len(own) > 1 for own in calls.arguments):
        return False
    for m, condition in enumerate(conditions):
        *earlier, last = condition.residual.calls
        if not (
            isinstance(condition.given, Instruments)
            and calls.place(last)[0] == m > max((calls.place(t)[0] for t in earlier), default=-1)
            and all(isinstance(factor, Real) for factor in last.factors)
        ):
            return False
    return True


def _outcome(condition: Condition, used: Array, data: Data) -> Array:
    known = [data.product(t.factors, used) for t in condition.residual.terms if not t.unknown]
    return np.broadcast_to(reduce(np.add, known or [0.0]), len(used))


class Arguments:
    """The unknowns in order of appearance, and each one's distinct `arguments`."""

    def __init__(self, conditions: Sequence[Condition]) -> None:
        found: dict[Any, dict[int, Any]] = {}
        for condition in conditions:
            for term in condition.residual.calls:
                found.setdefault(term.unknown, {})[id(term.argument)] = term.argument
        self.unknowns: list[Unknown] = list(found)
        self.arguments = [list(own.values()) for own in found.values()]
        if len({unknown.name for unknown in self.unknowns}) < len(found):
            raise ValueError("Each Unknown needs a name of its own, as in Unknown('h').")

    def place(self, term: Any) -> tuple[int, int]:
        """The numbers of a term's unknown and of its argument."""
        j = self.unknowns.index(term.unknown)
        return j, [each is term.argument for each in self.arguments[j]].index(True)


def _condition(
    condition: Condition,
    outcome: Array,
    weights: Array,
    equation: Equation | None,
    critic: Any,
    calls: Arguments,
    data: Data,
) -> EncodedCondition:
    used = weights > 0
    own = tuple(
        Call(*calls.place(t), data.product(t.factors, used)) for t in condition.residual.calls
    )
    parts: dict[str, Any] = {"adversary": critic, "player": condition.player, "equation": equation}
    if equation is not None:
        if condition.functional is not None:
            raise TypeError("A Condition with a functional takes plain data as `given`.")
        keys = [(column, None) for column in range(len(equation.excluded))]
        return EncodedCondition(
            outcome, own, equation.instruments, weights, equation.excluded, keys, **parts
        )
    table = data.table(condition.given, "given")
    encoder = Encoder.learn([table], [used])
    if condition.functional is not None:
        parts["probes"] = data.probes(linear_terms(condition.functional), encoder, used)
    return EncodedCondition(
        outcome, own, encoder.encode(table, used), weights, ~encoder.kept, encoder.keys, **parts
    )


def _shares(weights: Array, read: Array) -> tuple[Array, ...]:
    if len(read) == 1 and read.all():
        return (weights,)
    return tuple(weights * read / np.sum(read @ weights))
