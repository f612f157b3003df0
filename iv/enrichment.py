"""Curved terms that make a linear baseline safer and sharper, added where the data ask for them."""

from __future__ import annotations

import numpy as np
from attrs import evolve, frozen

from iv.equation import Equation
from iv.first_stage import STRONG_F, FirstStage, effective_rows
from oracles import Array, Features

_PRECISE_F = 100.0  # above this, a better first stage would barely move the baseline
_MOST_PRODUCTS = 200


@frozen(eq=False)
class Powers:
    """Squares and cubes of some standardised columns, held constant beyond the sample's range."""

    columns: Array
    exponents: Array
    mean: Array
    spread: Array
    low: Array
    high: Array

    def __call__(self, regressors: Array) -> Array:
        standard = (regressors[:, self.columns].clip(self.low, self.high) - self.mean) / self.spread
        return standard * standard * np.where(self.exponents == 3, standard, 1.0)

    def select(self, terms: Array) -> Powers:
        """Only these terms."""
        fields = self.columns, self.exponents, self.mean, self.spread, self.low, self.high
        return Powers(*(each[terms] for each in fields))


def enrich(equation: Equation) -> tuple[Equation, Powers]:
    """The equation with `Powers` of its controls appended, and with its strongest first stage.

    An instrument that depends on a control's square is valid only once that square is controlled
    for, which trees do too roughly. And a first stage may be mostly curved, or act through a
    control.
    """
    powers, weights = _confounding_powers(equation), equation.weights
    extra, count = powers(equation.regressors), np.count_nonzero(~equation.endogenous)
    controls, excluded = np.hsplit(equation.instruments, [count])
    treatments, stage = equation.regressors[:, equation.endogenous], equation.first_stage
    known, best = np.hstack([controls, extra]), excluded
    if extra.size:
        stage = FirstStage.of(known, excluded, treatments, weights)
    if stage.weakest < _PRECISE_F:
        ranks = _ranks(equation.instruments, weights)
        own = ranks[:, count:]
        graded = own[:, _has_many_values(excluded[weights > 0])]
        expansions = [np.hstack([graded**2, graded**3])]
        if count * own.shape[1] <= _MOST_PRODUCTS:
            expansions.append((own[:, :, None] * ranks[:, None, :count]).reshape(len(own), -1))
        for expansion in filter(np.size, expansions):
            wider = np.hstack([excluded, expansion])
            curved = FirstStage.of(known, wider, treatments, weights)
            if curved.weakest > max(stage.weakest, STRONG_F):
                stage, best = curved, wider
    enriched = evolve(
        equation,
        regressors=np.hstack([equation.regressors, extra]),
        instruments=np.hstack([known, best]),
        endogenous=np.append(equation.endogenous, np.zeros(extra.shape[1], bool)),
        first_stage=stage,
    )
    return enriched, powers


def _confounding_powers(equation: Equation) -> Powers:
    """The squares and cubes of controls that predict an instrument or an endogenous column."""
    regressors, weights = equation.regressors, equation.weights
    controls = np.flatnonzero(~equation.endogenous)
    columns = controls[_has_many_values(regressors[:, controls][weights > 0])].repeat(2)
    values = regressors[:, columns]
    mean = weights @ values
    spread = np.sqrt(weights @ (values - mean) ** 2)
    exponents = 2 + np.arange(len(columns)) % 2
    powers = Powers(columns, exponents, mean, spread, values.min(axis=0), values.max(axis=0))
    if not len(columns):
        return powers
    basis = Features().on(regressors[:, controls], weights).basis
    targets = np.hstack(
        [equation.instruments[:, len(controls) :], regressors[:, equation.endogenous]]
    )
    terms, targets = (m - basis @ ((basis.T * weights) @ m) for m in (powers(regressors), targets))
    weighted = terms.T * weights
    # Robust t², so that one far-out row cannot pass, against a bar that noise almost never clears.
    statistics = (weighted @ targets) ** 2 / np.maximum(weighted**2 @ targets**2, 1e-300)
    passes = statistics.max(axis=1, initial=0) > 2 * np.log(effective_rows(weights))
    return powers.select(passes & (weights @ terms**2 > 1e-10))


def _has_many_values(columns: Array) -> Array:
    return ((columns > columns.min(axis=0)) & (columns < columns.max(axis=0))).any(axis=0)


def _ranks(columns: Array, weights: Array) -> Array:
    """Each value's weighted mid-rank in its column, between −½ and ½."""
    ranks = np.empty_like(columns)
    for position, column in enumerate(columns.T):
        inverse = np.unique(column, return_inverse=True)[1]
        mass = np.bincount(inverse, weights)
        ranks[:, position] = (mass.cumsum() - mass / 2 - 0.5)[inverse]
    return ranks
