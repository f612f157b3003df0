"""How often default fits are far from the truth, on data with the traits of real data.

Usage: python -m benchmarks.iv_trust [mixed | redrawn | observed | published | effects]
An error is in standard errors of the reference, which is 2SLS that is told the controls' part of y.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd

import iv
from benchmarks import realistic_designs as designs
from benchmarks.published_designs import PUBLISHED
from benchmarks.timing import header, row, timed

ESTIMATORS = {"MinimaxIV": iv.MinimaxIV(), "EnsembleIV": iv.EnsembleIV(random_state=0)}
FIRST_SEED = 10_000  # the defaults were chosen on seeds below 6,000
FAR = 4.0


def errors(estimator, case):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        (slope, error), model = case.reference(), case.fit(estimator)
    own = case.mean_slope(model)
    return {"own": (own - case.slope) / error, "reference": (slope - case.slope) / error}


def with_traits(estimator, case):
    if case.data.x.equals(case.data.z):  # with perfect compliance, x would instrument itself
        return {}
    return errors(estimator, case) | case.traits


def study(draws, measure, count):
    seeds = range(FIRST_SEED, FIRST_SEED + count)
    table = iv.monte_carlo(draws, ESTIMATORS, measure, seeds, n_jobs=-1).dropna(subset="own")
    return table.groupby(["design", "estimator"], sort=False)


def mixed():
    draws = {
        "Listed": designs.mixed,
        "Held out": partial(designs.mixed, kinds=designs.HELD_OUT_CONTROLS),
    }
    header("Controls", "Estimator", "Far", "The reference", "Worst trait", "Median error ratio")
    for names, table in study(draws, with_traits, 300):
        far = table[["own", "reference"]].abs() > FAR
        by_trait = pd.concat({k: far.own.groupby(table[k]).mean() for k in designs.TRAITS})
        worst = f"{by_trait.max():.0%} ({by_trait.idxmax()[0]}: {by_trait.idxmax()[1]})"
        ratio = table.own.abs().median() / table.reference.abs().median()
        row(*names, *(f"{share:.1%}" for share in far.mean()), worst, f"{ratio:.2f}")


def redrawn():
    draws = {name: partial(designs.redrawn, name) for name in designs.REAL}
    cells = {name: [] for name in draws}
    for (name, _), table in study(draws, errors, 60):
        ratio = table.own.abs().median() / table.reference.abs().median()
        cells[name] += [f"{table.own.median():+.2f}", f"{ratio:.2f}"]
    header("Data", *(f"{e}: {what}" for e in ESTIMATORS for what in ("bias", "error ratio")))
    for name, own in cells.items():
        row(name, *own)


def observed():
    warnings.simplefilter("ignore")
    header("Data", "2SLS", *(f"{e}: {what}" for e in ESTIMATORS for what in ("curve", "debiased")))
    for name in designs.REAL:
        case = designs.observed(name)
        cells = [case.mean_slope(case.fit(iv.LinearIV()))]
        for model in map(case.fit, ESTIMATORS.values()):
            binary = case.data.x.nunique() == 2
            effect = (model.contrast_effect if binary else model.average_derivative)(n_jobs=-1)
            spread = np.sqrt(np.ravel(effect.covariance)[0])
            cells += [case.mean_slope(model, effect.step), f"{effect.estimate:.3g} ± {spread:.2g}"]
        row(name, *cells)


def published():
    header("Design", "Rows", "Published", *ESTIMATORS)
    for draw, (best, average) in PUBLISHED.items():
        draws = {n: partial(draw, n=n) for n in best}
        table = study(draws, lambda model, design: {"own": design.error(model)}, 40)
        found = table.own.apply(average)
        for n, error in best.items():
            row(draw.__name__.replace("_", " "), f"{n:,}", error, *found[n])


def panel(rows, units, seed=0):
    """Each unit's effect moves the instrument, the treatment and the outcome. The slope is one."""
    rng = np.random.default_rng(seed)
    unit, (z, hidden, w) = rng.integers(units, size=rows), rng.normal(size=(3, rows))
    effect = rng.normal(size=units)[unit]
    x = z + effect + hidden
    columns = {"x": x, "y": x + w + 2 * effect + hidden, "z": z + effect, "w": w, "unit": unit}
    return pd.DataFrame(columns | {"year": rng.integers(100, size=rows)})


def effects():
    import pyfixest

    warnings.filterwarnings("ignore", ".*singleton")
    header("Rows", "Effects", "Clusters", "pyfixest (s)", "LinearIV", *ESTIMATORS, "Gap in slope")
    for rows, units, factors, clusters in [
        (5000, 1000, ["unit"], "unit"),
        (200_000, 20_000, ["unit"], None),
        (200_000, 20_000, ["unit"], "unit"),
        (200_000, 20_000, ["unit", "year"], "unit"),
        (400_000, 900, ["unit"], None),
    ]:
        data, vcov = panel(rows, units), {"CRV1": clusters} if clusters else "hetero"
        theirs = partial(pyfixest.feols, f"y ~ w | {' + '.join(factors)} | x ~ z", data, vcov)
        formula = f"y ~ w + {' + '.join(f'C({name})' for name in factors)} + [x ~ z]"
        fits = [
            partial(iv.from_formula, formula, data, model, clusters=clusters)
            for model in (iv.LinearIV(), *ESTIMATORS.values())
        ]
        gap = abs(fits[0]().estimator.coef_[0] - theirs().coef()["x"])
        seconds = [timed(fit, 2.0)[0] for fit in (theirs, *fits)]
        levels = " and ".join(f"{data[name].nunique():,}" for name in factors)
        row(f"{rows:,}", levels, "yes" if clusters else "no", *seconds, f"{gap:.0e}")


if __name__ == "__main__":
    parts = {each.__name__: each for each in (mixed, redrawn, observed, published, effects)}
    for part in sys.argv[1:] or parts:
        parts[part]()
