"""What a run reports."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

from attrs import field, frozen

from games.history import History

if TYPE_CHECKING:
    from games.run import Run


class Round(NamedTuple):
    """One round, as a callback sees it. `discount` is the factor it put on earlier weights."""

    number: int
    x: Any
    y: Any
    weight: float
    discount: float


@frozen(eq=False, kw_only=True)
class Result:
    """The outcome of `ZeroSumGame.play`.

    Attributes
    ----------
    x, y
        The weighted averages of the actions: arrays, or `Fitted` functions that predict.
    value, lower, upper, gap
        The loss at the averages, bounds on the game's value, and the distance between those.
        All are NaN if the loss has no bounds.
    certified
        Whether the bounds are proven: both oracles were exact, the gap is finite, and the loss is
        convex-concave by construction.
    assumes_convexity
        Whether the bounds lack only that last part, as the loss holds functions of your own. If
        neither is true, the bounds are estimates.
    converged
        Whether a tolerance was set and the gap met it.
    error
        What the tolerance bounds in the gap's place, for a `LagrangianLoss`. Otherwise None.
    minimizer_regret, maximizer_regret
        Each side's regret, divided by `total_weight`.
    restarted_from
        How the point of the last restart was found, if there was one. The averages, regrets and
        total weight cover the rounds since then.
    run
        The state from which `play(resume=result)` goes on.
    """

    x: Any = field(repr=False)
    y: Any = field(repr=False)
    value: float
    gap: float
    certified: bool
    converged: bool
    rounds: int
    assumes_convexity: bool = field(repr=False)
    lower: float = field(repr=False)
    upper: float = field(repr=False)
    tol: float | None = field(repr=False)
    error: float | None = field(default=None, repr=False)
    minimizer_regret: float = field(repr=False)
    maximizer_regret: float = field(repr=False)
    total_weight: float = field(repr=False)
    restarted_from: str | None = field(repr=False)
    history: History = field(repr=False)
    run: Run | None = field(repr=False)

    @property
    def last_x(self) -> Any:
        """The minimiser's last action."""
        return self.held().minimizer.action

    @property
    def last_y(self) -> Any:
        """The maximiser's last action."""
        return self.held().maximizer.action

    @property
    def last_gap(self) -> float:
        """The gap of the last actions, measured on request in the same way as `gap`."""
        return self.held().last_gap()

    @property
    def mixtures(self) -> Any:
        """Each side's list of (probability, action), under a weight rule that remembers them."""
        run = self.held()
        if run.memory is None:
            raise ValueError("Only DoubleOracle and FullyCorrective weights remember the actions.")
        return run.game.weights.mixtures(run.memory)

    def held(self) -> Run:
        """The `run`, which solvers and estimators drop to save memory."""
        if self.run is None:
            raise ValueError("This result no longer holds the state of its run.")
        return self.run

    @property
    def message(self) -> str:
        """How the run ended, in a sentence, with a remedy if it fell short."""
        rounds = f"{self.rounds} round{'s' * (self.rounds != 1)}"
        if math.isnan(self.gap):
            return f"Played {rounds}. This loss gives no gap."
        gap = f"{'a certified' if self.certified else 'an estimated'} gap of {self.gap:.3g}"
        if self.assumes_convexity:
            gap = f"a gap of {self.gap:.3g}, which rests on the convexity of your functions"
        if math.isinf(self.gap):
            gap = "no finite gap, as a best response is unbounded"
        if self.error is not None:
            gap = f"a relative error of {self.error:.3g} in the optimality conditions"
        if self.restarted_from:
            gap += f", after a restart from {self.restarted_from}"
        if self.tol is None:
            return f"Played {rounds}, to {gap}."
        if self.converged:
            return f"Converged in {rounds}, to {gap}."
        remedy = "Play more rounds, raise the tolerance, or try other players or weights."
        if math.isinf(self.gap) and self.error is None:
            remedy = "Bound its set, or add a penalty."
        return f"Did not converge to {self.tol:.3g}: {rounds} left {gap}. {remedy}"
