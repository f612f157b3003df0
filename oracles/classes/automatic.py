"""The default class of the self-tuning estimators."""

import numpy as np
from attrs import evolve, frozen

from oracles.actions import Array
from oracles.classes.blocks import Block, Sample
from oracles.classes.kernels import kernel_blocks, matern, nystrom_rank, steepness
from oracles.classes.maps import Affine, Scaled
from oracles.classes.sieve import Sieve
from oracles.classes.splines import Splines

_SPLINES = Splines(interactions=True)
_WIDTH = 2.0  # of a kernel, in units of the typical distance of a row from the centre


@frozen
class Automatic(Sieve):
    """`Splines` with interactions, and Matérn kernels on the columns that turn out to interact.

    One kernel joins all those columns, with a length scale for each. If an endogenous column is
    among them, another lets its slope vary with the controls that matter. An estimator adds what
    its tests point to: splines along indexes of many columns, fine splines, cycles, and products of
    three.

    >>> blocks = Automatic().blocks(Sample.plain(np.random.default_rng(0).random((99, 2)), None))
    >>> [block.components[0].kind for block in blocks]
    ['constant', 'smooth', 'smooth', 'product']
    """

    @property
    def is_universal(self) -> bool:
        return True

    def revises(self, sample: Sample) -> bool:
        last = 1 + _SPLINES.revises(evolve(sample, stage=1))
        dense = _joined(sample).any() or _modifiers(sample).any()
        return _SPLINES.revises(sample) or bool(dense and sample.stage <= last + 1)

    def curves(self, sample: Sample) -> list[Block]:
        blocks = [*_SPLINES.curves(sample), *sample.proposals]
        if (joined := _joined(sample)).any():
            blocks.append(_kernel(sample, steepness(sample) * joined))
        if (modifiers := _modifiers(sample)).any():
            blocks.append(_varying_slope(sample, modifiers))
        return blocks


def _joined(sample: Sample) -> Array:
    """The columns that interact. A pair with an endogenous column keeps to its surface, since
    instruments seldom pin down anything finer."""
    fewest = 3 if (sample.interacting & sample.focus).any() else 2
    return sample.interacting & (sample.interacting.sum() >= fewest)


def _modifiers(sample: Sample) -> Array:
    """The columns with which the slope of one interacting endogenous column may vary."""
    others = ~sample.focus & (sample.interacting | (sample.relevance >= 1))
    return np.asarray(
        others & (others.sum() > 1) & ((sample.focus & sample.interacting).sum() == 1)
    )


def _kernel(sample: Sample, shares: Array) -> Block:
    stretch = sample.standardizer()[1] * shares
    return kernel_blocks(matern, sample, stretch, [_WIDTH], nystrom_rank(sample))[0]


def _varying_slope(sample: Sample, modifiers: Array) -> Block:
    # A modifier that the last fit missed has no steepness, so each gets an even share besides.
    squares = modifiers * (steepness(sample) ** 2 + 1 / modifiers.sum())
    block, own = (
        _kernel(sample, np.sqrt(squares / squares.sum())),
        sample.focus & sample.interacting,
    )
    mean, unit = sample.standardizer()
    line = Affine(None, mean, np.append(0.0, unit * own)[:, None])
    columns = (*block.components[0].columns, int(own.argmax()))
    component = block.components[0]._replace(kind="varying slope", columns=columns)
    return evolve(block, features=Scaled(line, block.features), components=[component])
