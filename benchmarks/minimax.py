"""Worst-case and constrained boosters, against plain boosting and fairlearn, on one thread.

Usage: python -m benchmarks.minimax [risks | costs | fairness | ablations] [first seed]
"""

import sys
import time
import warnings
from functools import partial
from unittest.mock import patch

import numpy as np

import boosting as b
from benchmarks import minimax_designs as designs
from benchmarks.timing import header, row, timed
from boosting.minimax import multipliers, reweighting
from oracles import Linear

FIRST_SEED = (
    int(sys.argv[-1]) if sys.argv[-1].isdigit() else 200
)  # the defaults were chosen below it
SEEDS = range(FIRST_SEED, FIRST_SEED + 6)
TEST_ROWS = 100_000
RISKS = {
    "3 subgroups in conflict": (designs.regression, b.WorstSubgroup()),
    "10 in conflict": (partial(designs.regression, count=10), b.WorstSubgroup()),
    "3 in conflict, visible": (partial(designs.regression, visible=True), b.WorstSubgroup()),
    "3 in conflict, classes": (designs.classification, b.WorstSubgroup()),
    "3 alike": (partial(designs.regression, conflict=0), b.WorstSubgroup()),
    "10 alike": (partial(designs.regression, count=10, conflict=0), b.WorstSubgroup()),
    "3 alike, one noisy": (partial(designs.regression, conflict=0, noise=1), b.WorstSubgroup()),
    "3 alike, classes": (partial(designs.classification, conflict=0), b.WorstSubgroup()),
    "Worst tenth, skewed": (designs.skewed, b.WorstShare(0.1)),
    "Worst tenth, symmetric": (partial(designs.regression, conflict=0), b.WorstShare(0.1)),
    "χ² ball, skewed": (designs.skewed, b.ChiSquareBall(1)),
    "KL ball, skewed": (designs.skewed, b.KLBall(0.1)),
}


def worst_risk(model, over, X, y, groups):
    if y.dtype == bool:
        losses = -np.log(model.predict_proba(X)[np.arange(len(y)), 1 * y])
    else:
        losses = (model.predict(X) - y) ** 2
    if isinstance(over, b.WorstSubgroup):
        return (np.bincount(groups, losses) / np.bincount(groups)).max()
    weights = over(b.Population(X, y, np.full(len(y), 1 / len(y))))
    return weights.minimize(Linear(-losses)) @ losses


def pair(y, over):
    if y.dtype == bool:
        return b.WorstCaseClassifier(over=over, random_state=0), b.StagewiseClassifier()
    return b.WorstCaseRegressor(over=over, random_state=0), b.StagewiseRegressor()


def risk_ratio(name, n, seeds=SEEDS):
    (design, over), ratios = RISKS[name], []
    for seed in seeds:
        (X, y, groups), test = design(seed, n), design(seed, TEST_ROWS)
        ours, plain = pair(y, over)
        fits = ours.fit(X, y, subgroups=groups), plain.fit(X, y)
        ratios.append(np.divide(*(worst_risk(each, over, *test) for each in fits)))
    return float(np.mean(ratios))


def risks():
    header("Design", "2,000 rows", "20,000")
    for name in RISKS:
        row(name, risk_ratio(name, 2000), risk_ratio(name, 20_000))


def costs():
    sizes = 2000, 20_000, 200_000, 1_000_000
    header("Design", *(f"{n:,}" for n in sizes))
    for name in (
        "3 subgroups in conflict",
        "10 in conflict",
        "3 in conflict, classes",
        "Worst tenth, skewed",
        "χ² ball, skewed",
    ):
        (design, over), cells = RISKS[name], []
        for X, y, groups in (design(0, n) for n in sizes):
            ours, plain = pair(y, over)
            cells.append(
                timed(partial(ours.fit, X, y, subgroups=groups))[0]
                / timed(partial(plain.fit, X, y))[0]
            )
        row(name, *cells)


