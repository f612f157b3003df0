"""A line, or else the curvature, finds the weights of a single index."""

import numpy as np
import pytest

from oracles.classes.indexes import directions

rng = np.random.default_rng(0)
X, NOISE, WEIGHTS = rng.normal(size=(3000, 10)), rng.normal(size=3000), rng.normal(size=10)
INDEX, EQUAL = X @ WEIGHTS / np.linalg.norm(WEIGHTS), np.full(3000, 1 / 3000)
UNITS = 10.0 ** np.arange(-5, 5)


@pytest.mark.parametrize("link", [np.tanh, np.exp, np.square, np.abs])
def test_the_index_is_found_in_any_units(link):
    found = directions(X * UNITS + 7, (link(INDEX) + NOISE / 2)[:, None], EQUAL, np.zeros(10, bool))
    assert max(abs(np.corrcoef(X * UNITS @ each, INDEX)[0, 1]) for each in found) > 0.98


@pytest.mark.parametrize(
    "target", [NOISE, NOISE * X[:, 0] ** 2, X[:, 0] * X[:, 1] + X[:, 2] + NOISE]
)
def test_noise_and_a_few_columns_make_none(target):
    assert directions(X, target[:, None], EQUAL, np.zeros(10, bool)) == []
