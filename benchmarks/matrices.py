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