def splits(name):
    """Training and test data, for each of some seeds."""
    for seed in range(FIRST_SEED, FIRST_SEED + 3):
        if name in designs.REAL:
            data = [np.asarray(each) for each in designs.REAL[name]()]
            held = np.random.default_rng(seed).random(len(data[0])) < 0.35
            yield [each[~held] for each in data], [each[held] for each in data]
        else:
            yield designs.hiring(seed, 30_000, name), designs.hiring(seed, TEST_ROWS, name)


def scored(chosen, y, groups, odds):
    """The error rate, and the widest gap between two subgroups."""
    parts = [y == 0, y == 1] if odds else [slice(None)]
    gaps = [np.ptp(np.bincount(groups[at], chosen[at]) / np.bincount(groups[at])) for at in parts]
    return np.mean(chosen != y), max(gaps)


def ours(odds, X, y, groups, bound=0.02):
    constraint = (b.EqualizedOdds if odds else b.DemographicParity)(bound)
    return (
        b.ConstrainedClassifier(constraint=constraint, random_state=0)
        .fit(X, y, subgroups=groups)
        .predict
    )


def peer(odds, X, y, groups):
    """Its bound is on the distance from the overall rate, so half of ours implies ours."""
    from fairlearn import reductions
    from lightgbm import LGBMClassifier

    constraint = (reductions.EqualizedOdds if odds else reductions.DemographicParity)(
        difference_bound=0.01
    )
    model = reductions.ExponentiatedGradient(LGBMClassifier(verbose=-1, n_jobs=1), constraint)
    return partial(model.fit(X, 1 * y, sensitive_features=groups).predict, random_state=0)


def outcome(fit, name, odds):
    found = []
    for train, (X, y, groups) in splits(name):
        start = time.process_time()
        predict = fit(odds, *train)
        found.append([time.process_time() - start, *scored(1 * predict(X), y, groups, odds)])
    return np.mean(found, axis=0).tolist()


def fairness():
    """The last two columns are ours again, with fairlearn's held-out gap as the bound."""
    scores = "Error", "Gap"
    header(
        "Data",
        "Bound",
        "Seconds",
        *scores,
        "fairlearn: seconds",
        *scores,
        "At its gap: error",
        "Gap",
    )
    outcome(ours, "Card", False)  # loads the compiled trees
    for name in *designs.REAL, 2, 10:
        for odds in False, True:
            label, theirs = (
                name if name in designs.REAL else f"Simulated, {name}",
                outcome(peer, name, odds),
            )
            matched = outcome(partial(ours, bound=theirs[2]), name, odds)[1:]
            row(label, "Odds" if odds else "Parity", *outcome(ours, name, odds), *theirs, *matched)


def ablations():
    names = "3 subgroups in conflict", "3 alike, one noisy", "10 alike", "Worst tenth, symmetric"
    header("Change", *names)
    for name, value in [
        ("_FLOOR", reweighting._FLOOR),
        ("_FLOOR", 0),
        ("_WARM_UP", 0),
    ]:
        with patch.object(reweighting, name, value):
            row(f"{name} = {value}", *(risk_ratio(each, 2000) for each in names))
    cases = (2, False), (10, True), ("Card", False)
    header("Change", *(f"{name}: {what}" for name, _ in cases for what in ("error", "gap")))
    for name, value in [
        ("_TOLERATED", multipliers._TOLERATED),
        ("_TOLERATED", 0),
        ("_PROPORTIONAL", 1e-9),
        ("_PRICE", 0),
    ]:
        with patch.object(multipliers, name, value):
            row(f"{name} = {value}", *(cell for case in cases for cell in outcome(ours, *case)[1:]))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for section in [each for each in sys.argv[1:] if not each.isdigit()] or [
        "risks",
        "costs",
        "fairness",
        "ablations",
    ]:
        globals()[section]()
