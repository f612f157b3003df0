"""The adversary of a constrained fit: a Lagrange multiplier for each bound."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from boosting.losses import RowLoss, Squared
from boosting.minimax.constraints import Rate
from boosting.minimax.folds import Folds
from boosting.minimax.game import Adversary, Verdict
from boosting.minimax.population import Population, effective_counts
from oracles import Array

_INTEGRAL, _PROPORTIONAL = 1.0, 1.5
"""How far a violation of one shifts a subgroup's labels for good, and for this stage alone. The
second damps the swings that the committees' lag would cause."""
_GROWTH, _DECAY, _MOST_GAIN = 1.15, 0.7, 30.0
"""A bound's gain grows while it stays violated, since the features may say little about its
rows."""
_PRICE = 100.0  # of a violation when stages are compared, so high that the bounds come first
_TOLERATED = 0.5
"""A violation costs nothing there up to this share of the largest that chance would give among so
many bounds. Otherwise small subgroups would leave only a constant."""


class Prices(NamedTuple):
    """For each bound: the multiplier's lasting part and the whole of it, both signed, its gain, the
    bounded value, and its standard error."""

    integral: Array
    multipliers: Array
    gains: Array
    values: Array
    errors: Array
    excess: Array


class Multipliers(Adversary):
    """The best classifier under the multipliers λ is the sign of E[y − Σ λₖ·cₖ | x], where cₖ is
    what a row adds to bound k. So the committees regress on labels that are shifted by that
    much."""

    def __init__(self, rows: Population, folds: Folds, rates: Sequence[Rate]) -> None:
        parts = {
            id(each): each
            for rate in rates
            for each in (rate.among, rate.versus)
            if each is not None
        }
        numbers, masks = {key: k for k, key in enumerate(parts)}, list(parts.values())
        means = rows.means(masks)
        self.counts, owners = (
            effective_counts(means),
            np.repeat(np.arange(len(masks)), np.diff(means.indptr)),
        )
        ends = zip(masks, means.indptr[:-1], means.indptr[1:], strict=True)
        factors = np.concatenate(
            [np.asarray(mask)[means.indices[a:b]] for mask, a, b in ends]
        ).astype(float)
        self.sizes = np.sqrt(np.bincount(owners, means.data * factors**2))
        means.data *= factors
        self.means, self.shifts = means, csr_array(means.T / rows.weights[:, None])[folds.fitted]
        self.reach = np.bincount(owners, means.data**2 / rows.weights[means.indices])
        entries = [
            (sign, k, numbers[id(each)])
            for k, rate in enumerate(rates)
            for sign, each in ((1.0, rate.among), (-1.0, rate.versus))
            if each is not None
        ]
        signs, *places = zip(*entries, strict=True)
        self.contrasts = csr_array((signs, tuple(places)), (len(rates), len(masks)))
        self.involved = abs(self.contrasts)
        self.low, self.high = np.array([(rate.low, rate.high) for rate in rates], float).T
        self.tolerated = _TOLERATED * (2 * np.log(len(rates))) ** 0.5
        self.rows, self.folds, self.everyone = rows, folds, folds.everyone()
        self.own = self.everyone.max(axis=0)
        self.y, self.weights = rows.y[folds.fitted], rows.weights[folds.fitted]

    def mistakes(self, scores: Array) -> Array:
        """Whether each row's prediction is wrong, by the committee that left it out."""
        return 1.0 * ((scores[0, self.own] > 0) != (self.rows.y > 0))

    def _measured(self, scores: Array) -> tuple[Array, Array]:
        """The bounded values, and their standard errors. The model is the committees' mean, so this
        adds what averaging does to their predictions."""
        each = scores[0, self.everyone]
        positive = (scores[0, self.own] > 0) + ((each.sum(axis=0) > 0) - (each > 0).mean(axis=0))
        rates = self.means @ positive
        # Two more rows of each kind keep a rate of zero from looking certain.
        shares = (np.abs(rates / self.sizes).clip(0, 1) * self.counts + 2) / (self.counts + 4)
        variances = self.sizes**2 * shares * (1 - shares) / self.counts
        return self.contrasts @ rates, np.sqrt(self.involved @ variances)

    def judge(self, state: Any, scores: Array, progress: float) -> Verdict:
        values, errors = self._measured(scores)
        zeros = np.zeros(len(values))
        last = state or Prices(zeros, zeros, zeros + 1, zeros, zeros, zeros)
        violations = np.maximum(np.maximum(values - self.high, self.low - values), 0)
        # Bounds that share a subgroup share its step.
        active = (last.integral != 0) | (violations > 0)
        steps = last.gains / (self.involved @ (self.reach * np.maximum(active @ self.involved, 1)))
        integral = self._ascended(last.integral, _INTEGRAL * steps, values)
        # An exact class answers at once, with no lag to damp.
        multipliers = (
            self._ascended(integral, _PROPORTIONAL * steps, values)
            if len(self.folds) > 1
            else integral
        )
        excess = integral - last.integral
        gains = last.gains * np.where(excess * last.excess > 0, _GROWTH, _DECAY)
        prices = Prices(integral, multipliers, gains.clip(1, _MOST_GAIN), values, errors, excess)
        beyond = (
            (violations - self.tolerated * errors)
            / (self.involved @ self.sizes)
            * self.involved.sum(axis=1)
        )
        return Verdict(
            prices, float(self.rows.weights @ self.mistakes(scores) + _PRICE * max(beyond.max(), 0))
        )

    def _ascended(self, multipliers: Array, steps: Array, values: Array) -> Array:
        """A projected step. A multiplier is positive at an upper limit, and negative at a lower."""
        reached = multipliers / steps + values
        return steps * (reached - np.clip(reached, self.low, self.high))

    def teach(self, state: Any, scores: Array) -> tuple[RowLoss, Array, Array]:
        return Squared(), self.y - self.shifts @ (state.multipliers @ self.contrasts), self.weights
