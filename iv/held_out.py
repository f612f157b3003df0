"""How far fitted functions are from satisfying their moment conditions on other rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, islice
from typing import Any

import numpy as np
from attrs import frozen

from iv.affine import at
from iv.curves import Curve
from iv.declaration import Condition, Instruments, linear_terms
from iv.first_stage.strength import effective_rows
from iv.inputs.data import Data
from iv.inputs.equation import select_columns
from iv.inputs.reader import Reader
from iv.problem import Probe
from oracles import Array
from oracles.classes.maps import FeatureMap
from saddleplay.linalg import whiten
from saddleplay.slices import chunks

_MOST_TESTS = 60


@frozen(eq=False)
class RankPowers(FeatureMap):
    """A constant, each column's rank, then powers of the ranks and products of pairs.

    They are bounded, and depend on no fit, so they judge every estimator alike.
    """

    values: Sequence[Array]
    ranks: Sequence[Array]
    terms: Sequence[tuple[int, ...]]

    @staticmethod
    def of(X: Array, weights: Array, degree: int = 4, excluded: Array | None = None) -> RankPowers:
        """As many as the rows allow, the plainest first, after the `excluded` ones' powers."""
        values, ranks = [], []
        for column in X.T:
            distinct, inverse = np.unique(column[weights > 0], return_inverse=True)
            mass = np.bincount(inverse, weights[weights > 0])
            values.append(distinct)
            ranks.append(2 * mass.cumsum() - mass - 1)
        columns = [j for j, each in enumerate(values) if len(each) > 1]
        powers = [(j,) * k for k in range(2, degree + 1) for j in columns if k < len(values[j])]
        squares = sum(len(term) == 2 for term in powers)
        curved = [
            *powers[:squares],
            *islice(combinations(columns, 2), _MOST_TESTS),
            *powers[squares:],
        ]
        room = int(min(_MOST_TESTS, effective_rows(weights) / 10))
        first = [term for term in powers if excluded is not None and excluded[term[0]]][: room // 2]
        curved = [*first, *(term for term in curved if term not in first)]
        return RankPowers(values, ranks, [(), *((j,) for j in columns), *curved[:room]])

    def __call__(self, X: Array) -> Array:
        ranks = np.array(list(map(np.interp, X.T, self.values, self.ranks)))
        return np.transpose([ranks[list(term)].prod(axis=0) for term in self.terms])

    def orthonormal(self, X: Array, weights: Array) -> FeatureMap:
        """A basis of the same span."""
        scaled = (self(X[rows]) * np.sqrt(weights[rows, None]) for rows in chunks(len(X)))
        return self.times(whiten(np.asarray(sum(each.T @ each for each in scaled))))


def contributions(
    residual: Array, given: Array, weights: Array, excluded: Array, probes: Sequence[Probe]
) -> Iterator[tuple[slice, Array]]:
    """What each row adds to the moments against orthonormal `RankPowers`, a chunk at a time."""
    basis = RankPowers.of(given, weights, excluded=excluded).orthonormal(given, weights)
    for rows in chunks(len(weights)):
        terms = (
            basis(X[rows]) * (at(c, rows) * weights[rows])[:, None]
            for X, c in (Probe(given, residual), *probes)
        )
        yield rows, np.asarray(sum(terms))


def violation(conditions: Sequence[Condition], data: Data, curves: Mapping[str, Curve]) -> float:
    """Σ E[E[residual | given]²], on the span of `RankPowers`. Leaving out each row's product with
    itself removes the noise's bias, which would reward the confounded fit."""
    total = 0.0
    for condition in conditions:
        weights = data.shares(condition)
        used, residual = weights > 0, np.zeros(len(weights))
        for factors, unknown, argument in condition.residual.terms:
            values: Any = data.product(factors, used)
            if unknown is not None:
                curve, table = curves[unknown.name], data.table(argument, "an argument")
                values = values * curve.predict(curve.reader.encode(table, used))
            residual += values
        given, excluded, probes = _given(condition, data, used)
        sums, squares = np.zeros(()), 0.0
        for _, added in contributions(residual, given, weights, excluded, probes):
            sums, squares = sums + added.sum(axis=0), squares + float(np.sum(added**2))
        total += (float(np.sum(sums**2)) - squares) / max(1 - float(weights @ weights), 1e-12)
    return total


def _given(condition: Condition, data: Data, used: Array) -> tuple[Array, Array, Sequence[Probe]]:
    given = condition.given
    if not isinstance(given, Instruments):
        table = data.table(given, "given")
        reader, functional = Reader.learn([table], [used]), condition.functional
        probes = data.probes(linear_terms(functional), reader, used) if functional else ()
        return reader.encode(table, used), ~reader.kept, probes
    X = data.table(condition.residual.calls[-1].argument, "X")
    reader = Reader.learn([X], [used])
    endogenous = select_columns(X, given.endogenous, "endogenous")
    parts = [reader.encode(X, used)[:, ~endogenous[reader.schema.origins]]]
    if given.data is not None:
        Z = data.table(given.data, "instruments")
        parts.append(Reader.learn([Z], [used]).encode(Z, used))
    elif endogenous.any():
        raise ValueError(
            f"score needs {given.prefix}instruments=. In a search or a cross-validation, first call"
            " sklearn.set_config(enable_metadata_routing=True), which passes them on."
        )
    both = np.hstack(parts)
    return both, np.arange(both.shape[1]) >= parts[0].shape[1], ()
