"""Errors of the default estimators over seeds 0 to 4, beside their peers' on the same draws."""

import csv
import warnings
from functools import partial
from itertools import product
from pathlib import Path
from statistics import geometric_mean

import iv
from benchmarks.designs import CURVES, LAYOUTS, NESTED_CURVES, nested, single
from benchmarks.timing import header, row

SINGLE = (iv.EnsembleIV, iv.EnsembleIVStar, iv.EnsembleIVL2)
NESTED = (iv.Ensemble2IV, iv.Ensemble2IVL2)
# The best that Meza and Singh report for each curve, over 2SLS, kernel and neural estimators.
PUBLISHED = {"linear": 0.0049, "piecewise": 0.0086, "sigmoid": 0.0058, "exponential": 0.019}


def peer_error(design: str, estimator: str) -> float:
    """The namesake's error, or if there is none, the best of any peer."""
    with Path(__file__).with_name("peer_accuracy.csv").open(encoding="utf-8") as file:
        lines = [line for line in csv.DictReader(file) if line["design"] == design]
    errors = {line["estimator"]: float(line["mse"]) for line in lines}
    return errors.get(estimator, min(errors.values()))


def measure(estimator, design):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", iv.WeakInstrumentWarning)
        return {"error": design.error(estimator), "variance": design.truth.var()}


def mean_errors(designs, estimator, seeds=5, n_jobs=None):
    """For each design, the mean error and the true curve's mean variance."""
    table = iv.monte_carlo(designs, {"": estimator}, measure, seeds, n_jobs=n_jobs)
    return table.groupby("design", sort=False)[["error", "variance"]].mean()


def single_errors(estimator: type, n_jobs=None) -> dict[str, tuple[float, float]]:
    """Each design's mean error, and that over the peer's."""
    designs = {f"{a}-{b}": partial(single, a, b) for a, b in product(LAYOUTS, CURVES)}
    errors = mean_errors(designs, estimator(), n_jobs=n_jobs)["error"]
    return {name: (e, e / peer_error(name, estimator.__name__)) for name, e in errors.items()}


def nested_errors(estimator: type, n_jobs=None, seeds=5) -> dict[str, tuple[float, float]]:
    """Each curve's mean error, and that over the true curve's variance."""
    designs = {curve: partial(nested, curve) for curve in NESTED_CURVES}
    table = mean_errors(designs, estimator(), seeds, n_jobs)
    return {curve: (error, error / variance) for curve, error, variance in table.itertuples()}


def main() -> None:
    estimators = (iv.MinimaxIV, *SINGLE)
    tables = [single_errors(estimator, -1) for estimator in estimators]
    header("Design", *(estimator.__name__ for estimator in estimators))
    for design in tables[0]:
        row(design, *("{:.4f} ({:.2f})".format(*table[design]) for table in tables))
    ratios = [geometric_mean(ratio for _, ratio in table.values()) for table in tables]
    row("Geometric mean", *(f"({ratio:.2f})" for ratio in ratios))

    tables = [nested_errors(estimator, -1) for estimator in (iv.NestedMinimaxIV, *NESTED)]
    tables.insert(1, nested_errors(iv.NestedMinimaxIV, -1, range(100, 120)))
    header(
        "Curve",
        "Published",
        "NestedMinimaxIV",
        "The same, seeds 100 to 119",
        *(e.__name__ for e in NESTED),
    )
    for curve, published in PUBLISHED.items():
        row(curve, published, *(f"{table[curve][0]:.4f}" for table in tables))


if __name__ == "__main__":
    main()
