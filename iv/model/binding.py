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
from iv.model.linearization import Tangent, start
from iv.model.nonlinear import Place, linear_in_comparisons, tree_of
from iv.model.nonlinear_limits import require_supported
from iv.model.normalization import require_normalization
from iv.model.problem import Call, Domain, EncodedCondition, Problem
from iv.model.roles import endogenous_columns, implied_equation
from iv.model.smoothing import Opening
from oracles import Array, Features, FunctionClass
from saddleplay.linalg import orthonormalizer, standardized


def bind(conditions: Sequence[Condition], data: Data, defaults: Any) -> Problem:
    """Encode the conditions. `defaults` is the estimator, which fills in the parts left open."""
    require_normalization(conditions)
    problem, restated = _encoded(conditions, data, defaults), list(conditions)
    for system in problem.systems:
        plain = conditions[m := problem.conditions.index(system.conditions[0])]
        if isinstance(plain.given, Instruments | None):
            continue
        if (endogenous := endogenous_columns(problem, system)) is not None:
            X = data.table(plain.residual.calls[-1].argument, "X")
            restated[m] = evolve(
                plain, given=Instruments(plain.given, X.sources(endogenous.tolist()))
            )
    return problem if restated == list(conditions) else _encoded(restated, data, defaults)


def _encoded(conditions: Sequence[Condition], data: Data, defaults: Any) -> Problem:
    weights = [data.shares(each) for each in conditions]
    is_linear = all(each.residual.is_linear for each in conditions)
    outcomes = [
        _outcome(each, own > 0, data) if is_linear else np.zeros(len(own))
        for each, own in zip(conditions, weights, strict=True)
    ]
    calls = Arguments(conditions)
    filled = iter(defaults.unknowns([u for u in calls.unknowns if not u.is_parameter], weights))
    unknowns = [each if each.is_parameter else next(filled) for each in calls.unknowns]
    critics = defaults.adversaries(_declared_critics(conditions, calls, data, defaults))

    unknowns = [
        evolve(unknown, learner=_shaped(unknown.learner, arguments[0]))
        for unknown, arguments in zip(unknowns, calls.arguments, strict=True)
    ]
    critics = [_shaped(own, each.given) for own, each in zip(critics, conditions, strict=True)]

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
            if unknowns[j].is_parameter:
                raise TypeError(
                    "Instruments are for the argument of an unknown function. With only parameters,"
                    " pass the instruments and any controls as one plain table."
                )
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
            reader = data.optional if unknown.is_parameter else data.table
            tables = [reader(each, f"the argument of {unknown.name}") for each in arguments]
            encoder = Encoder.learn(tables, read[j])
            points = tuple(map(encoder.encode, tables, read[j]))
            domains.append(Domain(unknown, encoder, points, supports[j], ~encoder.kept))

    parts = zip(conditions, outcomes, weights, equations, critics, strict=True)
    encoded = [_condition(*each, calls, data, is_linear) for each in parts]
    pairs = zip(unknowns, calls.arguments, strict=True)
    data.arguments = {u.name: own for u, own in pairs if not u.is_parameter}
    problem = Problem(tuple(domains), tuple(encoded), data.weights, data.counted, data.clusters)
    if not is_linear:
        require_supported(problem)
        problem = Tangent.of(problem, start(problem), list(map(Opening, weights))).within(problem)
    return _with_one_equation_each(problem, defining)


def _shaped(kind: FunctionClass, data: Any) -> FunctionClass:
    """The class for this data, if each of its rows is an image."""
    shape = tuple(getattr(data.data if isinstance(data, Instruments) else data, "shape", ()))
    return kind.shaped(shape[1:]) if len(shape) > 2 else kind


def _declared_critics(
    conditions: Sequence[Condition], calls: Arguments, data: Data, defaults: Any
) -> list[Any]:
    """Unless told otherwise, a model of parameters alone takes its instruments as they are, as the
    generalised method of moments does, if those are as many as the parameters."""
    parametric = defaults.adversary is None and all(each.is_parameter for each in calls.unknowns)
    if parametric and not any(isinstance(each.given, Instruments) for each in conditions):
        count = 0
        for each in conditions:
            table, weights = data.optional(each.given, "given"), data.shares(each)
            matrix = Encoder.learn([table], [weights > 0]).encode(table, weights > 0)
            count += 1 + orthonormalizer(standardized(matrix, weights), weights).shape[1]
        parametric = count >= len(calls.unknowns)
    return [
        Features()
        if each.adversary is None and (parametric or each.given is None)
        else each.adversary
        for each in conditions
    ]


def _with_one_equation_each(problem: Problem, defining: dict[int, Equation]) -> Problem:
    """`Instruments` speak for one function in one condition. Any other system implies its roles."""
    equations = {}
    for system in problem.systems:
        first, *others = system.conditions
        own = first.calls[-1].function
        stated = not others and system.functions == {own} and own in defining
        stated = stated and not problem.has_parameters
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
            and not any(each.is_parameter for each in calls.unknowns)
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
            raise ValueError(
                "Each Unknown needs a name of its own, as in Unknown('h'), and so does each"
                " Parameter. To use one twice, make it once."
            )

    def place(self, term: Any) -> tuple[int, int]:
        """The numbers of a term's unknown and of its argument."""
        j = self.unknowns.index(term.unknown)
        return j, [each is term.argument for each in self.arguments[j]].index(True)

    def tree(self, condition: Condition, data: Data) -> Any:
        """A condition's residual on its data, for `evaluate`."""
        used = data.shares(condition) > 0
        tree = tree_of(
            condition.residual,
            lambda factors: data.product(factors, used),
            lambda term: Place(term.unknown.name, self.place(term)[1]),
        )
        return linear_in_comparisons(tree)


def _condition(
    condition: Condition,
    outcome: Array,
    weights: Array,
    equation: Equation | None,
    critic: Any,
    calls: Arguments,
    data: Data,
    is_linear: bool,
) -> EncodedCondition:
    used, terms = weights > 0, condition.residual.calls
    parts: dict[str, Any] = {"adversary": critic, "player": condition.player, "equation": equation}
    if is_linear:
        own = tuple(Call(*calls.place(t), data.product(t.factors, used)) for t in terms)
    else:
        places = list(dict.fromkeys(map(calls.place, terms[::-1])))[::-1]
        own, parts["nonlinear"] = (
            tuple(Call(*at, 1.0) for at in places),
            calls.tree(condition, data),
        )
    if equation is not None:
        if condition.functional is not None:
            raise TypeError("A Condition with a functional takes plain data as `given`.")
        keys = [(column, None) for column in range(len(equation.excluded))]
        return EncodedCondition(
            outcome, own, equation.instruments, weights, equation.excluded, keys, **parts
        )
    table = data.optional(condition.given, "given")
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
