"""Families of payoff matrices, each a function of a generator and a shape."""

import numpy as np
from scipy import sparse


def low_rank(rng, m, n):
    return rng.normal(size=(m, 5)) @ rng.normal(size=(5, n))


def tournament(rng, m, n):
    upper = np.triu(rng.choice([-1.0, 1.0], (max(m, n),) * 2), 1)
    return (upper - upper.T)[:m, :n]


def duplicated(rng, m, n):
    core = rng.integers(0, 3, (m // 2 + 1, n // 2 + 1)).astype(float)
    return core[rng.integers(len(core), size=m)][:, rng.integers(core.shape[1], size=n)]


def badly_scaled(rng, m, n):
    return rng.normal(size=(m, n)) * 10 ** rng.uniform(-2, 2, (m, 1)) * 10 ** rng.uniform(-2, 2, n)


def outlier(rng, m, n):
    matrix = 1 + 0.5 * rng.random((m, n))
    matrix[0, 0] = -1e4
    return matrix


def scattered(rng, m, n):
    density = min(1.0, 10 / min(m, n))
    return sparse.random_array(
        (m, n), density=density, rng=rng, data_sampler=rng.standard_normal
    ).tocsr()


def banded(rng, m, n):
    bands = [rng.random(min(m, n)) + 0.5, rng.random(min(m, n - 1))]
    return sparse.diags_array(bands, offsets=[0, 1], shape=(m, n)).tocsr()


def smooth(rng, m, n):
    return -np.exp(-20 * (rng.random((m, 1)) - rng.random(n)) ** 2)


FAMILIES = {
    "uniform": lambda rng, m, n: rng.random((m, n)),
    "low rank": low_rank,
    "tournament": tournament,
    "duplicated": duplicated,
    "badly scaled": badly_scaled,
    "outlier": outlier,
    "smooth": smooth,
    "sparse": scattered,
    "banded": banded,
}


def thin(count, draw):
    """About `count` entries in each row."""

    def family(rng, m, n):
        sampler = lambda size: draw(rng, size)  # noqa: E731
        return sparse.random_array((m, n), density=count / n, rng=rng, data_sampler=sampler).tocsr()

    return family


def pursuit(rng, m, n):
    """A searcher on a grid catches a hider in the same cell, and less often in the next."""
    side = round(min(m, n) ** 0.5)
    line = sparse.diags_array([0.5, 1.0, 0.5], offsets=[-1, 0, 1], shape=(side, side))
    matrix = sparse.kron(line, line, "csr")
    matrix.data *= rng.uniform(0.5, 1.5, matrix.nnz)
    return matrix


SPARSE_FAMILIES = {
    "normal, 20 a row": thin(20, lambda rng, size: rng.normal(size=size)),
    "positive, 15 a row": thin(15, lambda rng, size: rng.random(size)),
    "heavy tails, 20 a row": thin(20, lambda rng, size: rng.standard_t(3, size)),
    "pursuit on a grid": pursuit,
    "banded": banded,
}
