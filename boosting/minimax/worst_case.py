"""Learners that minimise the largest risk over a set of row weights."""

from __future__ import annotations

import warnings
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from attrs import evolve
from sklearn.base import RegressorMixin, is_classifier
from sklearn.exceptions import ConvergenceWarning

from boosting.classifier import BoostedClassifier
from boosting.committee import Committee, Stage
from boosting.losses import CLASSIFICATION, REGRESSION, Deviance, RowLoss, Squared, row_loss
from boosting.minimax.ambiguity import Tilting, WorstShare, WorstSubgroup
from boosting.minimax.base import MinimaxBooster
from boosting.minimax.convex import Newton, RiskLoss, least_risks
from boosting.minimax.folds import Folds
from boosting.minimax.population import Population
from boosting.minimax.report import Report, risk_lines
from boosting.minimax.reweighting import (
    FEWEST_ROWS,
    OverSet,
    OverSubgroups,
    OverTilts,
    Plain,
    Reweighting,
)
from games import ZeroSumGame, double_oracle
from oracles import Array, Oracle, PairingError, Simplex

_MOST_ROUNDS = 1000  # of a double oracle, each of which solves a game of that size
_GUESS = 0.999  # of a guess's risk, above which a classifier has learned nothing


@dataclass(kw_only=True, eq=False, repr=False)
class WorstCase(MinimaxBooster):
    """The fit that the regressor and the classifier share."""

    over: Any = None
    loss: Any = None
    tol: float = 1e-7

    @abstractmethod
    def _row_loss(self, rows: Population) -> RowLoss:
        """The loss that `loss` names."""

    def _solve(self, rows: Population, rng: np.random.Generator) -> dict[str, Any]:
        over = self.over or (WorstSubgroup() if rows.subgroups else WorstShare())
        if isinstance(over, type) or not (isinstance(over, WorstSubgroup) or callable(over)):
            raise TypeError(
                "over must be a set, such as WorstShare(0.1), or a function from the rows to an"
                f" oracle, but is {over!r}."
            )
        if isinstance(over, WorstSubgroup):
            rows.required_subgroups(over)
        loss = self._row_loss(rows)
        if type(loss) in (Squared, Deviance) and (oracle := self._exact(rows)):
            return self._certified(rows, over, loss, Newton(oracle))
        rows, folds = self._dealt(rows, rng)
        base = loss.constant(rows.y, rows.weights)
        loss = loss.adapted(rows.y, base, rows.weights)
        adversary = self._adversary(rows, folds, over, loss, rng)
        committee, best = self._play(rows, folds, adversary, base, rng)
        losses = np.empty(len(rows.weights))
        losses[folds.judged] = adversary.losses(best.scores)
        offsets = adversary.offsets if isinstance(adversary, OverSubgroups) else None
        facts = {"Measured on": "held-out rows", "Stages": len(committee.stages)}
        return {"committee_": committee} | self._reported(
            rows, over, losses, offsets, best.verdict.value, facts
        )

    def _adversary(
        self, rows: Population, folds: Folds, over: Any, loss: RowLoss, rng: np.random.Generator
    ) -> Reweighting:
        if isinstance(over, Tilting):
            return OverTilts(loss, rows, folds, over)
        if not isinstance(over, WorstSubgroup):
            return OverSet(loss, rows, folds, _set_of(over, rows))
        offsets = np.zeros(len(rows.subgroups))
        for k, subgroup in enumerate(rows.subgroups if over.excess else ()):
            if (count := subgroup.mask.sum()) < FEWEST_ROWS:
                raise ValueError(
                    f"{subgroup.name} has {count} rows, and a subgroup's own best risk needs"
                    f" {FEWEST_ROWS}. Merge it with another, or use excess=False."
                )
            own, parts = self._dealt(
                rows._replace(subgroups=()).take(np.flatnonzero(subgroup.mask)), rng
            )
            # A subgroup may lack a class, and its own constant would then be infinite.
            start = rows if is_classifier(self) else own
            base = loss.constant(start.y, start.weights)
            offsets[k] = self._play(own, parts, Plain(loss, own, parts), base, rng)[1].verdict.value
        return OverSubgroups(loss, rows, folds, offsets)

    def _certified(
        self, rows: Population, over: Any, loss: RowLoss, learner: Oracle
    ) -> dict[str, Any]:
        risk, offsets = RiskLoss(loss, rows.y), None
        if isinstance(over, WorstSubgroup):
            risk = evolve(risk, means=rows.means([each.mask for each in rows.subgroups]))
            offsets = least_risks(risk, learner) if over.excess else np.zeros(len(rows.subgroups))
            risk, weights = evolve(risk, offsets=offsets), Simplex(len(offsets))
        game: ZeroSumGame = double_oracle(
            risk, learner, _set_of(over, rows) if offsets is None else weights
        )
        game = evolve(game, track_regret=False)
        scale = rows.weights @ loss.value(rows.y, loss.constant(rows.y, rows.weights))
        result = evolve(game.play(_MOST_ROUNDS, self.tol * scale, progress=self.verbose), run=None)
        if not result.converged:
            warnings.warn(result.message, ConvergenceWarning, stacklevel=5)
        facts = {"Measured on": "the fitted rows", "Game": result.message}
        return {
            "committee_": Committee(np.zeros(1), [Stage((result.x.function,), 1.0)]),
            "game_": game,
            "result_": result,
        } | self._reported(
            rows, over, loss.value(rows.y, result.x.values), offsets, result.upper, facts
        )

    def _guess(self, rows: Population) -> float:
        """The risk of a score of zero."""
        return float(rows.weights @ self._row_loss(rows).value(rows.y, np.zeros(rows.y.shape)))

    def _reported(
        self,
        rows: Population,
        over: Any,
        losses: Array,
        offsets: Array | None,
        worst: float,
        facts: dict[str, Any],
    ) -> dict[str, Any]:
        lines, notes = risk_lines(rows, losses, "Risk"), []
        if offsets is not None:
            excesses = [
                line._replace(name=f"Excess risk: {subgroup.name}", value=line.value - offset)
                for line, subgroup, offset in zip(lines[1:], rows.subgroups, offsets, strict=True)
            ]
            worst, lines = max(line.value for line in excesses), lines + excesses * over.excess
            if small := [each.name for each in rows.subgroups if each.mask.sum() < FEWEST_ROWS]:
                notes.append(
                    f"These subgroups have under {FEWEST_ROWS} rows, so their risks are mostly"
                    f" noise:"
                    f" {', '.join(small)}. Merge them with others."
                )
        if is_classifier(self) and offsets is None and worst > _GUESS * self._guess(rows):
            notes.append(
                "Against so large a set, no model's risk is below that of a guess, so the best"
                " probabilities are all equal and the labels mean little. Use a smaller set."
            )
        for note in notes:
            warnings.warn(note, stacklevel=7)
        facts = {"Over": getattr(over, "__name__", repr(over)), "Worst-case risk": worst} | facts
        return {"worst_risk_": worst, "report_": Report(type(self).__name__, facts, lines, notes)}


