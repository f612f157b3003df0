"""How often 95% intervals and bands hold the truth, with default settings but one draw of folds.

Usage: python -m benchmarks.coverage [replications] [design names]. Finished rows are kept in
.cache/coverage.
"""

import sys
import warnings
from functools import partial

import numpy as np
from scipy.special import expit, ndtr

import iv
from benchmarks.timing import header, row

ROWS = 1000
ONCE = {"n_repeats": 1}
SPREAD = (1 + 0.7**2 + 0.5**2) ** 0.5  # of the treatment in `instrumented`
CURVES = {
    "smooth": (lambda x: np.sin(x) + x / 2, lambda x: np.cos(x) + 0.5),
    "kinked": (lambda x: 1.5 * np.maximum(x - 0.3, 0), lambda x: 1.5 * (x > 0.3)),
}
MEAN_SLOPES = {"smooth": np.exp(-(SPREAD**2) / 2) + 0.5, "kinked": 1.5 * ndtr(-0.3 / SPREAD)}


def instrumented(curve, noise, seed):
    rng, clusters = np.random.default_rng(seed), np.arange(ROWS) // 10
    z, hidden, v, e = draws = rng.normal(size=(4, ROWS))
    data = {}
    if noise == "clustered":
        draws[:] = (draws + rng.normal(size=(4, ROWS // 10))[:, clusters]) / 2**0.5
        data["clusters"] = clusters
    if noise == "shared":  # one value of the instrument, and one shock, in each of 40 clusters
        data["clusters"] = clusters = np.arange(ROWS) % 40
        z, shock = rng.normal(size=(2, 40))[:, clusters]
        hidden = (hidden + shock) / 2**0.5
    x = z + 0.7 * hidden + 0.5 * v
    if noise == "faint":  # a first-stage F near 30
        z = 0.23 * z + rng.normal(size=ROWS)
    y = (
        CURVES[curve][0](x)
        + 0.8 * hidden
        + e * (0.3 + 0.7 * np.abs(z) if noise == "uneven" else 0.6)
    )
    return curve, data | {"X": x, "y": y, "instruments": z}


def proxies(rng):
    hidden, control, w, z = rng.normal(size=(4, ROWS))
    treated = rng.random(ROWS) < expit(0.6 * hidden + 0.4 * control)
    return (
        hidden,
        control,
        {
            "treatment": treated,
            "controls": control,
            "outcome_proxies": hidden + 0.3 * control + 0.6 * w,
            "treatment_proxies": hidden + 0.4 * treated + 0.6 * z,
        },
    )


def proximal(seed):
    rng = np.random.default_rng(seed)
    hidden, control, data = proxies(rng)
    y = data["treatment"] * (1 + 0.5 * control) + np.sin(control) + hidden + rng.normal(size=ROWS)
    return iv.proximal_effect, data | {"y": y} | ONCE, {"effect": 1.0}


def mediation(seed):
    rng = np.random.default_rng(seed)
    hidden, control, data = proxies(rng)
    treated = data["treatment"]
    mediator = 0.5 * treated + 0.5 * hidden + rng.normal(size=ROWS)
    y = (
        treated
        + mediator * (0.6 + 0.4 * treated)
        + 0.3 * control**2
        + hidden
        + rng.normal(size=ROWS)
    )
    truths = {"direct": 1.0, "indirect": 0.5, "total": 1.5}
    return iv.proximal_mediation, data | {"y": y, "mediators": mediator} | ONCE, truths


def long_term(seed):
    rng = np.random.default_rng(seed)
    control, s, e = rng.normal(size=(3, ROWS))
    trial = rng.random(ROWS) < expit(0.4 * control)
    treated = rng.random(ROWS) < np.where(trial, 0.5, expit(control))
    surrogate = 0.8 * treated + 0.5 * control + s
    y = np.where(trial, np.nan, surrogate + 0.25 * (surrogate - 0.5 * control) ** 2 + e)
    data = {"treatment": treated, "y": y, "surrogates": surrogate, "controls": control}
    return (
        iv.long_term_effect,
        data | {"experimental": trial} | ONCE,
        {"effect": 0.8 + 0.25 * 0.8**2},
    )


class TwoCurves(iv.MomentEstimator):
    """y = base(control) + factor·effect(X) + noise."""

    predicts = "effect"

    def declare(self, X, y, control, factor, instrument):
        residual = y - iv.Unknown("base")(control) - factor * iv.Unknown("effect")(X)
        return iv.Condition(residual, given=np.column_stack([control, instrument]))


def varying_effect(seed):
    hidden, control, noise, coin = np.random.default_rng(seed).normal(size=(4, ROWS))
    treated = 1.0 * (1.5 * (coin > 0) + 0.7 * hidden + 0.5 * noise > 0.75)
    y = (1 + np.tanh(control)) * treated + control**2 / 2 + hidden
    data = {"X": control, "y": y, "control": control, "factor": treated, "instrument": coin > 0}
    return iv.linear_functional, data | {"functional": lambda g, X: g(X)} | ONCE, {"effect": 1.0}


def additive(seed):
    hidden, control, noise, z = np.random.default_rng(seed).normal(size=(4, ROWS))
    x = 0.4 * z + 0.7 * hidden + 0.5 * noise + np.cos(2 * control)
    y = x + np.sin(control) + 0.2 * np.cos(2 * control) + hidden
    data = {"X": x, "y": y, "control": control, "factor": 1.0, "instrument": z}
    return iv.average_derivative, data | ONCE, {"slope": 1.0}


class PolicyValue(iv.MomentEstimator):
    """The discounted value of a policy, from the logs of another."""

    def declare(self, X, y, following, ratio):
        value = iv.Unknown("value")
        return iv.Condition(ratio * (y + 0.5 * value(following)) - value(X), given=X)


def policy_value(seed):
    """The reward is the state's square. The policy always brakes, and the logs at random."""
    state, noise, coin = np.random.default_rng(seed).normal(size=(3, ROWS))
    following = np.where(coin > 0, 0.5, 1.0) * state + 0.3 * noise
    data = {"X": state, "y": state**2, "following": following, "ratio": 2.0 * (coin > 0)}
    truth = (1 + 0.3**2) / (1 - 0.5 * 0.5**2)
    return iv.linear_functional, data | {"functional": lambda v, X: v(X)} | ONCE, {"value": truth}


def derivative(curve, noise, seed):
    return (
        iv.average_derivative,
        instrumented(curve, noise, seed)[1] | ONCE,
        {"slope": MEAN_SLOPES[curve]},
    )


def interval_covers(estimator, design):
    function, data, truths = design
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", iv.WeakInstrumentWarning)
        effect = function(estimator, **data)
    ends, measured = np.reshape(effect.conf_int(0.95), (-1, 2)), {}
    for (name, truth), estimate, (low, high) in zip(
        truths.items(), effect.estimates, ends, strict=True
    ):
        measured[name] = low <= truth <= high, high - low, estimate - truth
    return measured


def varying_slope(seed):
    z, hidden, age, e = np.random.default_rng(seed).normal(size=(4, ROWS))
    x = z + 0.7 * hidden
    y = x * np.tanh(age) + np.abs(age) + hidden + e / 2
    return {"X": np.column_stack([x, age]), "y": y, "instruments": z, "along": age} | ONCE


def curve_covers(estimator, data):
    curve = iv.effect_curve(estimator, **data)
    return _covers("effect", curve, np.tanh(curve.x))


def _covers(name, band, truth):
    errors, measured = np.sqrt(np.mean((band.estimate - truth) ** 2)), {}
    for kind, share in ("uniform", np.all), ("pointwise", np.mean):
        low, high = getattr(band, kind)
        covered = share((low <= truth) & (truth <= high))
        measured[f"{name}, {kind}"] = covered, np.mean(high - low), errors
    return measured


def band_covers(estimator, design):
    curve, data = design
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", iv.WeakInstrumentWarning)
        band, measured = iv.confidence_band(estimator, **data), {}
    for name, own, truth in zip(("curve", "slope"), (band, band.slope), CURVES[curve], strict=True):
        if (curve, name) != ("kinked", "slope"):  # no continuous band can hold a jump
            measured |= _covers(name, own, truth(own.x))
    return measured


SETTINGS = [
    ("smooth", "even"),
    ("kinked", "even"),
    ("smooth", "uneven"),
    ("smooth", "clustered"),
    ("smooth", "shared"),
    ("smooth", "faint"),
]
STUDIES = {
    **{
        f"derivative-{curve}-{noise}": (
            partial(derivative, curve, noise),
            iv.MinimaxIV(),
            interval_covers,
        )
        for curve, noise in SETTINGS
    },
    "derivative-forest": (partial(derivative, "smooth", "even"), iv.EnsembleIV(), interval_covers),
    "declared-varying": (varying_effect, TwoCurves(), interval_covers),
    "declared-additive": (additive, TwoCurves(), interval_covers),
    "declared-policy": (policy_value, PolicyValue(), interval_covers),
    "proximal": (proximal, iv.MinimaxIV(), interval_covers),
    "mediation": (mediation, iv.NestedMinimaxIV(), interval_covers),
    "long-term": (long_term, iv.NestedMinimaxIV(), interval_covers),
    "effect-curve": (varying_slope, iv.MinimaxIV(endogenous=[0]), curve_covers),
    **{
        f"band-{curve}-{noise}": (partial(instrumented, curve, noise), iv.MinimaxIV(), band_covers)
        for curve, noise in SETTINGS
    },
}


def main(replications, names):
    header("Design", "Target", "Coverage", "Median width", "Mean error", "RMS error")
    for name in (name for name in STUDIES if name.startswith(tuple(names) or "")):
        design, estimator, measure = STUDIES[name]
        table = iv.monte_carlo(
            {name: design},
            {"default": estimator},
            measure,
            replications,
            cache=".cache/coverage",
            n_jobs=-1,
        )
        for target in table.columns[3:]:
            covered, width, error = np.array(table[target].tolist(), float).T
            mean = error.mean() if measure is interval_covers else ""
            row(
                name,
                target,
                f"{covered.mean():.1%}",
                np.median(width),
                mean,
                np.mean(error**2) ** 0.5,
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500, sys.argv[2:])
