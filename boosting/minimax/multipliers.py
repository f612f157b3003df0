"""The adversary of a constrained fit: a Lagrange multiplier for each bound."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from boosting.losses import Squared
from boosting.minimax.constraints import Rate
from boosting.minimax.folds import Folds
from boosting.minimax.game import Adversary, Verdict
from boosting.minimax.population import Population, effective_counts
from oracles import Array

_INTEGRAL, _PROPORTIONAL = 2.0, 3.0
"""How far a violation of one shifts a subgroup's labels for good, and for this stage alone. The
second damps the swings that the committees' lag would cause."""
_REACH, _GOLDEN = 0.6, 0.618034  # the other thresholds fill ± the first, in steps of the second
_PRICE = 100.0  # of a violation when stages are compared, so high that the bounds come first
_TOLERATED = 0.5
"""A violation costs nothing there up to this share of the largest that chance would give among so
many bounds. Otherwise small subgroups would leave only a constant."""


class Prices(NamedTuple):
    """For each bound: the multiplier's lasting part and the whole of it, both signed, and the
    bounded value with its standard error. Those two are for a classifier with this `threshold`."""

    integral: Array
    multipliers: Array
    values: Array
    errors: Array
    threshold: float = 0.0
    stage: int = 0


class Multipliers(Adversary):
    """The best classifier under the multipliers λ is the sign of E[y − Σ λₖ·cₖ | x], where cₖ is
    what a row adds to bound k. So the committees regress on labels that are shifted by that
    much."""

    loss = Squared()

    def __init__(self, rows: Population, folds: Folds, rates: Sequence[Rate], whole: bool) -> None:
        # A learner that is fitted whole answers more fully than a stage, and would overshoot.
        self.pace = 0.5 if whole else 1.0
        # Many bounds share a side, such as one subgroup's rate.
        sides = [
            (k, sign, mask, rate.times)
            for k, rate in enumerate(rates)
            for sign, mask in ((1.0, rate.among), (-1.0, rate.versus))
            if mask is not None
        ]
        parts = {(id(mask), id(times)): (mask, times) for *_, mask, times in sides}
        numbers, masks = (
            {key: k for k, key in enumerate(parts)},
            [mask for mask, _ in parts.values()],
        )
        means = rows.means(masks)
        self.counts, owners = (
            effective_counts(means),
            np.repeat(np.arange(len(masks)), np.diff(means.indptr)),
        )
        factors = np.concatenate(
            [
                np.ones(mask.sum()) if times is None else times[mask]
                for mask, times in parts.values()
            ]
        )
        self.sizes = np.sqrt(np.bincount(owners, means.data * factors**2))
        means.data *= factors
        self.means, self.shifts = means, csr_array(means.T / rows.weights[:, None])[folds.fitted]
        self.reach = np.bincount(owners, means.data**2 / rows.weights[means.indices])
        entries = [(sign, k, numbers[id(mask), id(times)]) for k, sign, mask, times in sides]
        signs, *places = zip(*entries, strict=True)
        self.contrasts = csr_array((signs, tuple(places)), (len(rates), len(masks)))
        self.involved, self.transposed = abs(self.contrasts), self.contrasts.T.tocsr()
        self.sharing, self.positive = abs(self.transposed), rows.y > 0
        self.units = self.involved @ self.sizes / self.involved.sum(axis=1)
        self.low, self.high = np.array([(rate.low, rate.high) for rate in rates], float).T
        self.tolerated = _TOLERATED * (2 * np.log(len(rates))) ** 0.5
        self.rows, self.folds, self.everyone = rows, folds, folds.everyone()
        self.own = self.everyone.max(axis=0)
        self.y, self.weights = rows.y[folds.fitted], rows.weights[folds.fitted]

    def mistakes(self, scores: Array, threshold: float) -> Array:
        """Whether each row's prediction is wrong, by the committee that left it out."""
        return 1.0 * ((scores[0, self.own] > threshold) != self.positive)

    def _measured(self, each: Array, own: Array, threshold: float) -> tuple[Array, Array]:
        """The bounded values and their standard errors, from `each` committee's scores and the
        held-out ones. The model is their mean, so this adds what averaging does to a prediction."""
        votes = np.count_nonzero(each > threshold, axis=0) / len(each)
        positive = (own > threshold) + ((each.sum(axis=0) > threshold * len(each)) - votes)
        rates = self.means @ positive
        # Two more rows of each kind keep a rate of zero from looking certain.
        shares = (np.abs(rates / self.sizes).clip(0, 1) * self.counts + 2) / (self.counts + 4)
        variances = self.sizes**2 * shares * (1 - shares) / self.counts
        return self.contrasts @ rates, np.sqrt(self.involved @ variances)

    def judge(self, state: Any, scores: Array, progress: float) -> Verdict:
        zeros, each, own = np.zeros(len(self.low)), scores[0, self.everyone], scores[0, self.own]
        last = state or Prices(zeros, zeros, zeros, zeros)
        # Where the scores take few values, the multipliers jump over the classifiers that keep the
        # bounds. So each stage also tries one other threshold.
        thresholds = 0.0, _REACH * (2 * (last.stage * _GOLDEN % 1) - 1)
        measured = [self._measured(each, own, threshold) for threshold in thresholds]
        costs = [
            self.rows.weights @ ((own > threshold) != self.positive) + _PRICE * self._beyond(*found)
            for threshold, found in zip(thresholds, measured, strict=True)
        ]
        best = int(np.argmin(costs))
        stepped = self._stepped(last, measured[0][0])
        prices = Prices(*stepped, *measured[best], thresholds[best], last.stage + 1)
        return Verdict(prices, float(costs[best]))

    def _violations(self, values: Array) -> Array:
        return np.maximum(np.maximum(values - self.high, self.low - values), 0)

    def _beyond(self, values: Array, errors: Array) -> float:
        """The largest violation past what is tolerated, in the units of a rate."""
        return max(
            float(np.max((self._violations(values) - self.tolerated * errors) / self.units)), 0.0
        )

    def _stepped(self, last: Prices, values: Array) -> tuple[Array, Array]:
        # Bounds that share a subgroup share its step.
        active = (last.integral != 0) | (self._violations(values) > 0)
        steps = self.pace / (self.involved @ (self.reach * np.maximum(self.sharing @ active, 1)))
        multipliers = integral = self._ascended(last.integral, _INTEGRAL * steps, values)
        if len(self.folds) > 1:  # an exact class answers at once, with no lag to damp
            multipliers = self._ascended(integral, _PROPORTIONAL * steps, values)
        return integral, multipliers

    def _ascended(self, multipliers: Array, steps: Array, values: Array) -> Array:
        """A projected step. A multiplier is positive at an upper limit, and negative at a lower."""
        reached = multipliers / steps + values
        return steps * (reached - np.clip(reached, self.low, self.high))

    def teach(self, state: Any, scores: Array) -> tuple[Array, Array]:
        return self.y - self.shifts @ (self.transposed @ state.multipliers), self.weights
