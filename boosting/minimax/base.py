"""What the minimax boosters share."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from boosting.base import Booster, TrainingSet
from boosting.committee import Committee
from boosting.minimax.folds import Committees, Folds
from boosting.minimax.game import Adversary, Standing, play
from boosting.minimax.population import Population, dealt, label_tables, subgroups_of
from boosting.minimax.report import Report
from oracles import Array, FunctionClass, Oracle, Sieve
from oracles.classes.adapter import function_class
from saddleplay.summary import Summary

_WHOLE_SHARE, _WHOLE_ROUNDS = 0.4, 25
"""A learner that is no tree is fitted afresh so many times in each fold, and each fit takes this
share of the model."""


@dataclass(kw_only=True, eq=False, repr=False)
class MinimaxBooster(Booster):
    """`n_folds` committees, each judged on the rows that it leaves out. The model is their mean. It
    has at most `n_estimators` trees of weight `learning_rate`, as a plain booster does."""

    learning_rate: float = 0.1
    n_folds: int = 2

    def fit(self, X: Any, y: Any, sample_weight: Any = None, subgroups: Any = None) -> Self:
        """Fit on X (n, columns), y (n,) and `sample_weight` (n,). `subgroups` is a column of
        labels, or a table of several. Each value of each column is a subgroup, so those may
        overlap."""
        check_scalar(self.n_folds, "n_folds", Integral, min_val=2, max_val=20)
        check_scalar(
            self.learning_rate,
            "learning_rate",
            Real,
            min_val=0,
            max_val=1,
            include_boundaries="right",
        )
        return self._fit(X, y, sample_weight, label_tables(subgroups))

    def summary(self) -> Summary:
        """Each subgroup's risk and each bound's value, on rows that had not been fitted."""
        check_is_fitted(self)
        return self.report_.summary()

    def plot(self, ax: Any = None) -> Any:
        """The `summary`, with 95% intervals. It returns the matplotlib axes."""
        check_is_fitted(self)
        report: Report = self.report_
        return report.plot(ax)

    def _boost(self, sample: TrainingSet, rng: np.random.Generator) -> dict[str, Any]:
        weights, subgroups = sample.weights / sample.weights.sum(), subgroups_of(sample.labels)
        return self._solve(Population(sample.X, sample.y, weights, subgroups), rng)

    @abstractmethod
    def _solve(self, rows: Population, rng: np.random.Generator) -> dict[str, Any]:
        """The `committee_`, the `report_`, and the other attributes of a fit."""

    def _class(self, min_leaf: float = 0) -> FunctionClass:
        if self.learner is None:
            return self._functions(min_leaf=min_leaf)
        return function_class(self.learner, self.n_jobs, f"{type(self).__name__}'s learner")

    def _exact(self, rows: Population) -> Oracle | None:
        """The learner's oracle, if it is exact. Such a class is small, and needs no folds."""
        functions = self._class()
        if not isinstance(functions, Sieve):
            return None
        oracle = functions.on(rows.X, rows.weights)
        return oracle if oracle.exact else None

    def _dealt(self, rows: Population, rng: np.random.Generator) -> tuple[Population, Folds]:
        rows, numbers = dealt(rows, self.n_folds, rng)
        if len(numbers) < self.n_folds:
            raise ValueError(
                f"{self.n_folds} folds need as many distinct rows, but n_samples={len(numbers)}."
            )
        return rows, Folds.of(numbers)

    def _play(
        self,
        rows: Population,
        folds: Folds,
        adversary: Adversary,
        base: Array,
        rng: np.random.Generator,
    ) -> tuple[Committee, Standing]:
        committees = Committees.of(self._class(adversary.loss.least_leaf(len(rows.X))), rows, folds)
        rate, rounds = (
            min(self.learning_rate * len(folds), 1.0),
            max(self.n_estimators // len(folds), 1),
        )
        if len(folds) == 1:
            rate = 1.0
        elif committees.whole:
            rate, rounds = _WHOLE_SHARE, min(rounds, _WHOLE_ROUNDS)
        return play(
            committees, adversary, base, rate, rounds, random_state=rng, progress=self.verbose
        )
