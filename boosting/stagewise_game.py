"""Stagewise fitting as a Fenchel game: the rows answer the committee with the loss's gradient."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from attrs import field, frozen
from sklearn.base import is_classifier

from boosting.losses import RowLoss
from boosting.weak import RefittedLeaves
from games import Loss, Position, Weighing, WeightRule, ZeroSumGame
from oracles import Action, Array, Estimator, Forest, Linear, LinearGain, Objective, Product
from oracles.actions import Annotated
from oracles.classes.adapter import EstimatorOracle
from oracles.objectives import Refitted
from players import BestResponse, Move, Player, Turn


@frozen(eq=False)
class Slope(Annotated):
    """The weighted gradient at the committee's `scores`, with all that a stage needs to know."""

    curvature: Array | float
    loss: RowLoss
    y: Array
    scores: Array
    weights: Array

    def total(self, step: Array | float) -> float:
        """The loss after adding `step` to the scores."""
        with np.errstate(over="ignore", invalid="ignore"):
            return float(self.weights @ self.loss.value(self.y, self.scores + step))

    def refit(self, leaves: Array, count: int, newton: Array) -> Array:
        """The leaves' values on the true loss, given their Newton steps."""
        return self.loss.stepped(self.y, self.scores, self.weights, leaves, count, newton)


@frozen(eq=False)
class Rows(Player):
    """Plays ∇φ(base + Σ wₛ·Gₛ) for the summed loss φ: the leader regularised by φ's conjugate.

    With `subsample` below one, each round keeps each row with that probability.
    """

    loss: RowLoss
    y: Array = field(repr=False)
    base: Array = field(repr=False)
    weights: Array = field(repr=False)
    subsample: float = 1.0
    _unweighted: bool = field(init=False, repr=False)

    @_unweighted.default
    def _all_ones(self) -> bool:
        return self.subsample == 1 and bool((self.weights == 1).all())

    def start(self, anchor: Action | None = None) -> Array:
        return np.repeat(self.base, self.y.shape[-1]).reshape(self.y.shape)

    def play(self, state: Array, turn: Turn) -> Slope:
        weights = self.weights
        if self.subsample < 1:
            weights = weights * (turn.rng.random(len(weights)) < self.subsample)
        loss = self.loss.adapted(self.y, state, weights)
        gradient, curvature = loss.derivatives(self.y, state)
        if not self._unweighted:
            gradient, curvature = weights * gradient, weights * curvature
        if isinstance(curvature, np.ndarray):
            curvature = curvature.ravel()
        return Slope(gradient.ravel(), curvature, loss, self.y, state, weights)

    def observe(self, state: Array, action: Action, objective: Objective, weight: float) -> Array:
        scores = objective.gradient(state).reshape(state.shape) * -weight
        scores += state
        return scores


@frozen
class StageLoss(Loss):
    """ℓ(G, slope) = ⟨G, slope⟩. A learner that `votes` ±1 sees just that. One that regresses also
    sees the curvature, as its regulariser, and may refit its leaves."""

    votes: bool

    def minimizer_objective(self, y: Slope) -> Objective:
        return Linear(y.values) if self.votes else Refitted(y.curvature, y.values, refit=y.refit)

    def maximizer_objective(self, x: Any) -> Objective:
        return Linear(-x.values)

    def bounds(self, position: Position) -> None:
        """A committee's weights are unbounded, so no gap exists."""


@frozen
class Shrinkage(WeightRule):
    """Every stage has the weight `rate`."""

    rate: float

    def announce(self, number: int) -> tuple[float, float]:
        return self.rate, 1.0


@frozen
class SearchedStep(WeightRule):
    """`rate` times the step that minimises the loss along the stage, or times one if the stage is
    scaled already. A step that would raise the loss is halved until it does not."""

    rate: float
    search: bool
    revises: ClassVar[bool] = True

    def revise(self, position: Position, x: Move, y: Move) -> Weighing:
        slope: Any = y.action
        direction = np.asarray(x.action).reshape(slope.scores.shape)
        step = self.rate * (_best_step(slope, direction) if self.search else 1.0)
        if self.rate > 1:
            before = slope.total(0.0)
            while step and not slope.total(step * direction) <= before:
                step = step / 2 if step > 1e-9 else 0.0
        return Weighing(step)


def _best_step(slope: Slope, direction: Array) -> float:
    from scipy.optimize import brentq

    def derivative(step: float) -> float:
        gradient = slope.loss.derivatives(slope.y, slope.scores + step * direction)[0]
        return float(np.vdot(slope.weights * gradient, direction))

    if not derivative(0.0) < 0:
        return 0.0
    # A stage that makes no mistake would have an infinite weight.
    damped = slope.loss.newton_limit not in (None, np.inf)
    reach = 8 if damped else 8 * np.abs(slope.y - slope.scores).max()
    far = reach / np.abs(direction).max()
    return far if derivative(far) <= 0 else brentq(derivative, 0, far, xtol=1e-14 * far)


def stagewise_game(rows: Rows, functions: Forest | Estimator, X: Array, rate: float) -> ZeroSumGame:
    """The game whose total weight times average action is the committee.

    A regression tree takes its leaves' values from the loss. Any other stage needs a line search.
    """
    if isinstance(functions, Forest):
        votes = isinstance(functions.criterion, LinearGain)
        has_leaves = not votes
    else:
        from sklearn.tree import DecisionTreeRegressor

        votes = is_classifier(functions.estimator)
        has_leaves = isinstance(functions.estimator, DecisionTreeRegressor)
    learner = functions.on(X, rows.weights, 1.0 if votes else None)
    if has_leaves and isinstance(learner, EstimatorOracle):
        learner = RefittedLeaves(learner)
    if len(rows.base) > 1:
        learner = Product(*[learner] * len(rows.base))
    rule = Shrinkage(rate) if has_leaves and rate <= 1 else SearchedStep(rate, not has_leaves)
    return ZeroSumGame(
        StageLoss(votes), BestResponse(learner), rows, weights=rule, track_regret=False
    )
