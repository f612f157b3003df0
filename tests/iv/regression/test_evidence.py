"""The search against the Gaussian density that it maximises."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from iv.regression.evidence import Evidence
from oracles.classes.blocks import Block, Component

rng = np.random.default_rng(0)
DESIGN = rng.normal(size=(60, 9))
OUTCOME = DESIGN[:, :4] @ rng.normal(size=4) + rng.normal(size=60)
COMPONENTS = [Component("line", (0,), 1, None), *(Component("curve", (0,), k, 4.0) for k in (3, 5))]


def log_density(variances):
    prior = np.repeat(variances, [1, 3, 5])
    return multivariate_normal(cov=np.eye(60) + DESIGN * prior @ DESIGN.T).logpdf(OUTCOME)


def test_the_search_keeps_the_signal_at_its_best_variance():
    evidence, slopes = (
        Evidence([Block(None, 9, COMPONENTS)], DESIGN.T @ DESIGN),
        DESIGN.T @ OUTCOME[:, None],
    )
    found = evidence.maximize(slopes).variances
    assert found[2] == 0
    assert (
        log_density(found)
        > max(log_density([found[0], v, 0]) for v in np.logspace(-3, 2, 50)) - 0.3
    )


def test_a_gain_is_a_difference_of_log_densities():
    evidence, slopes = (
        Evidence([Block(None, 9, COMPONENTS)], DESIGN.T @ DESIGN),
        DESIGN.T @ OUTCOME[:, None],
    )
    start = np.array([10.0, 0, 0])
    gains, best = evidence.entrants(evidence.posterior(start, slopes), slopes, evidence.costs)
    assert gains[1] == pytest.approx(log_density([10, best[1], 0]) - log_density(start), abs=1e-4)
