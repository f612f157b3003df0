"""The contract of a sieve, and the oracle that one makes by itself."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

import numpy as np
from attrs import evolve, field, frozen
from attrs.validators import gt, lt, optional

from oracles.actions import Action, Array, Fitted
from oracles.base import FunctionClass, Oracle, Wrapper
from oracles.errors import UnboundedError
from oracles.objectives import Linear, Objective, Quadratic
from oracles.product import Product
from oracles.sets import Space
from oracles.sieves.blocks import Block, Sample
from oracles.sieves.maps import Affine, FeatureMap, Joined
from oracles.span import Span

MAX_FEATURES = 6000
COST = 2.0
"""The log evidence that a component must gain, which noise alone does about once in forty."""
POSITIVE: Any = optional([gt(0), lt(np.inf)])
_MANY = 4  # Stein: from three or four coefficients on, shrinking them together beats leaving them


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
        blocks = [_lines(sample, self.lined(sample)), *self.curves(sample)]
        require_few(sum(block.width for block in blocks), type(self).__name__)
        return blocks

    def on(self, X: Array, weights: Array | None = None, bound: float | None = None) -> Oracle:
        """Without an estimator to choose for it, a sieve keeps every component.

        A class with limits keeps those, and is exact. Any other is a `Smoother`.
        """
        sample = Sample.plain(X, weights)
        blocks = self.blocks(sample)
        limits = [block.limit and block.limit(None) for block in blocks]
        if any(limits):
            return _limited(blocks, limits, np.asarray(X, float), bound)
        features = Joined([_smooth_part(block) for block in blocks])
        basis = features(np.asarray(X, float))
        span = Span(basis, Space(basis.shape[1]), features)
        return Smoother(span, self.fixed_penalty or 10 / sample.rows, bound)

    def __add__(self, other: Sieve) -> Sieve:
        return Union((self, other)) if isinstance(other, Sieve) else NotImplemented


def require_few(count: int, subject: str) -> None:
    """Refuse a class whose Gram matrix would take minutes to factor."""
    if count > MAX_FEATURES:
        raise ValueError(
            f"{subject} would have {count:,} dense features, and the limit is"
            f" {MAX_FEATURES:,}. Use fewer columns or categories, or a lower rank."
        )


def _lines(sample: Sample, lined: Array) -> Block:
    mean, unit = sample.standardizer()
    columns = np.flatnonzero(lined & (unit > 0))
    rotation = np.zeros((1 + len(unit), 1 + len(columns)))
    rotation[0, 0], rotation[1 + columns, 1 + np.arange(len(columns))] = 1.0, unit[columns]
    identity = np.eye(1 + len(columns))
    parts: list[Any] = [("constant", (), identity[:, :1], None)]
    for focused in (True, False):
        places = np.flatnonzero(sample.focus[columns] == focused)
        own, axes = columns[places].tolist(), identity[:, 1 + places]
        cost = None
        if len(own) >= _MANY and (
            focused or (len(own) > sample.rows / 4 and not sample.focus.any())
        ):
            cost = COST + np.log(len(own)) / 2
            parts.append(("lines", tuple(own), axes / len(own) ** 0.5, 0.01))
        else:
            # Symmetric whitening lets one wide prior suit collinear columns, and favours none.
            standard = (sample.X[:, own] - mean[own]) * unit[own]
            spectrum, vectors = np.linalg.eigh((standard.T * sample.weights) @ standard)
            vectors = vectors[:, spectrum > 1e-13] / spectrum[spectrum > 1e-13] ** 0.25
            rotation[:, 1 + places] = rotation[:, 1 + places] @ vectors @ vectors.T
        parts += [("line", (column,), axes[:, [k]], cost) for k, column in enumerate(own)]
    return Block.of(Affine(None, mean, rotation), parts)


def _smooth_part(block: Block) -> FeatureMap:
    """Features whose coefficients have unit prior variance, without the single steps and kinks."""
    kept = np.array([each.kind not in ("step", "kink") for each in block.components])
    axes, singular, _ = np.linalg.svd(block.directions(kept), False)
    return block.features.times(axes * singular)


def _limited(blocks: list[Block], limits: list[Any], X: Array, bound: float | None) -> Span:
    features = Joined([block.features for block in blocks])
    sets = [limit or Space(block.width) for block, limit in zip(blocks, limits, strict=True)]
    return Span.within(features(X), Product(*sets), features, bound)


@frozen(eq=False)
class Smoother(Wrapper):
    """Penalised regression on a `Span`, scaled down to any `bound`. For a linear objective it is
    the smoothed direction of descent, scaled to the bound."""

    penalty: float
    bound: float | None

    def minimize(
        self,
        objective: Objective,
        previous: Action | None = None,
        rng: np.random.Generator | None = None,
    ) -> Fitted:
        objective, span = self.separable(objective), self.inner
        if isinstance(objective, Linear):
            if self.bound is None:
                raise UnboundedError("A Linear objective over a sieve needs a bound.")
            coefficients = -objective.linear @ span.basis
        else:
            mass = float(np.mean(objective.curvature)) * self.size
            shrinkage = Quadratic(self.penalty * mass, np.zeros(span.basis.shape[1]))
            coefficients = span.coefficients.minimize(objective.pull_back(span.basis) + shrinkage)
        reach = np.abs(span.basis @ coefficients).max() / (self.bound or np.inf)
        stretched = reach > (0 if isinstance(objective, Linear) else 1)
        return span.action(coefficients / reach if stretched else coefficients)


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

    def lined(self, sample: Sample) -> Array:
        return np.all([part.lined(sample) for part in self.parts], axis=0)

    def curves(self, sample: Sample) -> list[Block]:
        return [block for part in self.parts for block in part.curves(sample)]

    def revises(self, sample: Sample) -> bool:
        return any(part.revises(sample) for part in self.parts)


def leading(sample: Sample, count: int) -> Sample:
    """The first rows of a fixed shuffle, enough to estimate a feature's shape."""
    if len(sample.X) <= count:
        return sample
    rows = np.random.default_rng(0).permutation(len(sample.X))[:count]
    return evolve(
        sample, X=sample.X[rows], weights=sample.weights[rows] / sample.weights[rows].sum()
    )
