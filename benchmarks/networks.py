"""`Network` on published designs, and with an image as the instrument.

Usage: python -m benchmarks.networks [noisy | proximal | images | negatives]
"""

import sys
import time
import warnings

import numpy as np
from sklearn.datasets import load_digits

import iv
import oracles
from benchmarks.published_designs import PUBLISHED, noisy_demand, proximal_demand
from benchmarks.timing import header, row

SEEDS = range(5)
NETWORKS = {"learner": oracles.Network(), "adversary": oracles.Network()}
PROXIMAL = {1000: "23, 42", 5000: "16, 48"}  # NMMR's and DFPV's median errors
CURVES = {"abs": np.abs, "sine": np.sin, "step": np.sign, "line": lambda x: x}


def medians(error, *estimators):
    """Each estimator's median error over the seeds, and the last one's seconds for a fit."""
    found = []
    for estimator in estimators:
        start = time.perf_counter()
        found.append(float(np.median([error(estimator, seed) for seed in SEEDS])))
    return *found, (time.perf_counter() - start) / len(SEEDS)


def noisy():
    header("Rows", "Best published", "Automatic", "Network", "Seconds")
    for n, published in PUBLISHED[noisy_demand][0].items():

        def error(estimator, seed, n=n):
            design = noisy_demand(seed, n)
            return np.mean(
                (estimator.fit(**design.arguments).predict(design.test) - design.truth) ** 2
            )

        models = iv.MinimaxIV(endogenous=[0]), iv.MinimaxIV(endogenous=[0], **NETWORKS)
        row(n, published, *medians(error, *models))


def proximal():
    header("Rows", "NMMR, DFPV", "Automatic", "Network", "Seconds")
    for n, published in PROXIMAL.items():

        def error(estimator, seed, n=n):
            data, error_of = proximal_demand(seed, n)
            return error_of(estimator.fit(**data))

        models = iv.MinimaxIV(endogenous=[1]), iv.MinimaxIV(endogenous=[1], **NETWORKS)
        row(n, published, *medians(error, *models))


def digits(seed, curve, negatives=False):
    """Each of scikit-learn's 1,797 images shows the digit that a row's instrument rounds to. With
    `negatives`, a random half are white on black."""
    images, rng = load_digits(), np.random.default_rng(seed)
    hidden, noise = rng.normal(size=(2, len(images.target)))
    x = (images.target - 4.5 + rng.uniform(-0.5, 0.5, len(hidden))) / 1.5 + hidden
    flipped = negatives * (rng.random((len(x), 1, 1)) < 0.5)
    shown = np.where(flipped, 16 - images.images, images.images)
    return {"X": x, "y": curve(x) + hidden + 0.3 * noise, "instruments": shown}


def images(negatives=False):
    kinds = oracles.Features, oracles.Sparse, oracles.Splines, oracles.Kernel, oracles.Leaves
    models = {kind.__name__: iv.MinimaxIV(adversary=kind()) for kind in (*kinds, oracles.Automatic)}
    models |= {"Forest": iv.EnsembleIV(random_state=0)}
    models |= {"Network": iv.MinimaxIV(adversary=oracles.Network())}
    models |= {"The digit itself": iv.MinimaxIV(adversary=oracles.Features())}
    header("Critic", *CURVES, "Geometric mean")
    for name, model in models.items():
        errors = []
        for curve in CURVES.values():

            def error(estimator, seed, curve=curve, name=name):
                data, x = digits(seed, curve, negatives), digits(seed + 1000, curve)["X"]
                if name == "The digit itself":
                    data["instruments"] = np.eye(10)[load_digits().target]
                return np.mean((estimator.fit(**data).predict(x) - curve(x)) ** 2)

            errors.append(medians(error, model)[0])
        row(name, *errors, float(np.exp(np.mean(np.log(errors)))))


def negatives():
    images(negatives=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for section in sys.argv[1:] or ["noisy", "proximal", "images", "negatives"]:
        globals()[section]()
