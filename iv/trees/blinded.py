"""A learner that cannot chase the critic's noise."""

import numpy as np
from attrs import evolve, frozen

from iv.affine import Design
from iv.moments import add_multiple
from oracles import Action, Array, Objective
from oracles.base import Wrapper


@frozen(eq=False)
class Blinded(Wrapper):
    """An oracle that sees each slope without its part along a basis, orthonormal under `support`:
    [regressors, ratio·instruments] @ root, where `ratio` is the moment's weights over `support`.

    A critic always fits a little of each row's own noise, and so asks for the confounded slope. The
    baseline pins the slope, but trees could still move it by overfitting the instrument through the
    controls. Hiding those directions removes the request, and what is left still points downhill.
    """

    regressors: Design
    instruments: Design
    root: Array
    support: Array
    ratio: Array | float

    def minimize(
        self,
        objective: Objective,
        previous: Action | None = None,
        rng: np.random.Generator | None = None,
    ) -> Action:
        objective = self.separable(objective)
        slope, width = objective.linear, self.regressors.width
        tested = slope * self.ratio if isinstance(self.ratio, np.ndarray) else slope
        sums = np.concatenate([self.regressors.sums(slope), self.instruments.sums(tested)])
        sizes = self.root @ (sums @ self.root)
        hidden, fitted = self.regressors.times(sizes[:width]), self.instruments.times(sizes[width:])
        add_multiple(hidden, self.ratio, fitted)
        hidden *= self.support
        slope = np.subtract(slope, hidden, out=hidden)
        return self.inner.minimize(evolve(objective, linear=slope), previous, rng)
