"""What one fit over a sieve's blocks tells the sieve for its next offer."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from oracles import Array
from oracles.classes.blocks import Block, Sample, by_block, components_of
from oracles.classes.maps import Expansion


def coefficients(blocks: Sequence[Block], variances: Array, mean: Array) -> list[Array]:
    """Each block's coefficients on its features, from those on the directions that are in."""
    found, first = [], 0
    for block, own in zip(blocks, by_block(variances, blocks), strict=True):
        directions = block.directions(own > 0)
        found.append(directions @ mean[first : (first := first + directions.shape[1])])
    return found


def function_of(blocks: Sequence[Block], sizes: Sequence[Array]) -> Expansion:
    """The function with these coefficients on each block."""
    pairs = zip(blocks, sizes, strict=True)
    return Expansion([block.features.times(own[:, None]) for block, own in pairs if own.any()])


def next_stage(
    sample: Sample, blocks: Sequence[Block], strengths: Array, sizes: Sequence[Array]
) -> Sample:
    """`sizes` holds each block's coefficients, with a column per target.

    A relevance of one marks a column that noise alone would hardly have made so strong.
    """
    relevance, interacting = np.zeros(sample.X.shape[1]), np.zeros(sample.X.shape[1], bool)
    bar = np.log(sample.rows) + 2 * np.log(sample.X.shape[1])
    for component, strength in zip(components_of(blocks), strengths, strict=True):
        columns = list(component.columns)
        if strength and component.linear and component.rank > 1:
            own = np.array([each is component for each in blocks[0].components])
            slopes = np.sum((blocks[0].directions(own).T @ sizes[0]) ** 2, axis=1)
            relevance[columns] += strength / bar * slopes / (slopes.sum() or 1.0)
        elif strength:
            relevance[columns] += max(strength / bar, bool(component.cost))
            interacting[columns] |= len(columns) > 1
    curves = [
        function_of(blocks[1:], [own[:, target] for own in sizes[1:]])
        for target in range(sizes[0].shape[1])
    ]
    return evolve(
        sample, stage=sample.stage + 1, relevance=relevance, interacting=interacting, curves=curves
    )
