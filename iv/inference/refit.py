"""A band's less smoothed refit with its error, and their averages along one column."""

from __future__ import annotations

from typing import Any

import numpy as np
from attrs import evolve

from iv.inference.setup import Setup
from iv.model.leverage import left_out
from iv.selection.noise import MomentNoise
from iv.selection.selected import Selection
from iv.selection.undersmoothing import Undersmoothed
from oracles import Array
from oracles.classes.blocks import components_of
from saddleplay.slices import chunks, spans
from saddleplay.tables.table import Table

_AVERAGED_ROWS = 3000


def averages_along(
    setup: Setup,
    selection: Selection,
    both: Array,
    table: Table,
    key: Any,
    moved: list[int],
    x: Array,
) -> Array:
    """At each x, the mean over the rows of the functions whose coefficients are `both`'s columns:
    the fit, and then a root of its error's covariance.

    The mean at one x is over all rows. The change from there is over one row if it is the same on
    all, and otherwise over up to 3,000, whose own error joins the root.
    """
    encoder, weights = setup.problem.domains[0].encoder, setup.problem.domains[0].supports[0]
    everything, changing, additive = [], [], True
    for block, own in zip(
        selection.blocks, spans(block.width for block in selection.blocks), strict=True
    ):
        if both[own].any():
            everything.append((block.features, both[own]))
            if touched := [c for c in block.components if set(c.columns) & set(moved)]:
                changing.append(everything[-1])
                additive &= all(c.linear or set(c.columns) <= set(moved) for c in touched)

    def held_at(value: float) -> Array:
        return encoder.encode(table.changed(key, value), weights > 0)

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
        points = encoder.encode(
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


def refit(selection: Selection, moved: list[int]) -> tuple[Array, Array]:
    """The coefficients on all features, and a root of their error's covariance."""
    blocks, (projection,), (half,) = selection.blocks, selection.projections, selection.halves
    touched = [bool(set(moved) & set(c.columns)) for c in components_of(blocks)]
    fit = Undersmoothed.of(selection, np.array(touched))
    sizes = fit.by_block(fit.estimate)
    noise = MomentNoise.of(projection, np.concatenate([[1.0], *sizes, [0.0]]))
    spectrum, axes = np.linalg.eigh(_jackknife(noise, half, fit.effects @ fit.solver))
    root = np.hstack([fit.solver @ axes * np.sqrt(spectrum.clip(min=0)), fit.bias])
    return np.concatenate(sizes), np.vstack(fit.by_block(root))


def _jackknife(noise: MomentNoise, half: Array, smoother: Array) -> Array:
    """The covariance of the weighted moments, from residuals that leave out their cluster. The fit
    follows the `smoother` times those moments, and a row's leverage is on those directions."""
    basis = noise.projection.basis
    shares, axes = np.linalg.eigh(smoother)
    followed = np.flatnonzero(shares > 1e-3)[::-1]
    directions = np.linalg.qr(half.T @ axes[:, followed])[0] * np.sqrt(shares[followed].clip(max=1))
    both, each = np.column_stack([noise.own, noise.shared]), []
    for way in basis.clusters.ways:
        own, shared = left_out(
            both,
            lambda rows: basis.orthonormal(rows) @ directions,
            basis.condition.fixed_effects,
            way,
        ).T
        each.append(evolve(noise, shared=shared).sandwich(own, half, way))
    return basis.clusters.combined(each)
