"""An oracle that improves on its own last answer."""

import numpy as np
from attrs import field, frozen
from attrs.validators import deep_iterable, ge, lt, min_len

from oracles.actions import Action, Fitted, Mixture
from oracles.base import Wrapper
from oracles.objectives import Linear, Objective, Quadratic


@frozen(eq=False)
class GrowingHull(Wrapper):
    """The best of the previous action f and of γ·f + (1 − γ)·fit, over the `shares` γ in [0, 1).

    Each fit is the inner oracle's minimiser of the objective at that mixture. Round by round
    the actions reach into the convex hull of the inner set, starting from its centre.

    >>> from oracles import Forest
    >>> stumps = GrowingHull(Forest(max_depth=1).on(np.arange(4.0)[:, None]))
    >>> objective = Quadratic.around(np.arange(4.0))
    >>> first = stumps.minimize(objective)
    >>> objective.value(stumps.minimize(objective, first).values) < objective.value(first.values)
    True
    """

    shares: tuple[float, ...] = field(
        default=(0.1, 0.3, 0.5, 0.7, 0.9), validator=deep_iterable([ge(0), lt(1)], min_len(1))
    )

    def minimize(
        self,
        objective: Objective,
        previous: Action | None = None,
        rng: np.random.Generator | None = None,
    ) -> Action:
        objective = self.separable(objective)
        previous = self.inner.center() if previous is None else previous
        last = np.asarray(previous)
        pull = objective.curvature * last
        best, lowest = None, objective.value(last)
        for share in self.shares:
            slope = objective.linear + share * pull
            curved = isinstance(objective, Quadratic)
            rest = Quadratic((1 - share) * objective.curvature, slope) if curved else Linear(slope)
            fit = self.inner.minimize(rest, None, rng)
            values = share * last + (1 - share) * np.asarray(fit)
            if (value := objective.value(values)) < lowest:
                best, lowest = (share, fit, values), value
        if best is None:
            return previous
        share, fit, values = best
        if isinstance(previous, Fitted) and isinstance(fit, Fitted):
            return Fitted(values, Mixture.of([previous.function, fit.function], [share, 1 - share]))
        return values
