"""A classifier that keeps bounds on its rates."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from attrs import evolve
from sklearn.utils import Tags

from boosting.classifier import BoostedClassifier
from boosting.minimax.base import MinimaxBooster
from boosting.minimax.constraints import DemographicParity, FalsePositiveRate, Rate
from boosting.minimax.folds import Folds
from boosting.minimax.multipliers import Multipliers
from boosting.minimax.population import Population
from boosting.minimax.report import Line, Report, risk_lines
from oracles import Forest

_CLEAR = 2.0  # standard errors, beyond which a violation is no accident of the rows
_RARE = 0.1  # of the rarer class's share, below which a classifier all but ignores that class
_NAMED = 5  # bounds in one warning


class ConstraintWarning(UserWarning):
    """A bound was not met, or could not be checked."""


@dataclass(kw_only=True, eq=False, repr=False)
class ConstrainedClassifier(BoostedClassifier, MinimaxBooster):
    """Minimises the error rate over two classes, under bounds on rates of positive predictions.

    The positive class is `classes_[1]`. `predict` is not random, and needs no subgroups. The bounds
    are enforced on rows that had not been fitted, so they hold on new rows up to sampling error,
    which `summary()` gives. A bound that is clearly not met gives a `ConstraintWarning`.
    `predict_proba` ranks the rows, but the bounds have shifted it, so it is not calibrated.

    Parameters
    ----------
    constraint
        `DemographicParity(bound)`, `EqualizedOdds(bound)`, `FalsePositiveRate(bound)`, a function
        from the rows, a `Population`, to some `Rate`s, or a list of these. By default a parity of
        0.02.
    learner, n_folds
        As in `WorstCaseRegressor`.

    >>> rng = np.random.default_rng(0)
    >>> subgroups, skill, luck = rng.random(4000) < 0.5, *rng.normal(size=(2, 4000))
    >>> X, y = np.column_stack([skill, subgroups]), skill + subgroups + luck > 0.5
    >>> model = ConstrainedClassifier(constraint=DemographicParity(0.02), random_state=0)
    >>> chosen = model.fit(X, y, subgroups=subgroups).predict(X)
    >>> bool(abs(chosen[subgroups].mean() - chosen[~subgroups].mean()) < 0.04)
    True
    """

    constraint: Any = None
    n_estimators: int = 300
    max_depth: int | None = 4
    learning_rate: float = 0.04
    n_folds: int = 3

    def _solve(self, rows: Population, rng: np.random.Generator) -> dict[str, Any]:
        if rows.y.ndim > 1:
            raise ValueError(
                f"Only binary classification is supported, but y has {len(rows.y)} classes."
            )
        is_exact = self._exact(rows) is not None
        rows, folds = self._dealt(rows, rng)
        folds = Folds.of(np.zeros(len(rows.y), int)) if is_exact else folds
        rates, notes = self._rates(rows)
        adversary = Multipliers(rows, folds, rates, not isinstance(self._class(), Forest))
        committee, best = self._play(rows, folds, adversary, np.array([rows.weights @ rows.y]), rng)
        prices = best.verdict.state
        committee = evolve(committee, base=committee.base - prices.threshold)
        bounds = [
            Line(rate.name, _rows_of(rate), float(value), float(error), rate.low, rate.high)
            for rate, value, error in zip(rates, prices.values, prices.errors, strict=True)
        ]
        notes += _shortfalls(bounds)
        chosen, truth = (
            rows.weights @ (best.scores[0, adversary.own] > prices.threshold),
            rows.weights @ (rows.y > 0),
        )
        if min(chosen, 1 - chosen) < _RARE * min(truth, 1 - truth):
            notes.append(
                "The best classifier found within the bounds predicts one class for nearly every"
                " row."
                " Loosen them. Or, if the columns take few values, add a column of random numbers,"
                " which lets it split equal rows."
            )
        for note in notes:
            warnings.warn(note, ConstraintWarning, stacklevel=5)
        lines = risk_lines(rows, adversary.mistakes(best.scores, prices.threshold), "Error rate")
        facts = {
            "Measured on": "the fitted rows" if is_exact else "held-out rows",
            "Stages": len(committee.stages),
        }
        return {
            "committee_": committee,
            "report_": Report(type(self).__name__, facts, bounds + lines, notes),
        }

    def _rates(self, rows: Population) -> tuple[list[Rate], list[str]]:
        """The bounds that have rows to check them on, and a note on any others."""
        constraint, notes = self.constraint, []
        if constraint is None:
            constraint = DemographicParity() if rows.subgroups else []
        parts = constraint if isinstance(constraint, list | tuple) else [constraint]
        if any(isinstance(each, type) or not callable(each) for each in parts):
            raise TypeError(
                "constraint must be one such as DemographicParity(0.02), or a function from the"
                " rows"
                f" to some Rates, but is {constraint!r:.100}."
            )
        rates = [_checked(rate, len(rows.y)) for each in parts for rate in each(rows)]
        if empty := [rate.name for rate in rates if not _rows_of(rate)]:
            notes.append(
                f"These bounds have no rows, as when a subgroup has one class, and were left out:"
                f" {_listed(empty)}."
            )
        if not (rates := list(filter(_rows_of, rates))):
            notes.append(
                "No bound applies, so this is a plain classifier. Did fit get two subgroups or"
                " more?"
            )
        return rates or list(FalsePositiveRate(1)(rows._replace(subgroups=()))), notes

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _checked(rate: Any, rows: int) -> Rate:
    if not isinstance(rate, Rate):
        raise TypeError(f"A constraint must give some Rates, but gave {rate!r:.100}.")
    for each, kinds in (rate.among, "b"), (rate.versus, "b"), (rate.times, "fiu"):
        fits = isinstance(each, np.ndarray) and each.shape == (rows,) and each.dtype.kind in kinds
        if each is not None and not (
            fits and np.isfinite(each).all() and (kinds == "b" or each.any())
        ):
            raise ValueError(
                f"{rate.name} needs boolean arrays, and for `times` finite numbers, with an entry"
                f" for each"
                f" of the {rows:,} rows that the constraint is given. There, y is ±1."
            )
    if not rate.low <= rate.high:
        raise ValueError(f"{rate.name} cannot lie between {rate.low} and {rate.high}.")
    return rate


def _rows_of(rate: Rate) -> int:
    """Those on its smaller side."""
    return min(
        int(np.count_nonzero(each)) for each in (rate.among, rate.versus) if each is not None
    )


def _shortfalls(bounds: Sequence[Line]) -> list[str]:
    missed = [
        f"{each.name} is {each.value:.3g}"
        for each in bounds
        if max(each.value - each.high, each.low - each.value) > _CLEAR * each.std_error
    ]
    return [
        f"These bounds were not met: {_listed(missed)}. They may contradict each"
        f" other."
        " Loosen them, or raise n_estimators."
    ] * bool(missed)


def _listed(names: Sequence[str]) -> str:
    return "; ".join(names[:_NAMED]) + f"; and {len(names) - _NAMED} more" * (len(names) > _NAMED)
