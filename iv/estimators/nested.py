"""Estimators of h in E[y − g(A) | C′] = 0 and E[g(A) − h(B) | C] = 0."""

from typing import Any, ClassVar

from iv.estimators.base import MomentEstimator
from iv.estimators.ensemble import BoundedEnsemble, RidgeEnsemble
from iv.model.declaration import Condition, Instruments, Unknown
from oracles import Array


class NestedEquations(MomentEstimator):
    """A bridge function g and a final function h.

    `fit` takes X = B with `instruments` C, and `bridge` A with `bridge_instruments` C′, all of n
    rows. `subsets` is two boolean masks (p, q): the rows of the first moment and of the second.
    Cells that no term reads, such as y outside p, may be NaN.
    """

    endogenous: Any = None
    bridge_endogenous: Any = None

    predicts: ClassVar[str | None] = "h"

    def declare(
        self,
        X: Any,
        y: Any,
        instruments: Any = None,
        bridge: Any = None,
        bridge_instruments: Any = None,
        subsets: Any = None,
    ) -> list[Condition]:
        if bridge is None:
            raise ValueError("bridge is required, but is None.")
        if subsets is not None and len(subsets) != 2:
            raise ValueError("subsets must be two boolean masks, (p, q).")
        g, h, (p, q) = Unknown("g"), Unknown("h"), (None, None) if subsets is None else subsets
        outer = Instruments(bridge_instruments, self.bridge_endogenous, "bridge_")
        return [
            Condition(-g(bridge) + self._required(y), given=outer, rows=p),
            Condition(g(bridge) - h(X), given=Instruments(instruments, self.endogenous), rows=q),
        ]

    def predict_bridge(self, bridge: Any) -> Array:
        """g at rows with the columns of the fit's `bridge`. Shape (n,)."""
        return self.predict(bridge, unknown="g")


class NestedMinimaxIV(NestedEquations):
    """`Ensemble2IV`'s two moments, with classes and penalties chosen as `MinimaxIV` does.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> c, c_prime, confounder = rng.normal(size=(3, 5000))
    >>> b = 2 * c + confounder
    >>> a = np.abs(b) + 2 * c_prime + confounder
    >>> model = NestedMinimaxIV()
    >>> model = model.fit(b, a + confounder, instruments=c, bridge=a, bridge_instruments=c_prime)
    >>> model.predict([-2.0, 3.0]).round()
    array([2., 3.])
    """


class Ensemble2IV(NestedEquations, BoundedEnsemble):
    """min over bounded g, h of max_f′ E_p[2(y − g)·f′(C′) − f′²] + max_f E_q[2(g − h)·f(C) − f²].

    The parameters are those of `EnsembleIV`. `learner`, `adversary` and `bound` may each be a pair:
    first for g's equation, then for h's. `bridge_endogenous` is to `bridge` what `endogenous` is to
    X.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> c, c_prime, confounder = rng.normal(size=(3, 5000))
    >>> b = 2 * c + confounder
    >>> a = np.abs(b) + 2 * c_prime + confounder
    >>> model = Ensemble2IV(random_state=0)
    >>> model = model.fit(b, a + confounder, instruments=c, bridge=a, bridge_instruments=c_prime)
    >>> model.predict([-2.0, 3.0]).round()
    array([2., 3.])
    """


class Ensemble2IVL2(NestedEquations, RidgeEnsemble):
    """`Ensemble2IV`'s two moments with no bounds, plus μ′·Eₙ[g²] + μ·Eₙ[h²] over all rows.

    The penalties are on the departures from the baseline. `mu` is one number or the pair (μ′, μ).

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> c, c_prime, confounder = rng.normal(size=(3, 5000))
    >>> b = 2 * c + confounder
    >>> a = np.abs(b) + 2 * c_prime + confounder
    >>> model = Ensemble2IVL2(random_state=0)
    >>> model = model.fit(b, a + confounder, instruments=c, bridge=a, bridge_instruments=c_prime)
    >>> model.predict([-2.0, 3.0]).round()
    array([2., 3.])
    """
