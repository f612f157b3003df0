"""Periodic functions of one column, whose period a periodogram finds."""

from __future__ import annotations

import numpy as np
from attrs import frozen

from oracles.actions import Array
from oracles.classes.blocks import COST, Block, Component
from oracles.classes.maps import FeatureMap

_CELLS, _PADDING = 1024, 4
_FEWEST_CYCLES, MOST_CYCLES = 4, 256  # a spline holds fewer, and more would blur in the cells
_HARMONICS = np.arange(1, 9)


@frozen(eq=False)
class Harmonics(FeatureMap):
    """The sines and cosines of a column's `frequency` and its multiples, each over its multiple."""

    column: int
    origin: float
    frequency: float

    def __call__(self, X: Array) -> Array:
        angles = np.outer(
            2 * np.pi * self.frequency * (X[:, self.column] - self.origin), _HARMONICS
        )
        return np.hstack([np.sin(angles), np.cos(angles)]) / np.tile(_HARMONICS, 2)


def cycle_blocks(X: Array, column: int, scores: Array, bar: float) -> list[Block]:
    """A block at the strongest frequency of the weighted residuals `scores` (n, targets), if its χ²
    on two degrees of freedom passes the `bar`."""
    low, high = X[:, column].min(), X[:, column].max()
    places = (X[:, column] - low) / (high - low)
    cells = (places * (_CELLS - 1)).round().astype(int)
    sums = np.array([np.bincount(cells, each, _CELLS) for each in scores.T])
    waves = np.fft.rfft(sums, _CELLS * _PADDING)[:, : MOST_CYCLES * _PADDING]
    powers = 2 * np.abs(waves) ** 2 / np.sum(scores**2, axis=0).clip(min=1e-300)[:, None]
    target, peak = np.unravel_index(powers.argmax(), powers.shape)
    if powers[target, peak] < bar or peak < _FEWEST_CYCLES * _PADDING:
        return []
    # The higher harmonics need the frequency more exactly than the transform's grid has it.
    near = (peak + np.linspace(-1, 1, 41)) / _PADDING
    turns = np.multiply.outer(np.outer(near, _HARMONICS[:3]), np.arange(_CELLS) / _CELLS)
    cycles = near[np.sum(np.abs(np.exp(2j * np.pi * turns) @ sums[target]) ** 2, axis=1).argmax()]
    best = Harmonics(column, low, cycles * (_CELLS - 1) / _CELLS / (high - low))
    width = 2 * len(_HARMONICS)
    return [Block(best, width, [Component("cycle", (column,), width, COST + np.log(MOST_CYCLES))])]
