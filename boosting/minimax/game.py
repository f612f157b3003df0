"""Boosting against an adversary who moves between the stages."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from attrs import define, field, frozen

from boosting.committee import Committee, Stage
from boosting.losses import RowLoss
from boosting.minimax.folds import Committees, Folds, Lesson
from boosting.stagewise_game import Shrinkage
from games import Loss, Position, Round, ZeroSumGame
from oracles import Action, Array, Objective, Space
from players import BestResponse, Player, Turn


class Verdict(NamedTuple):
    """An adversary's `state` after it has judged the scores, and how bad it found them. The `value`
    is infinite if it did not look."""

    state: Any
    value: float


class Adversary(ABC):
    """Judges the committees on the rows that they have not fitted, and sets their next lesson."""

    loss: RowLoss

    @abstractmethod
    def judge(self, state: Any, scores: Array, progress: float) -> Verdict:
        """`state` is None at first. `scores` are laid out as `Folds` says, with a row for each
        output. `progress` is the share of the stages that have been played."""

    @abstractmethod
    def teach(self, state: Any, scores: Array) -> tuple[Array, Array]:
        """The loss's y and weights on the fitted rows, which have these scores."""


class Standing(NamedTuple):
    """The scores after some `stages`, and the verdict on them."""

    scores: Array
    stages: int
    verdict: Verdict


@define(eq=False)
class Taught(Objective):
    """A lesson's loss, to first order."""

    lesson: Lesson

    def value(self, x: Array) -> float:
        return float(self.gradient(x) @ x)

    def gradient(self, x: Array) -> Array:
        slopes: Array = self.lesson.values.reshape(self.lesson.scores.shape)
        return np.pad(slopes, ((0, 0), (0, len(x) // len(slopes) - slopes.shape[1]))).ravel()

    def __mul__(self, factor: float) -> Taught:
        return self  # which has the same minimiser


@define(eq=False)
class Shown(Taught):
    """The stages that the committees answered with. The examiner reads them, and minimises
    nothing."""

    lesson: Any


@frozen
class LessonLoss(Loss):
    """Hands each side the other's move."""

    def minimizer_objective(self, y: Any) -> Objective:
        return Taught(y)

    def maximizer_objective(self, x: Any) -> Objective:
        return Shown(x)

    def bounds(self, position: Position) -> None:
        """A committee's weights are unbounded, so no gap exists."""


@frozen(eq=False)
class Examiner(Player):
    """Keeps the committees' scores, and plays the gradient of the adversary's lesson there. Its
    state is the last standing and the best."""

    adversary: Adversary
    folds: Folds = field(repr=False)
    base: Array
    rounds: int
    whole: bool

    def start(self, anchor: Action | None = None) -> tuple[Standing, Standing]:
        scores = np.repeat(self.base[:, None], len(self.folds.fitted) + len(self.folds.judged), 1)
        first = Standing(scores, 0, self.adversary.judge(None, scores, 0.0))
        return first, first

    def play(self, state: tuple[Standing, Standing], turn: Turn) -> Lesson:
        scores = state[0].scores[:, : len(self.folds.fitted)]
        own = scores if len(scores) > 1 else scores[0]
        loss, (y, weights) = self.adversary.loss, self.adversary.teach(state[0].verdict.state, own)
        slopes, curvature = loss.derivatives(y, own)
        slopes, curvature = (
            np.reshape(each * weights, scores.shape) for each in (slopes, curvature)
        )
        return Lesson(slopes.ravel(), curvature, loss, y, scores, weights)

    def observe(
        self, state: Any, action: Action, objective: Any, weight: float
    ) -> tuple[Standing, Standing]:
        (last, best), stages = state, state[0].stages + 1
        scores = objective.lesson.values.reshape(last.scores.shape) * weight
        scores += last.scores * (1 - weight) if self.whole else last.scores
        now = Standing(
            scores, stages, self.adversary.judge(last.verdict.state, scores, stages / self.rounds)
        )
        return now, now if now.verdict.value <= best.verdict.value else best


def play(
    committees: Committees,
    adversary: Adversary,
    base: Array,
    rate: float,
    rounds: int,
    **options: Any,
) -> tuple[Committee, Standing]:
    """The mean of the committees at the stage with the best verdict, and their standing then. The
    `options` are those of `ZeroSumGame.play`."""
    folds, played = committees.folds, list[Any]()
    rows = Space(len(base) * len(folds.fitted))
    examiner = Examiner(rows, adversary, folds, base, rounds, committees.whole)
    game = ZeroSumGame(
        LessonLoss(),
        BestResponse(committees),
        examiner,
        weights=Shrinkage(rate),
        track_regret=False,
    )

    def collect(now: Round) -> None:
        played.append(now.x.functions)

    best = game.play(rounds, callback=collect, **options).held().maximizer.state[1]
    kept = 1 - rate if committees.whole else 1.0
    stages = [
        Stage(functions, share)
        for age, each in enumerate(played[: best.stages], 1)
        for functions in each
        if (share := rate * kept ** (best.stages - age) / len(folds))
    ]
    return Committee(base * kept**best.stages, stages), best
