"""Fixed functions of the instruments, on which any fit's moments can be measured."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations, islice

import numpy as np
from attrs import frozen

from oracles import Array
from oracles.classes.maps import FeatureMap
from saddleplay.linalg import effective_rows, midranks, whiten
from saddleplay.slices import chunks

_MOST_TESTS = 60


@frozen(eq=False)
class RankPowers(FeatureMap):
    """A constant, each column's rank, then powers of the ranks and products of pairs.

    They are bounded, and depend on no fit, so they judge every estimator alike.
    """

    values: Sequence[Array]
    ranks: Sequence[Array]
    terms: Sequence[tuple[int, ...]]

    @staticmethod
    def of(X: Array, weights: Array, degree: int = 4, excluded: Array | None = None) -> RankPowers:
        """As many as the rows allow, the plainest first, after the `excluded` ones' powers."""
        values, ranks = [], []
        for column in X.T:
            distinct, own, _ = midranks(column[weights > 0], weights[weights > 0])
            values.append(distinct)
            ranks.append(2 * own - 1)
        columns = [j for j, each in enumerate(values) if len(each) > 1]
        powers = [(j,) * k for k in range(2, degree + 1) for j in columns if k < len(values[j])]
        squares = sum(len(term) == 2 for term in powers)
        curved = [
            *powers[:squares],
            *islice(combinations(columns, 2), _MOST_TESTS),
            *powers[squares:],
        ]
        room = int(min(_MOST_TESTS, effective_rows(weights) / 10))
        first = [term for term in powers if excluded is not None and excluded[term[0]]][: room // 2]
        curved = [*first, *(term for term in curved if term not in first)]
        return RankPowers(values, ranks, [(), *((j,) for j in columns), *curved[:room]])

    def __call__(self, X: Array) -> Array:
        ranks = np.array(list(map(np.interp, X.T, self.values, self.ranks)))
        return np.transpose([ranks[list(term)].prod(axis=0) for term in self.terms])

    def orthonormal(self, X: Array, weights: Array) -> FeatureMap:
        """A basis of the same span."""
        scaled = (self(X[rows]) * np.sqrt(weights[rows, None]) for rows in chunks(len(X)))
        return self.times(whiten(np.asarray(sum(each.T @ each for each in scaled))))
