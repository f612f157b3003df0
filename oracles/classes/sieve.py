"""The contract of a sieve."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

import numpy as np
from attrs import field, frozen
from attrs.validators import gt, lt, optional

from oracles.actions import Array
from oracles.base import FunctionClass, Oracle
from oracles.classes.blocks import Block, Sample
from oracles.classes.lines import lines
from oracles.classes.smoother import oracle_of

MAX_FEATURES = 6000
POSITIVE: Any = optional([gt(0), lt(np.inf)])


class Sieve(FunctionClass):
    """A function class made of `Block`s. The estimators of `iv` choose among their components.

    A subclass writes `curves`. Two sieves add, to the class of sums of their functions.
    """

    __slots__ = ()

    @property
    def fixed_penalty(self) -> float | None:
        """The weight on the squared coefficients, or None to fit the prior to the data."""
        return getattr(self, "penalty", None)

    @property
    def is_continuous(self) -> bool:
        return True

    @abstractmethod
    def curves(self, sample: Sample) -> list[Block]:
        """The blocks beyond a constant and the lines."""

    def lined(self, sample: Sample) -> Array:
        """The mask of the columns that get a linear term."""
        return np.ones(sample.X.shape[1], bool)

    def revises(self, sample: Sample) -> bool:
        """Whether to offer new blocks at `sample.stage`, now that an earlier fit is known."""
        return False

    def blocks(self, sample: Sample) -> list[Block]:
        """The constant and the lines, and then the curves."""
        blocks = [lines(sample, self.lined(sample)), *self.curves(sample)]
        require_few(sum(block.width for block in blocks), type(self).__name__)
        return blocks

    def on(self, X: Array, weights: Array | None = None, bound: float | None = None) -> Oracle:
        """Without an estimator to choose for it, a sieve keeps every component.

        A class with limits keeps those, and is exact. Any other is a `Smoother`.
        """
        sample = Sample.plain(X, weights)
        penalty = self.fixed_penalty or 10 / sample.rows
        return oracle_of(self.blocks(sample), np.asarray(X, float), penalty, bound)

    def __add__(self, other: Sieve) -> Sieve:
        return Union((self, other)) if isinstance(other, Sieve) else NotImplemented


def require_few(count: int, subject: str) -> None:
    """Refuse a class whose Gram matrix would take minutes to factor."""
    if count > MAX_FEATURES:
        raise ValueError(
            f"{subject} would have {count:,} dense features, and the limit is"
            f" {MAX_FEATURES:,}. Use fewer columns or categories, or a lower rank."
        )


@frozen
class Union(Sieve):
    """The sums of one function from each of several sieves."""

    parts: tuple[Sieve, ...] = field()

    @parts.validator
    def _share_a_penalty(self, _: object, parts: tuple[Sieve, ...]) -> None:
        if len({part.fixed_penalty for part in parts}) > 1:
            raise ValueError("Sieves that are added must have the same penalty, or none.")

    @property
    def fixed_penalty(self) -> float | None:
        return self.parts[0].fixed_penalty

    @property
    def has_units(self) -> bool:
        return any(part.has_units for part in self.parts)

    @property
    def is_continuous(self) -> bool:
        return all(part.is_continuous for part in self.parts)

    @property
    def is_universal(self) -> bool:
        return any(part.is_universal for part in self.parts)

    def lined(self, sample: Sample) -> Array:
        return np.all([part.lined(sample) for part in self.parts], axis=0)

    def curves(self, sample: Sample) -> list[Block]:
        return [block for part in self.parts for block in part.curves(sample)]

    def revises(self, sample: Sample) -> bool:
        return any(part.revises(sample) for part in self.parts)
