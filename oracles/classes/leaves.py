"""The span of a frozen forest's leaves."""

from __future__ import annotations

from typing import Any

import numpy as np
from attrs import evolve, field, frozen
from attrs.validators import ge, le, optional

from oracles.actions import Array
from oracles.classes.blocks import COST, Block, Sample, Trait
from oracles.classes.maps import FeatureMap
from oracles.classes.sieve import POSITIVE, Sieve, require_few
from saddleplay.slices import some_rows


@frozen(eq=False)
class LeafValues(FeatureMap):
    """The sum, over a forest's trees, of the row of `values` for the leaf that a row reaches."""

    forest: Any
    columns: Array
    mean: Array
    unit: Array
    offsets: Array
    values: Array

    def indicators(self, X: Array) -> Any:
        """The sparse matrix of shape (n, nodes) that marks each row's leaves."""
        from scipy.sparse import csr_array

        reached = self.forest.apply((X[:, self.columns] - self.mean) * self.unit)
        nodes = (reached.reshape(len(X), -1).astype(int) + self.offsets[:-1]).ravel()
        starts = np.arange(len(X) + 1) * (len(self.offsets) - 1)
        return csr_array((np.ones(len(nodes)), nodes, starts), (len(X), self.offsets[-1]))

    def __call__(self, X: Array) -> Array:
        return self.indicators(X) @ self.values

    def times(self, matrix: Array) -> LeafValues:
        return evolve(self, values=self.values @ matrix)


@frozen(kw_only=True)
class Leaves(Sieve):
    """g(X) = a line + a value for each leaf of a forest that is frozen before the game.

    The oracle is exact, so a game between such classes has a certified gap. A critic that spans
    enough leaves reproduces any column, and then returns OLS. So the splits never see the outcome,
    and only the `rank` leading principal components of the leaves are used, however many trees
    there are.

    Parameters
    ----------
    n_trees, max_depth
        Trees with random splits. An estimator grows them again on the columns that mattered.
    forest
        In their place, a scikit-learn forest that you fitted on other rows.
    rank
        By default 6·n^¼.
    penalty
        A fixed weight on the mean over trees of the summed squared leaf values.

    >>> from oracles import Quadratic
    >>> x = np.linspace(-1, 1, 2000)
    >>> fit = Leaves(penalty=1e-6).on(x[:, None]).minimize(Quadratic.around(2 * np.abs(x)))
    >>> fit.predict(np.array([[-0.5]])).round(1)
    array([1.])
    """

    n_trees: int = field(default=60, validator=ge(1))
    max_depth: int = field(default=4, validator=[ge(1), le(12)])
    forest: Any = None
    rank: int | None = field(default=None, validator=optional(ge(1)))
    penalty: float | None = field(default=None, validator=POSITIVE)

    @property
    def is_continuous(self) -> bool:
        return False

    def revises(self, sample: Sample) -> bool:
        return self.forest is None and sample.stage == 1 and sample.X.shape[1] > 1

    def curves(self, sample: Sample) -> list[Block]:
        from sklearn import config_context
        from sklearn.ensemble import RandomTreesEmbedding
        from sklearn.utils.extmath import randomized_svd

        forest, few, width = self.forest, some_rows(sample.weights, 20_000), sample.X.shape[1]
        columns, mean, unit = np.arange(width), np.zeros(width), np.ones(width)
        if forest is None:
            columns = np.flatnonzero(sample.relevance >= min(sample.relevance.max(), 1.0))
            mean, unit = (each[columns] for each in sample.standardizer())
            forest = RandomTreesEmbedding(self.n_trees, max_depth=self.max_depth, random_state=0)
            with config_context(transform_output="default"):  # no frame holds its sparse output
                forest.fit((sample.X[few][:, columns] - mean) * unit)
        trees = np.ravel(np.array(forest.estimators_, object))
        offsets = np.cumsum([0, *(tree.tree_.node_count for tree in trees)])
        leaves = LeafValues(forest, columns, mean, unit, offsets, np.zeros(0))
        rank = self.rank or round(min(6 * sample.rows**0.25, sample.rows / 6))
        require_few(rank, type(self).__name__)
        weighted = leaves.indicators(sample.X[few]) * np.sqrt(sample.weights[few])[:, None]
        _, singular, axes = randomized_svd(weighted.tocsr(), rank, n_iter=2, random_state=0)
        axes = axes[singular > 1e-8 * singular[0]]
        features = evolve(leaves, values=axes.T / len(trees) ** 0.5)
        part = "leaves", tuple(columns.tolist()), np.eye(len(axes)), COST, Trait.DENSE
        return [Block.of(features, [part])]
