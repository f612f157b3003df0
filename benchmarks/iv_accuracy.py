"""Errors of the default estimators over seeds 0 to 4, beside nnpiv's on the same draws."""

import csv
import warnings
from itertools import product
from pathlib import Path
from statistics import geometric_mean, mean

import iv
from benchmarks.designs import CURVES, LAYOUTS, NESTED_CURVES, nested, single
from benchmarks.timing import header, row

SEEDS = range(5)
SINGLE = (iv.EnsembleIV, iv.EnsembleIVStar, iv.EnsembleIVL2)
NESTED = (iv.Ensemble2IV, iv.Ensemble2IVL2)


def peer_error(design: str, estimator: str) -> float:
    with Path(__file__).with_name("peer_accuracy.csv").open(encoding="utf-8") as file:
        errors = {(line["design"], line["estimator"]): line["mse"] for line in csv.DictReader(file)}
    return float(errors[design, estimator])


def single_errors(estimator: type) -> dict[str, tuple[float, float]]:
    """Each design's mean error, and that over the namesake's."""
    errors = {}
    for layout, curve in product(LAYOUTS, CURVES):
        error = mean(single(layout, curve, s).error(estimator(random_state=s)) for s in SEEDS)
        design = f"{layout}-{curve}"
        errors[design] = error, error / peer_error(design, estimator.__name__)
    return errors


def nested_errors(estimator: type) -> dict[str, tuple[float, float]]:
    """Each curve's mean error, and that over the true curve's variance."""
    errors = {}
    for curve in NESTED_CURVES:
        designs = [nested(curve, seed) for seed in SEEDS]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", iv.WeakInstrumentWarning)
            error = mean(d.error(estimator(random_state=s)) for s, d in enumerate(designs))
        errors[curve] = error, error / mean(float(d.truth.var()) for d in designs)
    return errors


def main() -> None:
    for estimators, measure, summarise in (
        (SINGLE, single_errors, geometric_mean),
        (NESTED, nested_errors, mean),
    ):
        tables = [measure(estimator) for estimator in estimators]
        header("Design", *(estimator.__name__ for estimator in estimators))
        for design in tables[0]:
            row(design, *("{:.4f} ({:.2f})".format(*table[design]) for table in tables))
        ratios = [summarise([ratio for _, ratio in table.values()]) for table in tables]
        row(summarise.__name__.replace("_", " "), *(f"({ratio:.2f})" for ratio in ratios))


if __name__ == "__main__":
    main()
