"""From a declaration and the user's data to a `Problem`. Every estimator's input passes here."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from iv.declaration import Condition, Instruments, Term, Unknown, linear_terms
from iv.equation import Equation, Reader
from iv.problem import Domain, Factor, Probe, Problem, Reading, Restriction
from oracles import Array
from oracles.tables import Table, check_aligned, read_weights


class Data:
    """The tables of one call, aligned, and without the rows of zero weight.

    An object is called by the name of the argument that it came in, or else by its role.
    """

    def __init__(self, named: Mapping[str, Any], sample_weight: Any) -> None:
        self.named = named
        self._names = {id(value): name for name, value in list(named.items())[::-1]}
        for name, value in named.items():
            if isinstance(value, tuple):
                self._names |= {id(part): f"{name}[{k}]" for k, part in enumerate(value)}
        self._read: dict[int, tuple[Any, Table]] = {}
        self._taken: dict[int, Table] = {}
        self._aligned: list[Table] = []
        rows = len(self.whole(named["X"], "X"))
        self.counted, self.weights = np.ones(rows, bool), np.full(rows, 1 / rows)
        if sample_weight is not None:
            weights = read_weights(self.whole(sample_weight, "sample_weight"))
            self.counted = weights > 0
            self.weights = weights[self.counted] / weights.sum()

    def whole(self, data: Any, role: str) -> Table:
        """Some data on all of the user's rows."""
        if id(data) not in self._read:
            table = Table.read(data, self._names.get(id(data), role))
            check_aligned(*self._aligned, table)
            if not self._aligned or (table.index is not None and self._aligned[-1].index is None):
                self._aligned.append(table)
            self._read[id(data)] = data, table  # holding the object keeps its id from being reused
        return self._read[id(data)][1]

    def table(self, data: Any, role: str) -> Table:
        """Some data on the rows in use."""
        if id(data) not in self._taken:
            self._taken[id(data)] = self.whole(data, role).take(self.counted)
        return self._taken[id(data)]

    def shares(self, condition: Condition) -> Array:
        """A condition's row weights, which sum to one."""
        weights = self.weights
        if condition.rows is not None:
            weights = weights * self.mask(condition.rows, "rows")
        if condition.weights is not None:
            weights = weights * read_weights(self.table(condition.weights, "weights"), weights > 0)
        if not weights.any():
            raise ValueError("A Condition has no row of positive weight.")
        return weights if weights is self.weights else weights / weights.sum()

    def product(self, factors: Sequence[Any], used: Array) -> Factor:
        """The product of numbers and columns, which must be finite on the `used` rows."""
        total: Factor = 1.0
        for factor in factors:
            if not isinstance(factor, Real):
                total = total * self.table(factor, "a column of a residual").vector(used)
            elif np.isfinite(float(factor)):
                total = total * float(factor)
            else:
                raise ValueError(f"A residual has the coefficient {factor}.")
        return total

    def mask(self, data: Any, role: str) -> Array:
        """A boolean column that selects some row."""
        table = self.table(data, role)
        values = table.vector()
        if not np.isin(values, (0, 1)).all():
            raise ValueError(f"{table.label} must be a boolean mask with one entry per row.")
        if not values.any():
            raise ValueError(f"{table.label} selects no rows of positive weight.")
        return values > 0

    def probes(self, terms: Sequence[Term], reader: Reader, used: Array) -> tuple[Probe, ...]:
        """A functional's terms, encoded for the function that it is applied to."""
        tables = [self.table(term.argument, "the functional's argument") for term in terms]
        pairs = zip(tables, terms, strict=True)
        return tuple(
            Probe(reader.encode(t, used), self.product(each.factors, used)) for t, each in pairs
        )


