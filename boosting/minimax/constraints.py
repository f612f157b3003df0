"""Bounds on how often a classifier predicts the positive class."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from attrs import field, frozen
from attrs.validators import ge, le

from boosting.minimax.population import Population
from oracles import Array


class Rate(NamedTuple):
    """low ≤ (the share predicted positive `among` some rows) − (that share `versus` others) ≤ high.

    `among` and any `versus` are boolean masks of shape (n,). With `times`, of shape (n,), each
    row's prediction of 0 or 1 is first multiplied by that, so any linear constraint is a `Rate`.
    """

    name: str
    among: Array
    versus: Array | None = None
    low: float = -np.inf
    high: float = np.inf
    times: Array | None = None


@frozen
class DemographicParity:
    """Within each column of the subgroups, no two rates of positive predictions differ by more than
    `bound`."""

    bound: float = field(default=0.02, validator=[ge(0), le(1)])

    def __call__(self, rows: Population) -> Iterator[Rate]:
        return self._gaps(rows, "Positive rate", np.ones(len(rows.y), bool))

    def _gaps(self, rows: Population, measure: str, within: Array) -> Iterator[Rate]:
        parts = [each._replace(mask=each.mask & within) for each in rows.required_subgroups(self)]
        for first, second in combinations(parts, 2):
            if first.column == second.column:
                name = f"{measure}: {first.name} less {second.name}"
                yield Rate(name, first.mask, second.mask, -self.bound, self.bound)


@frozen
class EqualizedOdds(DemographicParity):
    """`DemographicParity` among the true positives, and again among the true negatives."""

    def __call__(self, rows: Population) -> Iterator[Rate]:
        yield from self._gaps(rows, "True positive rate", rows.y > 0)
        yield from self._gaps(rows, "False positive rate", rows.y < 0)


@frozen
class FalsePositiveRate:
    """Neyman and Pearson's: at most the share `bound` of the true negatives are predicted positive,
    in all and in each subgroup. The fit still minimises the error rate, so it may stay below
    that."""

    bound: float = field(default=0.05, validator=[ge(0), le(1)])

    def __call__(self, rows: Population) -> Sequence[Rate]:
        masks = {"all rows": np.True_} | {each.name: each.mask for each in rows.subgroups}
        return [
            Rate(f"False positive rate: {name}", mask & (rows.y < 0), high=self.bound)
            for name, mask in masks.items()
        ]
