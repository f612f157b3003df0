"""The default class of the self-tuning estimators."""

from attrs import evolve, frozen

from oracles.classes.blocks import Block, Sample
from oracles.classes.indexes import index_blocks
from oracles.classes.kernels import Kernel, steepness
from oracles.classes.sieve import Sieve
from oracles.classes.splines import Splines

_SPLINES = Splines(interactions=True)


@frozen
class Automatic(Sieve):
    """`Splines` with interactions, splines along indexes of many columns, and a `Kernel`.

    An estimator finds the indexes. The kernel is on the columns that turn out to interact, if they
    are three or more, since pairs cannot express their joint effect.

    >>> import numpy as np
    >>> blocks = Automatic().blocks(Sample.plain(np.random.default_rng(0).random((99, 2)), None))
    >>> [block.components[0].kind for block in blocks]
    ['constant', 'smooth', 'smooth', 'product']
    """

    @property
    def takes_indexes(self) -> bool:
        return True

    def revises(self, sample: Sample) -> bool:
        last = 1 + _SPLINES.revises(evolve(sample, stage=1))
        return _SPLINES.revises(sample) or (
            sample.interacting.sum() > 2 and sample.stage <= last + 1
        )

    def curves(self, sample: Sample) -> list[Block]:
        blocks = _SPLINES.curves(sample) + index_blocks(sample)
        if sample.interacting.sum() <= 2:
            return blocks
        stretch = sample.standardizer()[1] * steepness(sample) * sample.interacting
        return blocks + Kernel().stretched(sample, stretch)
