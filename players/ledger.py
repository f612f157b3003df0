"""The running sums behind an average action and a regret."""

from collections.abc import Sequence
from operator import attrgetter, mul
from typing import Any

import numpy as np
from attrs import Factory, define, field

from oracles import (
    Action,
    Array,
    Fitted,
    Function,
    Linear,
    Objective,
    Oracle,
)
from oracles.actions import Annotated, combine
from oracles.lowest import lowest
from oracles.objectives import weighted_sum

_PENDING_CELLS = 1 << 14
_LOOSE_FUNCTIONS = 256


def _stack(rows: Sequence[Array]) -> Array:
    return np.concatenate(rows).reshape(len(rows), -1)  # half the time of np.array


@define(eq=False)
class Ledger:
    """Σ wₜ, Σ wₜ·xₜ, Σ wₜ·ℓₜ(xₜ) and Σ wₜ·ℓₜ for one player, in memory that does not grow.

    Small actions wait in a short queue and are summed together, which costs far less than summing
    them one by one. An objective with no compact sum is kept as its tangent at the action, which
    makes the regret an upper bound.
    """

    size: int
    tracks_regret: bool = True
    _total: float = 0.0
    _sum: Array = Factory(lambda self: np.zeros(self.size), takes_self=True)
    _incurred: float = 0.0
    _objectives: Objective | None = None
    _functions: list[Function] = field(factory=list)
    _shares: list[float] = field(factory=list)
    _pending: list[tuple[Action, Objective, float]] = field(factory=list)
    _batch: int = Factory(lambda self: 1 + _PENDING_CELLS // (self.size + 64), takes_self=True)

    def record(self, action: Action, objective: Objective, weight: float) -> None:
        """Add one round."""
        pending = self._pending
        pending.append((action, objective, weight))
        if len(pending) >= self._batch:
            self._settle()

    def discount(self, factor: float) -> None:
        """Multiply every weight so far by `factor`."""
        if not factor:
            self._pending.clear()
            if not self._total:
                return
        self._settle()
        self._total *= factor
        self._sum = self._sum * factor if factor else np.zeros(self.size)
        self._incurred *= factor
        self._shares = [share * factor for share in self._shares]
        if self._objectives is not None:
            self._objectives = self._objectives * factor

    @property
    def total(self) -> float:
        """Σ wₜ."""
        self._settle()
        return self._total

    def mean(self) -> Array:
        """The weighted average of the actions' coordinates."""
        self._settle()
        return self._sum / (self._total or 1.0)

    def average(self) -> Action:
        """The weighted average action, which predicts if the actions do."""
        mean = self.mean()
        if not self._functions:
            return mean
        return Fitted(mean, combine(self._functions, np.divide(self._shares, self._total or 1.0)))

    def regret(self, oracle: Oracle, previous: Action | None, rng: np.random.Generator) -> float:
        """Σ wₜ·ℓₜ(xₜ) − minₓ Σ wₜ·ℓₜ(x), or NaN if it was not tracked."""
        mean = self.mean()
        if self._objectives is None:
            return np.nan
        return self._incurred - lowest(oracle, self._objectives, mean, previous, rng)[0]

    def _settle(self) -> None:
        if not self._pending:
            return
        actions, objectives, weights = zip(*self._pending, strict=True)
        self._pending.clear()
        self._total += sum(weights)
        rows: Any = actions
        if isinstance(actions[0], Annotated):
            rows = [action.values for action in actions]
        # A lone action may be huge, so it is viewed, not copied into a stack.
        points = _stack(rows) if len(rows) > 1 else np.asarray(rows[0])[None]
        if self.size > _PENDING_CELLS:
            from scipy.linalg.blas import daxpy

            self._sum = daxpy(points[0], self._sum, a=weights[0])  # one pass, in place
        else:
            self._sum += np.array(weights) @ points
        if isinstance(actions[0], Fitted):
            self._add_functions([action.function for action in actions], weights)
        if self.tracks_regret:
            self._add_objectives(objectives, points, weights)

    def _add_functions(self, functions: list[Function], weights: Sequence[float]) -> None:
        self._functions += functions
        self._shares += weights
        if len(self._functions) > _LOOSE_FUNCTIONS:
            self._functions = [combine(self._functions, np.array(self._shares))]
            self._shares = [1.0]

    def _add_objectives(
        self, objectives: Sequence[Any], points: Array, weights: Sequence[float]
    ) -> None:
        if len(points) > 1 and set(map(type, objectives)) == {Linear}:
            shares, slopes = np.array(weights), _stack([line.linear for line in objectives])
            constant = float(sum(map(mul, weights, map(attrgetter("constant"), objectives))))
            added: Objective = Linear(shares @ slopes, constant)
            self._incurred += float(shares @ np.vecdot(slopes, points)) + constant
        else:
            pairs = zip(objectives, points, strict=True)
            kept = [each if each.compact else each.tangent(x) for each, x in pairs]
            added = weighted_sum(kept, weights)
            values = (each.value(x) for each, x in zip(kept, points, strict=True))
            self._incurred += sum(map(mul, weights, values))
        self._objectives = added if self._objectives is None else self._objectives + added
