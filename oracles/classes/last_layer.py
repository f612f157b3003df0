"""A trained network's last layer as a sieve."""

from __future__ import annotations

from math import prod

import numpy as np
from attrs import frozen

from oracles.actions import Array
from oracles.classes.blocks import COST, Block, Sample, Trait
from oracles.classes.maps import FeatureMap
from oracles.classes.sieve import Sieve

_FAINT = 1e-9  # of the features' variance


@frozen(eq=False)
class LastLayer(Sieve):
    """A line, plus any combination of some frozen `features`. One prior variance is for the trained
    combination `sizes`, and another for any change in it. An image of this `shape` gets no
    lines."""

    features: FeatureMap
    sizes: Array
    shape: tuple[int, ...] | None = None

    @property
    def reads_tensors(self) -> bool:
        return self.shape is not None

    def lined(self, sample: Sample) -> Array:
        width = sample.X.shape[1]
        return np.arange(width) < width - (prod(self.shape) if self.shape else 0)

    def curves(self, sample: Sample) -> list[Block]:
        values = self.features(sample.X)
        values -= sample.weights @ values
        spectrum, axes = np.linalg.eigh((values.T * sample.weights) @ values)
        kept = spectrum > _FAINT * spectrum.sum()
        if not kept.any():
            return []
        axes, total, columns = axes[:, kept], spectrum.sum(), tuple(range(sample.X.shape[1]))
        trained = self.sizes @ axes
        size = np.sqrt(spectrum[kept] @ trained**2 / total)
        parts = [("last layer", columns, np.eye(len(trained)), COST, Trait.DENSE | Trait.CATCH_ALL)]
        parts += [("network", columns, trained[:, None] / (size or 1.0), COST, Trait.DENSE)] * bool(
            size
        )
        return [Block.of(self.features.times(axes / total**0.5), parts)]
