"""Problems with nonlinear moments and a known truth. Each gives the arguments of a fit."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from iv import Condition, MomentEstimator, Parameter

CHEN_AND_LEE = 0.250, 0.324, 0.156, 0.205  # their exact estimator's RMSEs at the median


def chen_and_lee(seed, n=100):
    """Three endogenous columns. At the median, the intercept and every slope are one."""
    rng, correlations = np.random.default_rng(seed), np.eye(4)
    correlations[0, 1:] = correlations[1:, 0] = 0.4, 0.6, -0.2
    Z, noise = rng.normal(size=(n, 3)), rng.multivariate_normal(np.zeros(4), correlations / 4, n)
    X = np.array([1, 2, 1.5]) * ndtr(Z + noise[:, 1:])
    y = 1 + X.sum(axis=1) + (0.5 + X @ [1, 0.25, 0.15]) * noise[:, 0]
    return {"X": X, "y": y, "instruments": Z}


def curved_quantile(x, quantile, skewed=False):
    """A wave whose spread grows fivefold along x."""
    noise = -np.log1p(-quantile) if skewed else ndtri(quantile)
    return np.sin(1.5 * x) + 0.3 * x + (0.2 + 0.8 * ndtr(1.5 * x)) * noise


def curved(seed, n, skewed=False):
    """A row's rank in y also moves its x."""
    z, rank, shock = np.random.default_rng(seed).normal(size=(3, n))
    x = z + 0.3 * rank + 0.4 * shock
    return {"X": x, "y": curved_quantile(x, ndtr(rank), skewed), "instruments": z}


def log_normal(seed, spread, n=2000):
    """A treatment that multiplies a skewed outcome by e."""
    z, rank, shock = np.random.default_rng(seed).normal(size=(3, n))
    d = 1.0 * (np.sign(z) + rank / 2 + shock / 2 > 0)
    return {"X": d, "y": np.exp(spread * rank + d), "instruments": z > 0}


def log_normal_effect(quantile, spread):
    return np.exp(spread * ndtri(quantile)) * (np.e - 1)


def normals(rng, count, n, clustered):
    """Standard normal columns, and any labels of 100 clusters that share a third of the
    variance."""
    own, labels = rng.normal(size=(count, n)), rng.integers(100, size=n)
    if not clustered:
        return own, {}
    return (own * 2**0.5 + rng.normal(size=(count, 100))[:, labels]) / 3**0.5, {"clusters": labels}


def treatment_quantile(quantile):
    """The effect in `treatment`."""
    return 1 + 0.5 * ndtri(quantile)


def treatment(seed, n=1500, clustered=False):
    """An offer whose odds follow a control, and a treatment that widens the outcome."""
    (w, offer, rank, shock), groups = normals(np.random.default_rng(seed), 4, n, clustered)
    z = 1.0 * (offer + 0.4 * np.sin(2 * w) > 0)
    d = 1.0 * (2 * z - 1 + 0.5 * rank + 0.6 * shock > 0)
    y = np.sin(2 * w) + w + rank + d * treatment_quantile(ndtr(rank))
    return {"X": pd.DataFrame({"d": d, "w": w}), "y": y, "instruments": z} | groups


SEMI_ELASTICITY = 0.5


def counts(seed, n=1500, clustered=False):
    """What is unobserved moves x, and scales the mean."""
    rng = np.random.default_rng(seed)
    (w, z, hidden, shock), groups = normals(rng, 4, n, clustered)
    x = 0.8 * z + 0.3 * np.sin(2 * w) + 0.4 * hidden + 0.4 * shock
    y = rng.poisson(np.exp(0.5 + SEMI_ELASTICITY * x + 0.5 * np.sin(2 * w) + 0.5 * hidden))
    return {"X": pd.DataFrame({"x": x, "w": w}), "y": y, "instruments": z + 0.3 * w} | groups


PREFERENCES = {"beta": 0.97, "gamma": 2.0}


class Euler(MomentEstimator):
    """X is what was known before consumption grew by the factor y."""

    def declare(self, X, y, returns):
        beta, gamma = Parameter("beta", start=1), Parameter("gamma")
        return Condition(beta * returns * y**-gamma - 1, given=X)


def consumption(seed, n=1500, clustered=False):
    """Three instruments predict growth, and returns share its surprise."""
    (*Z, surprise, own), groups = normals(np.random.default_rng(seed), 5, n, clustered)
    Z, (beta, gamma) = np.transpose(Z), PREFERENCES.values()
    growth = np.exp(0.02 + Z @ [0.03, 0.02, 0.01] + 0.04 * surprise)
    size = 0.05 + 0.1 * ndtr(Z[:, 0])
    error = np.exp(size * (0.6 * surprise + 0.8 * own) - size**2 / 2)
    return {"X": Z, "y": growth, "returns": error * growth**gamma / beta} | groups