def bind(conditions: Sequence[Condition], data: Data, X: Any, defaults: Any) -> Problem:
    """Encode the conditions. `defaults` is the estimator, which fills in the parts left open."""
    weights = [data.shares(each) for each in conditions]
    arguments: dict[Unknown, list[Any]] = {}
    for unknown, argument, _ in _calls(conditions):
        if not any(argument is known for known in arguments.setdefault(unknown, [])):
            arguments[unknown].append(argument)
    unknowns = list(arguments)
    if len({unknown.name for unknown in unknowns}) < len(unknowns):
        raise ValueError("Each Unknown needs a name of its own, as in Unknown('h').")
    specified = defaults.unknowns(unknowns, weights)
    critics = defaults.adversaries([each.adversary for each in conditions])

    def place(unknown: Any, argument: Any) -> tuple[int, int]:
        slots = [known is argument for known in arguments[unknown]]
        return unknowns.index(unknown), slots.index(True)

    read = [np.zeros((len(arguments[unknown]), len(data.weights)), bool) for unknown in unknowns]
    for unknown, argument, m in _calls(conditions):
        j, slot = place(unknown, argument)
        read[j][slot] |= (weights[m] > 0) | (specified[j].ridge is not None)
    supports = [_shares(data.weights, rows) for rows in read]

    equations: dict[int, Equation] = {}
    instrumented: dict[int, Equation] = {}
    for m, condition in enumerate(conditions):
        if isinstance(given := condition.given, Instruments):
            last = condition.residual.subject
            j, slot = place(last.unknown, last.argument)
            equations[m] = Equation.build(
                data.table(last.argument, f"the argument of {unknowns[j].name}"),
                None if given.data is None else data.table(given.data, "instruments"),
                given.endogenous,
                weights[m],
                supports[j][slot],
                given.prefix,
                screened=critics[m].screens_columns,
            )
            if len(arguments[unknowns[j]]) == 1:
                instrumented.setdefault(j, equations[m])

    domains = []
    for j, unknown in enumerate(unknowns):
        if own := instrumented.get(j):
            domains.append(
                Domain(specified[j], own.reader, (own.regressors,), supports[j], own.endogenous)
            )
            continue
        tables = [
            data.table(each, f"the argument of {unknown.name}") for each in arguments[unknown]
        ]
        reader = Reader.learn(tables, read[j])
        points = tuple(reader.encode(*pair) for pair in zip(tables, read[j], strict=True))
        domains.append(Domain(specified[j], reader, points, supports[j], ~reader.kept))

    restrictions = []
    for m, condition in enumerate(conditions):
        used, terms = weights[m] > 0, condition.residual.terms
        known = [data.product(term.factors, used) for term in terms if not term.unknown]
        readings = [
            Reading(*place(term.unknown, term.argument), data.product(term.factors, used))
            for term in terms
            if term.unknown
        ]
        equation, probes = equations.get(m), ()
        if equation is not None:
            if condition.functional is not None:
                raise TypeError("A Condition with a functional takes plain data as `given`.")
            given, excluded = equation.instruments, equation.excluded
            keys = [(column, None) for column in range(len(excluded))]
            if equation is not instrumented.get(readings[-1].function):
                equation = None  # its columns are not the function's, so only its checks served
        else:
            table = data.table(condition.given, "given")
            reader = Reader.learn([table], [used])
            given, excluded, keys = reader.encode(table, used), ~reader.kept, reader.keys
            if condition.functional is not None:
                probes = data.probes(linear_terms(condition.functional), reader, used)
        outcome = sum(known, np.zeros(len(used)))
        restrictions.append(
            Restriction(
                outcome,
                tuple(readings),
                given,
                weights[m],
                excluded,
                keys,
                probes,
                equation,
                critics[m],
                condition.player,
            )
        )
    reading_X = [j for j, each in enumerate(unknowns) if any(a is X for a in arguments[each])]
    target = (reading_X or [len(unknowns) - 1])[-1]
    return Problem(tuple(domains), tuple(restrictions), target, data.weights, data.counted)


def _calls(conditions: Sequence[Condition]) -> Iterator[tuple[Unknown, Any, int]]:
    for m, condition in enumerate(conditions):
        for term in condition.residual.terms:
            if term.unknown is not None:
                yield term.unknown, term.argument, m


def _shares(weights: Array, read: Array) -> tuple[Array, ...]:
    if len(read) == 1 and read.all():
        return (weights,)
    return tuple(weights * read / np.sum(read @ weights))
