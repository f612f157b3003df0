"""The block that every sieve begins with: a constant, and a line in each column."""

from __future__ import annotations

from typing import Any

import numpy as np

from oracles.actions import Array
from oracles.classes.blocks import COST, Block, Sample, Trait
from oracles.classes.maps import Affine

SHRUNK_LINES = 4  # Stein: from three or four slopes on, shrinking them together beats leaving them


def lines(sample: Sample, lined: Array) -> Block:
    """The constant and the `lined` columns. A few lines are free, and many share a prior."""
    mean, unit = sample.standardizer()
    columns = np.flatnonzero(lined & (unit > 0))
    rotation = np.zeros((1 + len(unit), 1 + len(columns)))
    rotation[0, 0], rotation[1 + columns, 1 + np.arange(len(columns))] = 1.0, unit[columns]
    identity = np.eye(1 + len(columns))
    parts: list[Any] = [("constant", (), identity[:, :1], None, Trait.LINEAR)]
    for focused in (True, False):
        places = np.flatnonzero(sample.focus[columns] == focused)
        own, axes = columns[places].tolist(), identity[:, 1 + places]
        cost = None
        if len(own) >= SHRUNK_LINES and (
            focused or (len(own) > sample.rows / 4 and not sample.focus.any())
        ):
            cost = COST + np.log(len(own)) / 2
            parts.append(("lines", tuple(own), axes / len(own) ** 0.5, 0.01, Trait.LINEAR))
        else:
            # Symmetric whitening lets one wide prior suit collinear columns, and favours none.
            standard = (sample.X[:, own] - mean[own]) * unit[own]
            spectrum, vectors = np.linalg.eigh((standard.T * sample.weights) @ standard)
            vectors = vectors[:, spectrum > 1e-13] / spectrum[spectrum > 1e-13] ** 0.25
            rotation[:, 1 + places] = rotation[:, 1 + places] @ vectors @ vectors.T
        parts += [
            ("line", (column,), axes[:, [k]], cost, Trait.LINEAR) for k, column in enumerate(own)
        ]
    return Block.of(Affine(None, mean, rotation), parts)
