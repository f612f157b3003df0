"""A band's less smoothed refit with its error, and their averages along one column."""

from __future__ import annotations

from typing import Any

import numpy as np

from iv.inference.bound import Bound
from iv.sieve.evidence import Evidence
from iv.sieve.stages import coefficients, components_of, function_of, ranks_of
from iv.sieve.tuned import Tuned
from oracles import Array
from oracles.classes.blocks import expand
from saddleplay.slices import chunks, spans
from saddleplay.tables.table import Table

_AVERAGED_ROWS = 3000
_DROP = 1.92  # of log evidence: a variance is at the top of its 95% likelihood interval


def averages_along(
    bound: Bound, tuned: Tuned, both: Array, table: Table, key: Any, moved: list[int], x: Array
) -> Array:
    """At each x, the mean over the rows of the functions whose coefficients are `both`'s columns:
    the fit, and then a root of its error's covariance.

    The mean at one x is over all rows. The change from there is over one row if it is the same on
    all, and otherwise over up to 3,000, whose own error joins the root.
    """
    reader, weights = bound.problem.domains[0].reader, bound.problem.domains[0].supports[0]
    everything, changing, additive = [], [], True
    for block, own in zip(tuned.blocks, spans(block.width for block in tuned.blocks), strict=True):
        if both[own].any():
            everything.append((block.features, both[own]))
            if touched := [c for c in block.components if set(c.columns) & set(moved)]:
                changing.append(everything[-1])
                additive &= all(c.linear or set(c.columns) <= set(moved) for c in touched)

    def held_at(value: float) -> Array:
        return reader.encode(table.changed(key, value), weights > 0)

    anchor = float(np.median(table.numbers(key)[weights > 0]))
    anchored = held_at(anchor)
    mean = sum(
        weights[rows] @ features(anchored[rows]) @ own
        for rows in chunks(len(weights))
        for features, own in everything
    )

    rows, shares = np.flatnonzero(weights), weights[weights > 0]
    alike = additive and not any(np.ptp(held_at(end)[:, moved], axis=0).any() for end in x[[0, -1]])
    sampled = not alike and len(rows) > _AVERAGED_ROWS
    if alike or sampled:
        rows = np.random.default_rng(0).choice(
            rows, 1 if alike else _AVERAGED_ROWS, p=shares / shares.sum()
        )
        shares = np.full(len(rows), 1 / len(rows))
    grid, means, each_row = np.append(anchor, x), [], []
    for part in np.array_split(grid, min(len(grid), 1 + len(grid) * len(rows) // 20_000)):
        points = reader.encode(
            table.pick(np.tile(rows, len(part))).changed(key, part.repeat(len(rows)))
        )
        values = [
            (features(points).reshape(len(part), len(rows), -1), own) for features, own in changing
        ]
        means.append(sum(shares @ each @ own for each, own in values))
        each_row.append(sum(each @ own[:, 0] for each, own in values))
    averages, changes = np.vstack(means), np.vstack(each_row)
    averages, changes = mean + averages[1:] - averages[0], changes[1:] - changes[0]
    sampling = (changes - changes.mean(axis=1, keepdims=True)) / len(rows)
    return np.hstack([averages, sampling]) if sampled else averages


def refit(problem: Any, tuned: Tuned, moved: list[int], bound: Bound) -> tuple[Array, Array]:
    """The coefficients on all features, and a root of their error's covariance."""
    blocks, (projection,), (half,) = tuned.blocks, tuned.projections, tuned.halves
    rows, variances = tuned.rows, tuned.variances
    effects = expand(rows[:, 1:], blocks)
    dispersion = 0.0  # a penalty that the user fixed is no prior, so it says nothing of the bias
    if tuned.search is not None:
        dispersion = float(tuned.search.posterior.noise[0])
        evidence = tuned.search.evidence
        generous = Evidence(evidence.blocks, evidence.hessian).generous(
            tuned.search.posterior, tuned.search.slopes, _DROP
        )
        own = [
            c.kind == "bent" or c.linear or v > 0
            for c, v in zip(components_of(blocks), variances, strict=True)
        ]
        touched = [bool(set(moved) & set(c.columns)) for c in components_of(blocks)]
        # No curve that the evidence cannot see is taken to vary more than the outcome does.
        variances = np.where(
            np.logical_and(own, touched), np.maximum(variances, generous.clip(max=1.0)), variances
        )
    ranks = ranks_of(blocks)
    each, priorities = np.repeat(variances, ranks), np.repeat(tuned.priorities, ranks)
    effects, priorities = effects[:, each > 0], priorities[each > 0]
    penalties = priorities * np.sqrt(tuned.temperature / each[each > 0])
    solver = np.linalg.pinv(np.vstack([effects, np.diag(penalties)]), 1e-12)
    estimate, bias = -solver[:, : len(rows)] @ rows[:, 0], solver[:, len(rows) :]
    sizes = coefficients(blocks, variances, estimate)
    (residual,) = problem.residuals([function_of(blocks, sizes)])
    observed = bound.clusters.covariance(
        projection.influence(residual, np.concatenate(sizes), chunks(len(residual)))
    )
    half = half @ projection.whitener.T
    spectrum, axes = np.linalg.eigh(half @ observed @ half.T)
    noise = solver[:, : len(rows)] @ axes * np.sqrt(spectrum.clip(min=0))
    root = np.hstack([noise, bias * priorities * np.sqrt(tuned.temperature * dispersion)])
    return np.concatenate(sizes), np.vstack(coefficients(blocks, variances, root))
