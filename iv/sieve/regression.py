"""Regressions of several targets on one sieve, whose terms the evidence chooses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import evolve

from iv.sieve.evidence import Evidence, Noise
from iv.sieve.stages import coefficients, next_stage
from oracles import Array, Automatic, Features, Function, Sieve
from oracles.classes.blocks import Block, Sample, expand
from oracles.classes.indexes import directions
from oracles.classes.maps import Joined
from saddleplay.slices import chunks, some_rows
from saddleplay.threads import in_parallel

_INDEXED_TARGETS = 2
_FITTED_ROWS, _MOST_TARGETS = 30_000, 24


def regress(sieve: Sieve, sample: Sample, targets: Array) -> tuple[list[Block], Array, Sample]:
    """The sieve's last blocks, their components' variances, and the sample with the fit's findings.
    The `targets` are standardised."""
    if sieve.takes_indexes:
        leading = targets[:, :_INDEXED_TARGETS]
        sample = evolve(sample, indexes=directions(sample.X, leading, sample.weights, sample.focus))
    while True:
        blocks = sieve.blocks(sample)
        evidence, slopes, noise = _regression(blocks, sample, targets)
        posterior = evidence.maximize(slopes, noise=noise)
        sizes = coefficients(blocks, posterior.variances, posterior.mean)
        sample = next_stage(sample, blocks, evidence.strengths(posterior), sizes)
        if not sieve.revises(sample):
            return blocks, posterior.variances, sample


def fitted_curves(X: Array, targets: Array, weights: Array) -> list[Function]:
    """The nonlinear part of each standardised target's regression on X, if it has one."""
    rows = some_rows(weights, _FITTED_ROWS)
    sample = Sample.plain(X[rows], weights[rows])
    curves: Any = regress(Automatic(), sample, targets[rows, :_MOST_TARGETS])[2].curves
    return [each for each in curves if each.terms]


def beyond_lines(X: Array, targets: Array, weights: Array) -> Array:
    """What a constant and X's columns leave of the targets, by weighted least squares."""
    basis = Features().on(X, weights).basis
    return targets - basis @ ((basis.T * weights) @ targets)


def standardized(columns: Array, weights: Array) -> Array:
    """The columns that vary, with mean zero and variance one."""
    columns = columns - columns[0]
    columns -= weights @ columns
    spread = np.sqrt(weights @ columns**2)
    return columns[:, spread > 0] / spread[spread > 0]


def _regression(
    blocks: Sequence[Block], sample: Sample, targets: Array
) -> tuple[Evidence, Array, Noise]:
    features, width = Joined([b.features for b in blocks]), sum(b.width for b in blocks)

    def products(rows: slice) -> Array:
        columns = np.hstack([features(sample.X[rows]), targets[rows]])
        columns *= np.sqrt(sample.rows * sample.weights[rows])[:, None]
        return columns.T @ columns

    gram = np.asarray(sum(in_parallel(products, chunks(len(targets)))))
    slopes = expand(gram[width:, :width], blocks).T
    return (
        Evidence(blocks, gram[:width, :width]),
        slopes,
        Noise(gram.diagonal()[width:], sample.rows),
    )
