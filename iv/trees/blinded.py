"""A learner that cannot chase the critic's noise."""

import numpy as np
from attrs import evolve, frozen

from iv.affine import Design, at
from iv.moments import add_multiple
from oracles import Action, Array, Objective
from oracles.base import Wrapper
from saddleplay.threads import each_share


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
        seen, width = objective.linear, self.regressors.width
        sums = np.concatenate([self.regressors.sums(seen), self.instruments.sums(seen, self.ratio)])
        sizes, slope = self.root @ (sums @ self.root), np.empty_like(seen)

        def hide(rows: slice) -> None:
            hidden = self.regressors.times(sizes[:width], rows)
            add_multiple(hidden, at(self.ratio, rows), self.instruments.times(sizes[width:], rows))
            hidden *= self.support[rows]
            np.subtract(seen[rows], hidden, out=slope[rows])

        each_share(hide, len(slope))
        return self.inner.minimize(evolve(objective, linear=slope), previous, rng)
