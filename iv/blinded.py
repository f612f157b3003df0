"""A learner that cannot chase the critic's noise."""

import numpy as np
from attrs import evolve, frozen

from oracles import Action, Array, Objective
from oracles.base import Wrapper


@frozen(eq=False)
class Blinded(Wrapper):
    """An oracle that sees each slope without its part along `basis`, orthonormal under `weights`.

    A critic always fits a little of each row's own noise, and so asks for the confounded slope. The
    baseline pins the slope, but trees could still move it by overfitting the instrument through the
    controls. Hiding those directions removes the request, and what is left still points downhill.
    """

    basis: Array
    weights: Array

    def minimize(
        self,
        objective: Objective,
        previous: Action | None = None,
        rng: np.random.Generator | None = None,
    ) -> Action:
        objective = self.separable(objective)
        slope = objective.linear - self.weights * (self.basis @ (objective.linear @ self.basis))
        return self.inner.minimize(evolve(objective, linear=slope), previous, rng)
