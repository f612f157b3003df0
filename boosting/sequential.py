"""Boosters that add one stage at a time, and may stop early."""

from collections.abc import Container
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import train_test_split
from sklearn.utils import check_scalar

from boosting.base import Booster, TrainingSet
from boosting.committee import Committee, Inputs, Stage
from boosting.losses import RowLoss
from games import Round, ZeroSumGame
from oracles import Array


@dataclass(kw_only=True, eq=False, repr=False)
class Sequential(Booster):
    """A booster whose stages keep the weights they came with, so that it can stop early."""

    learning_rate: float = 0.1
    n_iter_no_change: int | None = None
    validation_fraction: float = 0.1

    def _split(
        self, sample: TrainingSet, rng: np.random.Generator
    ) -> tuple[TrainingSet, TrainingSet | None]:
        """The rows to fit, and those held out for early stopping."""
        _check_positive(self.learning_rate, "learning_rate")
        if self.n_iter_no_change is None:
            return sample, None
        check_scalar(self.n_iter_no_change, "n_iter_no_change", Integral, min_val=1)
        _check_positive(self.validation_fraction, "validation_fraction", below=1)
        labels = sample.y if sample.y.ndim == 1 else sample.y.argmax(axis=0)
        fit, held = train_test_split(
            np.arange(len(labels)),
            test_size=self.validation_fraction,
            stratify=labels if is_classifier(self) else None,
            random_state=int(rng.integers(2**31)),
        )
        return sample.take(fit), sample.take(held)

    def _play(
        self,
        game: ZeroSumGame,
        base: Array,
        held: TrainingSet | None,
        loss: RowLoss,
        rng: np.random.Generator,
        last_weights: Container[float] = (),
    ) -> dict[str, Any]:
        """Collect the stages, up to one with any of the `last_weights`. With rows `held` out, keep
        those up to the least `loss` on them."""
        stages: list[Stage] = []
        validation = held and Validation(held, base, loss)

        def collect(played: Round) -> bool:
            stages.append(Stage.of(played.x.function, played.weight))
            stale = validation is not None and validation.add(stages[-1]) == self.n_iter_no_change
            return stale or played.weight in last_weights

        game.play(self.n_estimators, random_state=rng, callback=collect, progress=self.verbose)
        losses = np.array(validation.losses if validation else [])
        kept = stages[: 1 + losses.argmin()] if validation else stages
        return {"committee_": Committee(base, kept), "validation_loss_": losses}


class Validation:
    """The mean loss on held-out rows after each stage."""

    def __init__(self, held: TrainingSet, base: Array, loss: RowLoss) -> None:
        self.losses: list[float] = []
        self._held, self._loss = held, loss
        self._inputs, self._scores = Inputs(held.X), base[:, None]

    def add(self, stage: Stage) -> int:
        """Score one more stage, and say how many have come since the best."""
        self._scores = self._scores + stage.weight * self._inputs(stage.functions)
        y, weights = self._held.y, self._held.weights
        with np.errstate(over="ignore"):
            losses = self._loss.value(y, self._scores.reshape(y.shape))
            self.losses.append(np.average(losses, weights=weights))
        return len(self.losses) - 1 - int(np.argmin(self.losses))


def _check_positive(value: Any, name: str, below: float = np.inf) -> None:
    """Refuse all but a number strictly between zero and `below`."""
    check_scalar(value, name, Real, min_val=0, max_val=below, include_boundaries="neither")
