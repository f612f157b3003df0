"""Default effects beside DoubleML with LightGBM: coverage on real-shaped data, and speed.

Usage: python -m benchmarks.effects [intervals | bands | speed]
A width is relative to that of the reference, which is 2SLS that is told the controls' part of y.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

import iv
from benchmarks import realistic_designs as designs
from benchmarks.timing import header, row, timed

FIRST_SEED = 20_000  # the defaults were chosen on seeds below 6,000
ESTIMATORS = {"MinimaxIV": iv.MinimaxIV(), "EnsembleIV": iv.EnsembleIV(random_state=0)}


class Peer(BaseEstimator):
    """Stands for DoubleML in a study."""


def doubleml(case, interactive=False):
    """Five folds, drawn three times, as here. It takes no weights, and with clusters it has its own
    folds. `interactive` lets a binary treatment's effect vary."""
    import doubleml as dml
    from lightgbm import LGBMClassifier, LGBMRegressor

    W = case.data[case.controls].apply(lambda c: c.cat.codes if c.dtype == "category" else c)
    Z = pd.get_dummies(case.data[case.instruments], drop_first=True, dtype=float)
    clusters = {"cluster_cols": "cluster"} if "cluster" in case.data else {}
    frame = pd.concat([W, Z, case.data[["x", "y", *clusters.values()]]], axis=1)
    data = dml.DoubleMLData(frame, "y", "x", list(W), list(Z), **clusters)
    number, label = (kind(verbose=-1, n_jobs=1) for kind in (LGBMRegressor, LGBMClassifier))
    np.random.seed(0)  # noqa: NPY002, as DoubleML draws its folds from numpy's global state
    if interactive:
        subgroups = {"always_takers": False, "never_takers": True}
        return dml.DoubleMLIIVM(data, number, label, label, n_rep=3, subgroups=subgroups).fit()
    return dml.DoubleMLPLIV(data, number, number, number, n_rep=3).fit()


def effect(estimator, case):
    model = case.fit(estimator)
    return model.contrast_effect() if case.data.x.nunique() == 2 else model.average_derivative()


def interval(estimator, case):
    if case.data.x.equals(case.data.z):  # with perfect compliance, x would instrument itself
        return {}
    with warnings.catch_warnings(action="ignore"):
        error = case.reference()[1]
        if isinstance(estimator, Peer):
            low, high = doubleml(case).confint().iloc[0]
        else:
            low, high = effect(estimator, case).conf_int()
    return {"covers": low <= case.slope <= high, "width": (high - low) / 3.92 / error} | case.traits


def band(estimator, case):
    with warnings.catch_warnings(action="ignore"):
        found = case.fit(estimator).confidence_band()
    low, high = found.uniform
    truth = case.curve(found.x)
    return {"covers": np.all((low <= truth) & (truth <= high)), "width": np.mean(high - low)}


def study(draw, estimators, measure, count):
    seeds = range(FIRST_SEED, FIRST_SEED + count)
    table = iv.monte_carlo({"": draw}, estimators, measure, seeds, n_jobs=-1)
    for name, own in table.dropna(subset="covers").groupby("estimator", sort=False):
        finite = own[np.isfinite(own.width)].astype({"covers": float})
        yield name, finite, f"{finite.covers.mean():.1%}", f"{1 - len(finite) / len(own):.1%}"


def intervals(draw=designs.mixed, count=300):
    header("Estimator", "Finite intervals that cover", "Unbounded", "Worst trait", "Median width")
    for name, finite, *shares in study(draw, ESTIMATORS | {"DoubleML": Peer()}, interval, count):
        by_trait = pd.concat({k: finite.covers.groupby(finite[k]).mean() for k in designs.TRAITS})
        worst = f"{by_trait.min():.0%} ({by_trait.idxmin()[0]}: {by_trait.idxmin()[1]})"
        row(name, *shares, worst, f"{finite.width.median():.2f}")


def bands():
    header("Estimator", "Finite uniform bands that cover", "Unbounded")
    draw = partial(designs.mixed, sampling="cluster instrument")
    for name, _, *shares in study(draw, {"MinimaxIV": iv.MinimaxIV()}, band, 300):
        row(name, *shares)


def speed():
    warnings.simplefilter("ignore")
    doubleml(designs.observed("fish"))  # so that no timing includes an import or a compilation
    effect(iv.EnsembleIV(), designs.observed("fish"))
    header("Data", "Rows", "DoubleML (s)", *ESTIMATORS, "MinimaxIV by formula, with its fit")
    for name in "401ksubs", "card", "catholic", "airfare":
        case = designs.observed(name)
        binary = case.data.x.nunique() == 2
        peers = [partial(doubleml, case, each) for each in {False, name == "401ksubs"}]
        arrays = case.data[["x", *case.controls]], case.data.y
        data = {"instruments": case.data[case.instruments], "clusters": case.data.get("cluster")}
        function = iv.contrast_effect if binary else iv.average_derivative
        models = [kind(endogenous="x") for kind in (iv.MinimaxIV, iv.EnsembleIV)]
        own = [partial(function, model, *arrays, **data) for model in models]
        seconds = [timed(each, 4.0)[0] for each in (*own, partial(effect, iv.MinimaxIV(), case))]
        row(name, f"{len(case.data):,}", min(timed(each, 4.0)[0] for each in peers), *seconds)


if __name__ == "__main__":
    parts = {each.__name__: each for each in (intervals, bands, speed)}
    for part in sys.argv[1:] or parts:
        parts[part]()
