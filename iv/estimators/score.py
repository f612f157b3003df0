"""How far fitted functions are from satisfying their moment conditions on other rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, islice
from typing import Any

import numpy as np
from attrs import frozen

from iv.model.curves import Curve
from iv.model.data import Data
from iv.model.declaration import Condition, Instruments, linear_terms
from iv.model.encoder import Encoder
from iv.model.fixed_effects import FixedEffects
from iv.model.instrumented import encode_instruments, select_columns
from iv.model.problem import Probe
from oracles import Array
from oracles.classes.maps import FeatureMap
from saddleplay.design_matrix import at
from saddleplay.linalg import effective_rows, midranks, whiten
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
            distinct, own, _ = midranks(column[weights > 0], weights[weights > 0])
            values.append(distinct)
            ranks.append(2 * own - 1)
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
    """Σ E[E[residual | given]²], on the span of `RankPowers`. Leaving out each cluster's product
    with itself removes the noise's bias, which would reward the confounded fit."""
    total = 0.0
    for condition in conditions:
        weights = data.shares(condition)
        used, residual = weights > 0, np.zeros(len(weights))
        for factors, unknown, argument in condition.residual.terms:
            values: Any = data.product(factors, used)
            if unknown is not None:
                curve, table = curves[unknown.name], data.table(argument, "an argument")
                levels = curve.encoder.schema.codes(table, used, known=False)
                values = values * curve.whole(curve.encoder.encode(table, used), levels)
            residual += values
        given, excluded, probes, fixed_effects = _given(condition, data, weights, curves)
        added = contributions(fixed_effects.remove(residual), given, weights, excluded, probes)
        clusters, sums, squares = fixed_effects.groups(data.clusters), np.zeros(()), 0.0
        for own in clusters.sums(added):
            sums, squares = sums + own.sum(axis=0), squares + float(np.sum(own**2))
        pairs = 1 - np.sum(clusters.totals(weights[:, None]) ** 2)
        total += (float(np.sum(sums**2)) - squares) / max(pairs, 1e-12)
    return total


def _given(
    condition: Condition, data: Data, weights: Array, curves: Mapping[str, Curve]
) -> tuple[Array, Array, Sequence[Probe], FixedEffects]:
    """The instruments, the mask of the excluded ones, any functional, and the fixed effects. Those
    are found anew, since a fold may hold levels that the fit never saw."""
    given, used = condition.given, weights > 0
    _, unknown, argument = condition.residual.calls[-1]
    assert unknown is not None
    X, encoder = data.table(argument, "X"), curves[unknown.name].encoder
    factors = [
        X.column(position).take(used).groups()[1] for position in encoder.schema.located_factors(X)
    ]
    levels = np.zeros((len(used), len(factors)), int)
    levels[used] = np.transpose(factors).reshape(used.sum(), len(factors))
    fixed_effects = FixedEffects(levels, weights)
    if not isinstance(given, Instruments):
        Z = data.table(given, "given")
        if condition.functional is None:
            matrix = encode_instruments(Z, X, encoder, used)
            return matrix, np.zeros(matrix.shape[1], bool), (), fixed_effects
        own = Encoder.learn([Z], [used])
        return (
            own.encode(Z, used),
            ~own.kept,
            data.probes(linear_terms(condition.functional), own, used),
            fixed_effects,
        )
    endogenous = select_columns(X, given.endogenous, "endogenous")
    origins = np.array(encoder.schema.locate(X))[encoder.schema.origins[encoder.kept]]
    parts = [encoder.encode(X, used)[:, ~endogenous[origins]]]
    if given.data is not None:
        parts.append(encode_instruments(data.table(given.data, "instruments"), X, encoder, used))
    elif endogenous.any():
        raise ValueError(
            f"score needs {given.prefix}instruments=. In a search or a cross-validation, first call"
            " sklearn.set_config(enable_metadata_routing=True), which passes them on."
        )
    both = np.hstack(parts)
    return both, np.arange(both.shape[1]) >= parts[0].shape[1], (), fixed_effects
