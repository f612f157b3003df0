"""Treatment effects that are identified by proxies, or by joining two samples.

Each arranges its data as one or two moment conditions, and takes the keywords of `Options`. The
treatment is a column of zeros and ones.
"""

from typing import Any

import numpy as np
from sklearn.base import clone

from iv.estimators.nested import NestedEquations
from iv.estimators.single import SingleEquation
from iv.inference.effect import Effect
from iv.inference.estimands import Estimand
from iv.inference.functionals import difference
from iv.inference.labels import refuse_later_groups
from iv.inference.scores import cross_fit, effect_of
from iv.inference.setup import Setup
from iv.model.residual import Term
from oracles import Array
from saddleplay.tables.table import Table, check_aligned

_PROXIES = (
    "The treatment does not affect the outcome proxies, nor the treatment proxies the outcome.",
    "The proxies are related only through the unobserved confounder, and reflect all of it.",
)
_PROXIMAL = Estimand("Proximal treatment effect", "the mean effect of the treatment", _PROXIES)
_MEDIATION = Estimand(
    "Proximal mediation",
    "the treatment's mean effect, and its parts that bypass and pass through the mediators",
    (*_PROXIES, "No proxy affects the mediators, or is affected by them."),
)
_RANDOM = "Given the controls, the experiment assigned the treatment at random."
_LONG_TERM = {
    "surrogacy": Estimand(
        "Long-term effect",
        "the treatment's mean effect on the outcome, over the experiment's rows",
        (_RANDOM, "It acts only through the surrogates, which predict alike in both samples."),
    ),
    "latent": Estimand(
        "Long-term effect",
        "the treatment's mean effect on the outcome, over the observational rows",
        (_RANDOM, "Whatever confounds it with the outcome elsewhere shows in the surrogates."),
    ),
}


def proximal_effect(
    estimator: Any,
    treatment: Any,
    y: Any,
    *,
    outcome_proxies: Any,
    treatment_proxies: Any,
    controls: Any = None,
    **keywords: Any,
) -> Effect:
    """E[y(1) − y(0)], where an unobserved confounder has proxies.

    The `outcome_proxies` W are not affected by the treatment D, and the `treatment_proxies` Z do
    not affect y. A single-equation `estimator` fits E[y − g(D, W, X) | D, Z, X] = 0, and the effect
    is E[g(1, W, X) − g(0, W, X)].

    >>> from iv import LinearIV
    >>> hidden, w, z, noise = np.random.default_rng(0).normal(size=(4, 10_000))
    >>> d = hidden + noise > 0
    >>> proxies = {"outcome_proxies": hidden + w, "treatment_proxies": hidden + z}
    >>> round(proximal_effect(LinearIV(), d, 2 * d + 3 * hidden, **proxies).estimate)
    2
    """
    D, W, Z, X = read_tables(
        treatment=treatment,
        outcome_proxies=outcome_proxies,
        treatment_proxies=treatment_proxies,
        controls=controls,
    )
    binary(D)
    regressors = Table.join([D, W, X], "the treatment, outcome_proxies and controls")
    model = _require(estimator, SingleEquation).set_params(
        endogenous=[1 + j for j in range(len(W.columns))]
    )
    setup = Setup.of(model, regressors, y, keywords | {"instruments": Z})
    terms = difference(regressors.changed(0, 0), regressors.changed(0, 1))
    return effect_of(cross_fit(setup, terms, "effect"), _PROXIMAL, setup)


