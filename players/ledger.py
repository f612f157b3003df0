"""The running sums behind an average action and a regret."""

from collections.abc import Sequence
from operator import attrgetter, mul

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
    PairingError,
    SolverError,
    UnboundedError,
)
from oracles.actions import Annotated, combine
from oracles.objectives import weighted_sum

_PENDING_CELLS = 1 << 14
_LOOSE_FUNCTIONS = 256


def lowest(
    oracle: Oracle,
    objective: Objective,
    known: Array,
    previous: Action | None,
    rng: np.random.Generator,
) -> tuple[float, Array]:
    """The least value of an objective over an oracle's set, and the best point found.

    `known` is a point of the set's hull, which stands if a greedy oracle does worse. If the oracle
    cannot minimise this kind of objective, the tangent at `known` gives a lower bound instead.
    """
    try:
        try:
            best = np.asarray(oracle.minimize(objective, previous, rng))
        except UnboundedError:
            raise
        except PairingError:
            objective = objective.tangent(known)
            best = np.asarray(oracle.minimize(objective, previous, rng))
    except UnboundedError:
        return -np.inf, known
    found, held = objective.value(best), objective.value(known)
    if oracle.exact and held < found:
        reach = np.abs(objective.gradient(known)) @ (np.abs(known) + np.abs(best))
        apart = np.abs(known - best).max() > 1e-3 * np.abs(known).max()
        if apart and found - held > 1e-4 * (abs(held) + abs(found) + reach) + 1e-12:
            raise SolverError(
                f"{type(oracle).__name__} claims to be exact, but the average action scores"
                f" {held:.6g} against its {found:.6g}. A player left the set, the loss is not"
                " convex (as when a strong_convexity is too large), or the set is scaled so far"
                " from one that cvxpy cannot resolve it."
            )
    return (held, known) if held < found else (found, best)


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
        self._settle()
        self._total *= factor
        self._sum = self._sum * factor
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
        shares = np.array(weights)
        # A lone action may be huge, so it is viewed, not copied into a stack.
        rows = (
            [action.values for action in actions] if isinstance(actions[0], Annotated) else actions
        )
        points = _stack(rows) if len(rows) > 1 else np.asarray(rows[0])[None]
        if self.size > _PENDING_CELLS:
            from scipy.linalg.blas import daxpy

            self._sum = daxpy(points[0], self._sum, a=weights[0])  # one pass, in place
        else:
            self._sum += shares @ points
        if isinstance(actions[0], Fitted):
            self._functions += [action.function for action in actions]
            self._shares += weights
        if len(self._functions) > _LOOSE_FUNCTIONS:
            self._functions = [combine(self._functions, np.array(self._shares))]
            self._shares = [1.0]
        if not self.tracks_regret:
            return
        if len(actions) > 1 and set(map(type, objectives)) == {Linear}:
            slopes = _stack([line.linear for line in objectives])
            constant = float(sum(map(mul, weights, map(attrgetter("constant"), objectives))))
            added: Objective = Linear(shares @ slopes, constant)
            self._incurred += float(shares @ np.vecdot(slopes, points)) + constant
        else:
            kept = [
                o if o.compact else o.tangent(x) for o, x in zip(objectives, points, strict=True)
            ]
            added = weighted_sum(kept, weights)
            self._incurred += sum(
                w * o.value(x) for w, o, x in zip(weights, kept, points, strict=True)
            )
        self._objectives = added if self._objectives is None else self._objectives + added
