"""The effect of a treatment on the quantiles of an outcome, among those whom an offer moves."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from attrs import evolve
from sklearn.linear_model import LogisticRegression

from iv.estimators.base import MomentEstimator, warn_of_solution
from iv.estimators.nonlinear import listed_quantiles
from iv.estimators.single import MinimaxIV
from iv.first_stage.overlap import OverlapWarning
from iv.first_stage.strength import STRONG_F
from iv.inference.causal import binary, read_tables
from iv.inference.effect import Effect
from iv.inference.estimands import Estimand
from iv.inference.scores import Score, effect_of
from iv.inference.setup import Setup
from iv.model.clusters import freedom_of
from iv.model.declaration import Condition, Parameter
from iv.model.equation import Equation
from iv.regression.rank_powers import RankPowers
from iv.solution import Solution
from oracles import Array
from saddleplay.linalg import effective_rows, standardized
from saddleplay.tables.table import Table
from saddleplay.threads import one_blas_thread

_LEAST_ODDS = 0.01  # past this, one row would stand for more than a hundred
_ASSUMPTIONS = (
    "Given the controls, the instrument is as good as random, acts only through the treatment, and"
    " moves nobody the other way.",
)


class WeightedQuantile(MomentEstimator):
    """The t with E[X·(1{y ≤ t} − quantile) + offset] = 0, for weights X of either sign."""

    quantile: float = 0.5

    def declare(self, X: Any, y: Any, offset: Any = 0.0) -> Condition:
        return Condition(((Parameter("a quantile") >= y) - self.quantile) * X + offset)


def local_quantile_effect(
    treatment: Any,
    y: Any,
    *,
    instrument: Any,
    controls: Any = None,
    quantile: Any = 0.5,
    sample_weight: Any = None,
    clusters: Any = None,
) -> Effect:
    """A quantile of y(1) less that of y(0), among the compliers, for one `quantile` or several.

    The `treatment` and the `instrument` are columns of zeros and ones. These are quantiles over all
    the compliers together, where those of `QuantileIV` hold the controls fixed. Each is the t at
    which the instrument has no effect on 1{treatment = d}·(1{y ≤ t} − quantile). That effect is
    estimated with the instrument's odds and a regression, so that an error in one is not enough to
    bias it.

    >>> z, rank = np.random.default_rng(0).normal(size=(2, 20_000))
    >>> d = (z > 0) & (np.arange(20_000) % 3 > 0)
    >>> y = (1 + d) * rank + 2 * d
    >>> local_quantile_effect(d, y, instrument=z > 0, quantile=[0.16, 0.84]).estimate.round()
    array([1., 3.])
    """
    D, Z, W = read_tables(treatment=treatment, instrument=instrument, controls=controls)
    quantiles, X = listed_quantiles(quantile), Table.join([D, W], "the treatment and controls")
    keywords = {
        "instruments": Z,
        "sample_weight": sample_weight,
        "clusters": clusters,
        "n_folds": 1,
    }
    setup = Setup.of(MinimaxIV(endogenous=[0]), X, y, keywords)
    (equation,), counted = setup.problem.equations or [], setup.problem.counted
    if equation.fixed_effects:
        raise ValueError(
            "local_quantile_effect cannot absorb fixed effects, as each row needs the odds of its"
            " instrument. Keep a text control to 50 levels."
        )
    treated, offered = (binary(each.take(counted)) == 1 for each in (D, Z))
    with one_blas_thread():
        odds, notes = _propensity(equation, offered)
        terms = np.column_stack([odds, equation.learned.predictions, equation.controls])
        terms = RankPowers.of(terms, equation.weights, degree=2).orthonormal(
            terms, equation.weights
        )(terms)
        contrast, scores = np.where(offered, 1 / odds, -1 / (1 - odds)), {}
        leverages = (equation.weights * contrast**2)[:, None]
        freedom = float(freedom_of(equation.clusters.effective([(slice(None), leverages)]))[0])
        for label, level in quantiles.items():
            before, after = (
                _of_arm(equation, arm, level, offered, contrast, terms)
                for arm in (~treated, treated)
            )
            score = evolve(after - before, freedom=freedom, weak=setup.staged.strength < STRONG_F)
            influence = np.broadcast_to(
                score.influence, (len(equation.clusters.ways), 1, len(odds))
            )
            scores[label] = evolve(score, influence=influence, notes=[*notes, *score.notes])
    quantity = f"the change in a quantile of {setup.outcome} among those whom the instrument moves"
    effect = effect_of(scores, Estimand("Local quantile effect", quantity, _ASSUMPTIONS), setup)
    return evolve(effect, facts={k: v for k, v in effect.facts.items() if k != "Estimator"})


def _propensity(equation: Equation, offered: Array) -> tuple[Array, list[str]]:
    """P(offered | controls), by a logistic regression on them and on what the first stage predicts
    from them out of sample. Also any note on where it is nearly certain."""
    weights = equation.weights
    columns = standardized(np.hstack([equation.controls, equation.learned.predictions]), weights)
    if not columns.size:
        return np.full(len(weights), weights @ offered), []
    model = LogisticRegression(solver="newton-cholesky")
    odds = model.fit(columns, offered, weights * effective_rows(weights)).predict_proba(columns)[
        :, 1
    ]
    kept, notes = odds.clip(_LEAST_ODDS, 1 - _LEAST_ODDS), []
    if (share := weights @ (kept != odds)) > _LEAST_ODDS:
        notes.append(
            f"The controls all but decide the instrument on {share:.0%} of the rows. Their odds are"
            " held at 1 to 99, so the estimate extends the other rows' effects to them."
        )
        warnings.warn(notes[0], OverlapWarning, stacklevel=3)
    return kept, notes


def _of_arm(
    equation: Equation, arm: Array, level: float, offered: Array, contrast: Array, terms: Array
) -> Score:
    """The compliers' quantile under one treatment. A first estimate says where to regress."""
    weights, y = equation.weights, equation.outcome.copy()
    y[~arm] = np.resize(y[arm], np.sum(~arm))  # so that only this arm's outcomes set the bandwidth

    def solve(offset: Any) -> Solution:
        model = WeightedQuantile(quantile=level)
        staged, _ = model.prepare(contrast * arm, y, weights, None, {"offset": offset})
        return model.solve(staged, warn=False)

    first: Any = solve(0.0).parameters
    target, means = arm * ((y <= first.estimates[0]) - level), []
    for rows in ~offered, offered:
        roots = np.sqrt(weights[rows])
        means.append(
            terms @ np.linalg.lstsq(terms[rows] * roots[:, None], target[rows] * roots, 1e-3)[0]
        )
    solution = solve(means[1] - means[0] - contrast * np.where(offered, means[1], means[0]))
    warn_of_solution(solution, stacklevel=4)
    fit: Any = solution.parameters
    notes = [*filter(None, [solution.shortfall]), *solution.notes]
    return Score(fit.estimates, fit.influence.T[None], np.inf, notes=notes)
