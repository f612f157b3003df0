"""Fit and predict against scikit-learn and LightGBM, with equal threads, trees and depth.

Give row counts on the command line to time only those. scikit-learn's boosters use one thread, and
above 10,000 rows they are timed on a tenth of the trees (marked ~), since every tree costs alike.
"""

import sys
from functools import partial

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import is_classifier
from sklearn.ensemble import (
    AdaBoostClassifier,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
)
from threadpoolctl import threadpool_limits

from benchmarks.timing import header, row, timed
from boosting import AdaBoostM1, StagewiseClassifier, StagewiseRegressor

ROWS, TREES = (500, 10_000, 100_000, 1_000_000), 100


def friedman(n, seed, columns=10):
    rng = np.random.default_rng(seed)
    X = rng.random((n, columns))
    a, b, c, d, e = X[:, :5].T
    return X, 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e + rng.normal(size=n)


def lightgbm(kind, depth, threads, **options):
    # Its floor of 20 rows a leaf is lifted, so that all three grow full trees.
    return kind(
        max_depth=depth,
        num_leaves=2**depth,
        min_child_samples=1,
        n_jobs=threads,
        verbose=-1,
        **options,
    )


def contests(threads):
    """The task's name, our model, LightGBM's, and scikit-learn's."""
    light, ours = partial(lightgbm, threads=threads), {"n_jobs": threads}
    yield (
        "AdaBoost, stumps",
        AdaBoostM1(**ours),
        light(LGBMClassifier, 1, learning_rate=0.5),
        AdaBoostClassifier(),
    )
    yield (
        "Deviance, depth 3",
        StagewiseClassifier(**ours),
        light(LGBMClassifier, 3),
        GradientBoostingClassifier(),
    )
    for depth in (3, 6):
        peers = light(LGBMRegressor, depth), GradientBoostingRegressor(max_depth=depth)
        yield f"Squared, depth {depth}", StagewiseRegressor(max_depth=depth, **ours), *peers
    peers = (
        light(LGBMRegressor, 3, objective="l1"),
        GradientBoostingRegressor(loss="absolute_error"),
    )
    yield "Absolute, depth 3", StagewiseRegressor(loss="absolute", **ours), *peers


def measure(model, n, trees=TREES):
    """Seconds to fit and to predict n rows, scaled to all the trees, and the test error."""
    (X, y), (X_test, y_test) = friedman(n, 0), friedman(max(n, 20_000), 1)
    if is_classifier(model):
        y, y_test = y > 14.4, y_test > 14.4
    fit = timed(partial(model.set_params(n_estimators=trees).fit, X, y), 0.5)[0]
    predict = timed(partial(model.predict, X_test[:n]), 0.2)[0]
    error = np.mean((model.predict(X_test) * 1.0 - y_test) ** 2)
    return fit * TREES / trees, predict * TREES / trees, error


def main(sizes, with_scikit_learn=True):
    header(
        "Task",
        "Rows",
        "Threads",
        "Fit (s)",
        "× LightGBM",
        "× scikit-learn",
        "Predict (ms)",
        "× LightGBM",
        "× scikit-learn",
        "Test error: ours / LightGBM",
    )
    for n in sizes:
        for threads in (1, 2) if n >= 100_000 else (1,):
            for name, ours, light, plain in contests(threads):
                measure(ours, 500, 2)  # loads the compiled code
                with threadpool_limits(threads, "openmp"), threadpool_limits(1, "blas"):
                    mine, theirs, against = measure(ours, n), measure(light, n), ["", ""]
                    if threads == 1 and with_scikit_learn:
                        trees = TREES if n <= 10_000 else TREES // 10
                        slow = measure(plain, n, trees)
                        against = [
                            f"{'~' * (trees < TREES)}{slow[k] / mine[k]:.1f}" for k in (0, 1)
                        ]
                fit = mine[0], theirs[0] / mine[0], against[0]
                predict = 1e3 * mine[1], theirs[1] / mine[1], against[1]
                row(name, f"{n:,}", threads, *fit, *predict, f"{mine[2]:.3f} / {theirs[2]:.3f}")


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or ROWS)
