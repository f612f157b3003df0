"""Effects that are linear functionals of a fitted curve.

Each takes an estimator and the data of its `fit`, and the keywords of `Options`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from attrs import evolve

from iv.inference.effect import Effect
from iv.inference.estimands import Estimand
from iv.inference.scores import cross_fit, effect_of
from iv.inference.setup import Setup
from iv.model.declaration import Unknown, linear_terms
from iv.model.residual import Residual, Term
from oracles import Array
from saddleplay.tables.table import Table

_SMOOTH_STEP, _ROUGH_STEP = 1e-3, 0.25  # in standard deviations of the column
_MASS_POINT = 0.02  # of the weight on one value, where a slope at that very point is not identified


def linear_functional(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    functional: Callable[[Unknown, Any], Residual],
    **keywords: Any,
) -> Effect:
    """E[m(g)], where `functional(g, X)` states m as a sum of columns or numbers times g(some rows).

    >>> from iv import LinearIV
    >>> z, confounder = np.random.default_rng(0).normal(size=(2, 5000))
    >>> x = z + confounder + 5
    >>> tenth_more = lambda g, x: g(1.1 * x) - g(x)
    >>> y = 2 * x + confounder
    >>> effect = linear_functional(LinearIV(), x, y, instruments=z, functional=tenth_more)
    >>> round(effect.estimate, 1)
    1.0
    """
    setup = Setup.of(estimator, X, y, keywords)
    terms = linear_terms(lambda g: functional(g, setup.argument))
    estimand = Estimand.of(setup, "Linear functional", "the stated functional")
    return effect_of(cross_fit(setup, terms, "functional"), estimand, setup)


def average_derivative(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    column: Any = None,
    step: float | None = None,
    **keywords: Any,
) -> Effect:
    """E[g(X + step) − g(X − step)] / (2·step), along one `column`, by name or position.

    The column is by default the only endogenous one. The step is by default a thousandth of its
    standard deviation. For trees and other classes that may jump, and for a flexible model of a
    column with mass points, it is a quarter, rounded to whole gaps between its values. A flexible
    model's difference stops at the ends of the column's range.

    >>> from iv import MinimaxIV
    >>> z, confounder = np.random.default_rng(0).normal(size=(2, 3000))
    >>> x = 2 * z + confounder + 1
    >>> effect = average_derivative(MinimaxIV(), x, x**2 + confounder, instruments=z)
    >>> low, high = effect.conf_int(0.95)
    >>> low < 2 < high
    True
    """
    setup = Setup.of(estimator, X, y, keywords)
    table, key = treatment(setup, column)
    terms, step = derivative(setup, table, key, step)
    name = table.name_of(key)
    estimand = Estimand.of(setup, "Average derivative", f"the slope of {setup.outcome} in {name}")
    return evolve(effect_of(cross_fit(setup, terms, name), estimand, setup), step=step)


def derivative(
    setup: Setup, table: Table, key: Any, step: float | None
) -> tuple[list[Term], float]:
    """The terms of a difference quotient along one column, and its half-width."""
    values, weights = table.numbers(key), setup.problem.domains[setup.target].supports[setup.slot]
    used = values[setup.problem.counted][weights > 0]
    _, codes = np.unique(used, return_inverse=True)
    heaped = np.bincount(codes, weights[weights > 0])[np.bincount(codes) > 1].max(initial=0)
    coarse = _may_jump(setup, table, key) or (setup.problem.is_flexible and heaped > _MASS_POINT)
    if step is None:
        if term := table.jump_in(key):
            raise ValueError(
                f"The term {term} jumps as {key} changes, so it has no slope. Use shift_effect or"
                " contrast_effect, or give a step."
            )
        step = _default_step(used, weights[weights > 0], coarse)
    if not 0 < step < np.inf:
        raise ValueError(f"step must be a positive number, but is {step!r}.")
    low, high = values - step, values + step
    if setup.problem.is_flexible:
        # The data say nothing of g past their range, so at its ends the difference is one-sided.
        low = np.where(values >= used.min(), low.clip(min=used.min()), low)
        high = np.where(values <= used.max(), high.clip(max=used.max()), high)
    return difference(table.changed(key, low), table.changed(key, high), high - low), step


def _may_jump(setup: Setup, table: Table, key: Any) -> bool:
    """Trees predict what the controls do, whatever the class."""
    domain, equations = setup.problem.domains[setup.target], setup.problem.equations
    controls = domain.encoder.schema.origins[domain.encoder.kept][~domain.endogenous]
    rough = equations is not None and equations[setup.target].learned.rough
    return not domain.unknown.learner.is_continuous or bool(
        rough and set(controls) & set(table.dependents(key))
    )


def _default_step(values: Array, weights: Array, coarse: bool) -> float:
    spread = float(np.cov(values, aweights=weights, ddof=0) ** 0.5)
    if not coarse:
        return spread * _SMOOTH_STEP
    # A tree jumps midway between two values, so on a grid only whole gaps measure its slope.
    step, gaps = spread * _ROUGH_STEP, np.diff(np.unique(values))
    gaps = gaps[gaps > 1e-9 * spread]  # the others are rounding
    gap = float(np.quantile(gaps, 0.5, method="lower"))
    return gap * max(round(step / gap), 1) if gap > step / 10 else step


def shift_effect(
    estimator: Any, X: Any, y: Any, *, shift: Any, column: Any = None, **keywords: Any
) -> Effect:
    """E[g(X + shift) − g(X)], for a `shift` of one `column`: a number, or one for each row.

    >>> from iv import MinimaxIV
    >>> z, confounder = np.random.default_rng(0).normal(size=(2, 3000))
    >>> x = 2 * z + confounder
    >>> round(shift_effect(MinimaxIV(), x, 3 * x + confounder, instruments=z, shift=2).estimate)
    6
    """
    setup = Setup.of(estimator, X, y, keywords)
    table, key = treatment(setup, column)
    moves = shift if np.isscalar(shift) else setup.data.whole(shift, "shift").numbers(0)
    terms = difference(table, table.changed(key, table.numbers(key) + moves))
    name = f"{table.name_of(key)} {format(shift, '+g') if np.isscalar(shift) else 'shifted'}"
    quantity = f"the change in {setup.outcome} when {table.name_of(key)} is shifted"
    estimand = Estimand.of(setup, "Effect of a shift", quantity)
    return effect_of(cross_fit(setup, terms, name), estimand, setup)


def contrast_effect(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    column: Any = None,
    values: tuple[Any, Any] = (0, 1),
    **keywords: Any,
) -> Effect:
    """E[g(X with `column` at values[1]) − g(X with it at values[0])]. They may be text labels.

    For a continuous column this asks for g at two points, so the interval leans on g's smoothness.

    >>> from iv import MinimaxIV
    >>> z, confounder = np.random.default_rng(0).normal(size=(2, 5000))
    >>> treated = 2 * (z > 0) + confounder > 1
    >>> effect = contrast_effect(MinimaxIV(), treated, 3 * treated + confounder, instruments=z > 0)
    >>> round(effect.estimate)
    3
    """
    setup = Setup.of(estimator, X, y, keywords)
    table, key = treatment(setup, column)
    (before, after), terms = values, contrast(setup, table, key, values)
    name = f"{table.name_of(key)}: {after} vs {before}"
    quantity = (
        f"the change in {setup.outcome} as {table.name_of(key)} goes from {before} to {after}"
    )
    estimand = Estimand.of(setup, "Average contrast", quantity)
    return effect_of(cross_fit(setup, terms, name), estimand, setup)


def contrast(setup: Setup, table: Table, key: Any, values: tuple[Any, Any]) -> list[Term]:
    """The terms of the change between two values of a column. Only a line is known past the
    data."""
    if table.is_numeric(key) and (setup.problem.is_flexible or not table.is_plain(key)):
        own = table.numbers(key)[setup.problem.counted]
        low, high = np.nanmin(own), np.nanmax(own)
        if not low <= min(values) <= max(values) <= high:
            raise ValueError(
                f"values is {values}, but {table.name_of(key)} runs from {low:g} to {high:g}. Pass"
                " values= within that range."
            )
    return difference(table.changed(key, values[0]), table.changed(key, values[1]))


def difference(before: Table, after: Table, divisor: Array | float = 1.0) -> list[Term]:
    """The terms of (g(after) − g(before)) / divisor."""
    return [Term((1 / divisor,), None, after), Term((-1 / divisor,), None, before)]


def treatment(setup: Setup, column: Any) -> tuple[Table, Any]:
    """The unknown's argument on all the user's rows, and the key of a column that it reads."""
    table, domain = setup.data.whole(setup.argument, "X"), setup.problem.domains[setup.target]
    origins = np.array([origin for origin, _ in domain.encoder.keys])
    if column is None:
        candidates = origins[domain.endogenous] if domain.endogenous.any() else origins
        if len(keys := table.sources(np.unique(candidates).tolist())) != 1:
            raise ValueError(f"Say which of {keys} to move, with column=.")
        (column,) = keys
    if equations := setup.problem.equations:
        origins = origins[~equations[setup.target].absorbed]
    if lost := set(table.dependents(column)) - set(origins.tolist()):
        raise ValueError(
            f"{table.title(min(lost))} is constant, a linear function of other columns, or absorbed"
            " by fixed effects, so its own effect cannot be estimated."
        )
    return table, column