def _set_of(over: Any, rows: Population) -> Oracle:
    oracle = over(rows)
    if not (isinstance(oracle, Oracle) and oracle.size == len(rows.weights)):
        raise TypeError(
            f"over must return an Oracle with a coordinate for each of the {len(rows.weights):,}"
            f" rows"
            f" that it is given, but returned {oracle!r:.100}."
        )
    return oracle


@dataclass(kw_only=True, eq=False, repr=False)
class WorstCaseRegressor(RegressorMixin, WorstCase):
    """Minimises max over q of Σ qᵢ·L(yᵢ, f(xᵢ)), for row weights q in the set `over`.

    Parameters
    ----------
    over
        `WorstSubgroup()`, `WorstShare(share)`, `ChiSquareBall(radius)`, `KLBall(radius)`, or a
        function from the rows, a `Population`, to an oracle over weights that sum to one. By
        default the first if `fit` gets `subgroups`, and else the worst fifth of the rows.
    loss
        As in `StagewiseRegressor`.
    learner
        By default boosted trees, of the size that `n_estimators`, `learning_rate`, `max_depth`,
        `max_leaves` and `min_leaf` give. Or any function class, or any scikit-learn model that
        takes `sample_weight`. An exact class, such as `Features()`, is solved to a certified gap.
    n_folds
        So many committees each leave out one fold, on which the adversary judges them.
    tol
        That gap, as a share of the best constant's risk.

    Attributes
    ----------
    worst_risk_
        The worst-case risk on held-out rows, or for an exact class on the fitted ones.
    game_, result_
        For an exact class, what `games.verify` takes.

    >>> subgroups = np.arange(5000) % 10 == 0
    >>> X, y = np.zeros((5000, 1)), 4.0 * subgroups
    >>> WorstCaseRegressor(random_state=0).fit(X, y, subgroups=subgroups).predict([[0]]).round()
    array([2.])
    """

    loss: Any = "squared"

    def predict(self, X: Any) -> Array:
        """f at the rows of X, of shape (n,)."""
        return self._scores(X)

    def _row_loss(self, rows: Population) -> RowLoss:
        if hasattr(self.learner, "fit") and is_classifier(self.learner):
            raise PairingError(f"{type(self).__name__}'s learner cannot be a classifier.")
        return row_loss(self.loss, REGRESSION)


@dataclass(kw_only=True, eq=False, repr=False)
class WorstCaseClassifier(BoostedClassifier, WorstCase):
    """`WorstCaseRegressor` for classes. The risk is that of `StagewiseClassifier`'s `loss`, by
    default the log loss, and not the error rate.

    >>> subgroups = np.arange(5000) % 10 == 0
    >>> model = WorstCaseClassifier(random_state=0)
    >>> model.fit(np.zeros((5000, 1)), subgroups, subgroups=subgroups).predict_proba([[0]]).round(1)
    array([[0.5, 0.5]])
    """

    loss: Any = "deviance"

    def _row_loss(self, rows: Population) -> RowLoss:
        return row_loss(self.loss, CLASSIFICATION, rows.y)
