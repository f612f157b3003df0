"""Three designs on which other methods have published errors, in y's own units."""

from itertools import product

import numpy as np

from benchmarks.designs import Design


def _season(t):
    return 2 * ((t - 5) ** 4 / 600 + np.exp(-4 * (t - 5) ** 2) + t / 10 - 2)


def _demand(price, time, kind):
    return ((10 + price) * kind * _season(time) - 2 * price + 292.1) / 158


def noisy_demand(seed, n):
    """Ticket sales, where the season and the kind of customer scale the effect of the price."""
    rng = np.random.default_rng(seed)
    time, kind, (cost, shock, noise) = (
        rng.uniform(0, 10, n),
        rng.integers(1, 8, n),
        rng.normal(size=(3, n)),
    )
    X = np.column_stack([25 + (cost + 3) * _season(time) + shock, time, kind])
    y = _demand(*X.T) + 0.9 * shock + 0.19**0.5 * noise
    grid = np.array(list(product(np.linspace(10, 25, 20), np.linspace(0, 10, 20), range(1, 8))))
    return Design({"X": X, "y": y, "instruments": cost}, grid, _demand(*grid.T), [0])


def _proximal(rng, n, price=None):
    hidden, noise = rng.uniform(0, 10, n), rng.normal(size=(5, n))
    costs = 2 * np.array([np.sin(hidden * np.pi / 5), np.cos(hidden * np.pi / 5)]) + noise[:2]
    if price is None:
        price = 35 + (costs[0] + 3) * _season(hidden) + costs[1] + noise[2]
    views = 7 * _season(hidden) + 45 + noise[3]
    sales = price * np.minimum(np.exp((views - price) / 10), 5) - 5 * _season(hidden) + noise[4]
    return price, views, costs.T, sales


def proximal_demand(seed, n):
    """Page views and costs are proxies for demand. It returns the arguments of a fit whose second
    column is endogenous, and the error of a fit's E[sales | do(price)] at ten prices."""
    price, views, costs, sales = _proximal(np.random.default_rng(seed), n)
    prices = np.linspace(10, 30, 10)
    truth = [_proximal(np.random.default_rng(0), 200_000, each)[3].mean() for each in prices]

    def error(model):
        found = [model.predict(np.column_stack([0 * views + p, views])).mean() for p in prices]
        return float(np.mean(np.subtract(found, truth) ** 2))

    return {"X": np.column_stack([price, views]), "y": sales, "instruments": costs}, error


def _elbow(x):
    return 3 - 0.5 * (x - 2) + 1.75 * np.logaddexp(0, 2 * (x - 2))


def heteroskedastic(seed, n):
    """A bent line under heavy confounding. The test rows are a fresh sample, tails included."""
    rng, samples = np.random.default_rng(seed), []
    for rows in n, 20_000:
        Z, (hidden, blur, noise) = rng.uniform(-5, 5, (rows, 2)), rng.normal(size=(3, rows))
        push = Z[:, 0] + np.abs(Z[:, 1])
        x = 0.75 * push + 0.25 * (5 * hidden + 0.2 * blur)
        samples.append((x, _elbow(x) + 5 * hidden + 0.1 * np.logaddexp(0, push) * noise, Z))
    (x, y, Z), (fresh, _, _) = samples
    return Design({"X": x, "y": y, "instruments": Z}, fresh, _elbow(fresh))


PUBLISHED = {  # the best error at each number of rows, and how it was averaged over draws
    noisy_demand: ({1000: 0.21, 5000: 0.062, 10_000: 0.037}, np.median),
    heteroskedastic: ({1000: 0.15, 2000: 0.11, 10_000: 0.01}, np.mean),
}