def proximal_mediation(
    estimator: Any,
    treatment: Any,
    y: Any,
    *,
    mediators: Any,
    outcome_proxies: Any,
    treatment_proxies: Any,
    controls: Any = None,
    **keywords: Any,
) -> Effect:
    """The direct effect θ₁₀ − θ₀₀, the indirect θ₁₁ − θ₁₀ through `mediators` M, and the total.

    θₐₑ = E[y(a, M(e))] = E[h(W, X)], where a nested `estimator` fits E[y − g(W, M, X) | Z, M, X] =
    0 on the rows with D = a, and E[g − h(W, X) | Z, X] = 0 on those with D = e. The proxies are as
    for `proximal_effect`, and neither kind affects M or is affected by it.

    >>> from iv import NestedMinimaxIV
    >>> from oracles import Features
    >>> hidden, w, z, *noise = np.random.default_rng(0).normal(size=(5, 20_000))
    >>> d = hidden + noise[0] > 0
    >>> m = 2 * d + hidden + noise[1]
    >>> proxies = {"outcome_proxies": hidden + w / 2, "treatment_proxies": hidden + z / 2}
    >>> linear = NestedMinimaxIV(learner=Features(), adversary=Features())
    >>> proximal_mediation(linear, d, d + m + hidden, mediators=m, **proxies).estimate.round()
    array([1., 2., 3.])
    """
    D, M, W, Z, X = read_tables(
        treatment=treatment,
        mediators=mediators,
        outcome_proxies=outcome_proxies,
        treatment_proxies=treatment_proxies,
        controls=controls,
    )
    treated, proxies = binary(D), list(range(len(W.columns)))
    model = _require(estimator, NestedEquations).set_params(
        endogenous=proxies, bridge_endogenous=proxies
    )
    final = Table.join([W, X], "the outcome_proxies and controls")
    bridge = Table.join([W, M, X], "the outcome_proxies, mediators and controls")
    data = keywords | {"instruments": Z, "bridge": bridge, "bridge_instruments": Z}
    setups, means = [], []
    for a, e in (0, 0), (1, 0), (1, 1):
        subsets = treated == a, treated == e
        setups.append(Setup.of(model, final, y, data | {"subsets": subsets}, warn=a == e))
        everyone = np.ones(len(setups[-1].problem), bool)
        refuse_later_groups(setups[-1], M, everyone)
        means.append(cross_fit(setups[-1], [Term((), None, final)], "", everyone))
    pairs = {"direct": (1, 0), "indirect": (2, 1), "total": (2, 0)}
    parts = {
        f"{name}, {group}" if group else name: means[after][group] - means[before][group]
        for name, (after, before) in pairs.items()
        for group in means[0]
    }
    weakest = min(setups, key=lambda each: each.staged.strength)
    # Unlike medians, the means over the repeats add up.
    return effect_of(parts, _MEDIATION, weakest, np.mean)


def long_term_effect(
    estimator: Any,
    treatment: Any,
    y: Any,
    *,
    surrogates: Any,
    experimental: Any,
    controls: Any = None,
    model: str = "surrogacy",
    **keywords: Any,
) -> Effect:
    """The effect on a long-term y, which only an observational sample records.

    The mask `experimental` marks the rows of an experiment, which recorded the short-term
    `surrogates` S. A nested `estimator` regresses y on (S, X) outside the experiment, and that fit
    on (D, X) within it.

    With `model="surrogacy"`, D affects y only through S. It may be missing outside the experiment,
    and the effect is the mean over the experiment's rows. With "latent", whatever confounds D and y
    shows in S. D then joins the first regression, and the mean is over the observational rows.

    >>> from iv import NestedMinimaxIV
    >>> coin, s, noise = np.random.default_rng(0).normal(size=(3, 4000))
    >>> d, trial = coin > 0, np.arange(4000) < 2000
    >>> y = np.where(trial, np.nan, 3 * (s + d) + noise)
    >>> effect = long_term_effect(NestedMinimaxIV(), d, y, surrogates=s + d, experimental=trial)
    >>> round(effect.estimate)
    3
    """
    if model not in _LONG_TERM:
        raise ValueError(f"model must be 'surrogacy' or 'latent', but is {model!r}.")
    D, S, G, X = read_tables(
        treatment=treatment, surrogates=surrogates, experimental=experimental, controls=controls
    )
    trial, is_latent = binary(G) == 1, model == "latent"
    binary(D, trial | is_latent)
    final = Table.join([D, X], "the treatment and controls")
    bridge = Table.join([S, D if is_latent else None, X], "the surrogates and controls")
    nested = _require(estimator, NestedEquations).set_params(endogenous=[], bridge_endogenous=[])
    setup = Setup.of(nested, final, y, keywords | {"bridge": bridge, "subsets": (~trial, trial)})
    terms = difference(final.changed(0, 0), final.changed(0, 1))
    refuse_later_groups(setup, S, trial[setup.problem.counted])
    population = (trial != is_latent)[setup.problem.counted]
    return effect_of(cross_fit(setup, terms, "effect", population), _LONG_TERM[model], setup)


def read_tables(**given: Any) -> list[Any]:
    """Each argument as a table, but `controls` may be None."""
    tables = [None if k == "controls" and v is None else Table.read(v, k) for k, v in given.items()]
    check_aligned(*filter(None, tables))
    return tables


def binary(table: Table, used: Array | None = None) -> Array:
    """A column of zeros and ones."""
    values = table.vector(used)
    if set(np.unique(values).tolist()) != {0, 1}:
        raise ValueError(f"{table.label} must hold both zeros and ones, and nothing else.")
    return values


def _require(estimator: Any, kind: type) -> Any:
    if not isinstance(estimator, kind):
        example = "MinimaxIV()" if kind is SingleEquation else "NestedMinimaxIV()"
        raise TypeError(
            f"This effect needs an estimator like {example}, not {type(estimator).__name__}."
        )
    return clone(estimator)
