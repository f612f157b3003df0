"""The adversaries of a worst-case fit, one for each kind of set."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

import numpy as np

from boosting.losses import RowLoss
from boosting.minimax.ambiguity import Tilting
from boosting.minimax.folds import Folds
from boosting.minimax.game import Adversary, Verdict
from boosting.minimax.population import Population, effective_counts
from oracles import Array, CappedSimplex, Linear, Oracle
from players import OptimisticHedge, Turn
from saddleplay.slices import some_rows

_WARM_UP = 0.4
"""The share of the stages that go to the plain risk. What all the rows have in common is best
learned from all of them, and if they do not conflict, the fit can end there."""
_FLOOR = 0.1  # the share of the weight that stays where it was, so that it is never all zero
FEWEST_ROWS = 20  # below which a subgroup's risk is mostly noise
_PERIOD = 4  # stages between tilts, each of which costs about as much as a stage
_TILT_ROWS = 20_000
_MEMORY = 0.7  # of the weights, as the best response within a user's set joins them


class Reweighting(Adversary):
    """Shows the committees the loss, under weights that a subclass chooses."""

    def __init__(self, loss: RowLoss, rows: Population, folds: Folds) -> None:
        self.loss, self.folds = loss, folds
        self.y, self.weights = rows.y[..., folds.fitted], rows.weights[folds.fitted]
        self.judged_y, self.judged_weights = rows.y[..., folds.judged], rows.weights[folds.judged]
        self._floor = _FLOOR / (1 - _FLOOR) * self.weights

    def losses(self, scores: Array) -> Array:
        """Those of the judged rows, in their order."""
        judged = scores[:, len(self.weights) :]
        return self.loss.value(self.judged_y, judged if len(judged) > 1 else judged[0])

    def judge(self, state: Any, scores: Array, progress: float) -> Verdict:
        if progress < _WARM_UP:
            return Verdict(None, np.inf)
        return self.respond(state, scores, progress == 1)

    def teach(self, state: Any, scores: Array) -> tuple[Array, Array]:
        return self.y, self.weights if state is None else self.chosen(state, scores) + self._floor

    @abstractmethod
    def respond(self, state: Any, scores: Array, is_last: bool) -> Verdict:
        """The next state, and the worst-case risk."""

    @abstractmethod
    def chosen(self, state: Any, scores: Array) -> Array:
        """The weights of the fitted rows, which sum to what their own do."""


class Plain(Reweighting):
    """Leaves the weights alone."""

    def judge(self, state: Any, scores: Array, progress: float) -> Verdict:
        return self.respond(state, scores, progress == 1)

    def respond(self, state: Any, scores: Array, is_last: bool) -> Verdict:
        return Verdict(None, float(self.judged_weights @ self.losses(scores)))

    def chosen(self, state: Any, scores: Array) -> Array:
        return self.weights


class OverSubgroups(Reweighting):
    """Optimistic Hedge on the subgroups' risks less their `offsets`. A tiny subgroup's risk is
    mostly noise, so it gets no more than its share."""

    def __init__(self, loss: RowLoss, rows: Population, folds: Folds, offsets: Array) -> None:
        super().__init__(loss, rows, folds)
        means = rows.means([each.mask for each in rows.subgroups])
        counts, by_row = effective_counts(means), means.T.tocsr()
        self.sizable = counts >= min(FEWEST_ROWS, counts.max())
        shares = counts / counts.sum()
        caps = np.where(self.sizable, 1.0, shares)
        self.player: Any = OptimisticHedge(CappedSimplex(len(caps), caps), initial=shares)
        self.means, self.spread, self.offsets = (
            by_row[folds.judged].T,
            by_row[folds.fitted],
            offsets,
        )

    def respond(self, state: Any, scores: Array, is_last: bool) -> Verdict:
        risks = self.means @ self.losses(scores) - self.offsets
        # One outlier in a tiny subgroup would otherwise set the scale of every step.
        player, gains = self.player, Linear(-np.minimum(risks, risks[self.sizable].max()))
        own, shares = state or (player.start(), player.initial)
        own = player.observe(own, shares, gains, 1.0)
        worst = -gains.value(np.asarray(player.oracle.minimize(gains)))
        return Verdict((own, player.play(own, Turn(1.0, None, shares, _NO_DRAWS))), worst)

    def chosen(self, state: Any, scores: Array) -> Array:
        return self.spread @ state[1]


class OverTilts(Reweighting):
    """Finds on the judged rows what weight each size of loss gets, and gives each fitted row the
    weight of its own."""

    def __init__(self, loss: RowLoss, rows: Population, folds: Folds, over: Tilting) -> None:
        super().__init__(loss, rows, folds)
        self.over, self.sample = over, some_rows(self.judged_weights, _TILT_ROWS)
        self.shares = self.judged_weights[self.sample] / self.judged_weights[self.sample].sum()

    def respond(self, state: Any, scores: Array, is_last: bool) -> Verdict:
        if state is not None and state[1] < _PERIOD and not is_last:
            return Verdict((state[0], state[1] + 1, state[2]), np.inf)
        losses = self.losses(scores)[self.sample]
        tilt = self.over.tilt(losses, self.shares)
        return Verdict(
            (tilt, 1, self.shares @ tilt(losses)), self.over.risk(losses, self.shares, tilt)
        )

    def chosen(self, state: Any, scores: Array) -> Array:
        return state[0](self.loss.value(self.y, scores)) * self.weights / state[2]


class OverSet(Reweighting):
    """Averages the best responses of a user's `oracle`, which needs only linear objectives."""

    def __init__(self, loss: RowLoss, rows: Population, folds: Folds, oracle: Oracle) -> None:
        super().__init__(loss, rows, folds)
        self.oracle, self.own, self.places = oracle, rows.weights, folds.judged.argsort()

    def respond(self, state: Any, scores: Array, is_last: bool) -> Verdict:
        losses = self.losses(scores)[self.places]
        worst = checked_weights(
            self.oracle.minimize(Linear(-losses), None, np.random.default_rng(0))
        )
        before = self.own if state is None else state
        return Verdict(_MEMORY * before + (1 - _MEMORY) * worst, float(worst @ losses))

    def chosen(self, state: Any, scores: Array) -> Array:
        return state[self.folds.fitted]


def checked_weights(action: Any) -> Array:
    """A member of a user's set, as weights on the rows."""
    weights = np.asarray(action)
    if not (weights.min() > -1e-7 and abs(weights.sum() - 1) < 1e-5):
        raise ValueError(
            "The set must hold weights that are at least 0 and sum to 1, but it gave some from"
            f" {weights.min():.3g} that sum to {weights.sum():.6g}."
        )
    return weights.clip(min=0)


_NO_DRAWS = np.random.default_rng(0)
