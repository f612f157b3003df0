"""How far fitted functions are from satisfying their moment conditions on other rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from iv.model.binding import Arguments
from iv.model.curves import Curve
from iv.model.data import Data
from iv.model.declaration import Condition, Instruments, linear_terms
from iv.model.encoder import Encoder
from iv.model.fixed_effects import FixedEffects
from iv.model.instrumented import encode_instruments, select_columns
from iv.model.nonlinear import Place, evaluate
from iv.model.problem import Probe
from iv.regression.rank_powers import RankPowers
from oracles import Array
from saddleplay.design_matrix import at
from saddleplay.slices import chunks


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


def violation(
    conditions: Sequence[Condition],
    data: Data,
    curves: Mapping[str, Curve],
    parameters: Mapping[str, float],
) -> float:
    """Σ E[E[residual | given]²], on the span of `RankPowers`. Leaving out each cluster's product
    with itself removes the noise's bias, which would reward the confounded fit."""
    total, calls = 0.0, Arguments(conditions)
    for condition in conditions:
        weights = data.shares(condition)
        used, values = weights > 0, dict[Place, Any]()
        for term in condition.residual.calls:
            place = Place(term.unknown.name, calls.place(term)[1])
            if term.unknown.is_parameter:
                values[place] = parameters[place.name]
            else:
                curve, table = curves[place.name], data.table(term.argument, "an argument")
                levels = curve.encoder.schema.codes(table, used, known=False)
                values[place] = curve.whole(curve.encoder.encode(table, used), levels)
        residual = np.where(used, evaluate(calls.tree(condition, data), values)[0], 0.0)
        if not np.isfinite(residual).all():
            return np.inf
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
    _, unknown, argument, _ = condition.residual.calls[-1]
    if unknown.is_parameter or given is None:
        Z = data.optional(given, "given")
        own = Encoder.learn([Z], [used])
        return own.encode(Z, used), ~own.kept, (), FixedEffects.none(weights)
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
