"""Estimators of h in E[y − g(A) | C′] = 0 and E[g(A) − h(B) | C] = 0."""

from dataclasses import dataclass
from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from iv.ensemble import Bounded, Ensemble, Ridged
from iv.problem import Problem
from oracles import Array


@dataclass(kw_only=True, eq=False, repr=False)
class NestedEquations(Ensemble):
    """The `fit` of the estimators with a bridge function g and a final function h."""

    bridge_endogenous: Any = None

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        instruments: Any = None,
        bridge: Any = None,
        bridge_instruments: Any = None,
        subsets: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Fit h on X = B with `instruments` C, and g on `bridge` A with `bridge_instruments` C′.

        All have n rows. `subsets` is two boolean masks (p, q): the rows of the first moment and of
        the second. Cells that no term reads, such as y outside p, may be NaN.
        """
        problem = Problem.nested(
            {"X": X, "y": y, "bridge": bridge},
            {"instruments": instruments, "bridge_instruments": bridge_instruments},
            sample_weight,
            subsets,
            (self.bridge_endogenous, self.endogenous),
            everywhere=isinstance(self, Ridged),
        )
        self._fit(problem)
        return self

    def predict_bridge(self, bridge: Any) -> Array:
        """g at rows with the columns of the fit's `bridge`. Shape (n,)."""
        check_is_fitted(self)
        return self.curves_[0](bridge)


@dataclass(kw_only=True, eq=False, repr=False)
class Ensemble2IV(NestedEquations, Bounded):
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


@dataclass(kw_only=True, eq=False, repr=False)
class Ensemble2IVL2(NestedEquations, Ridged):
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
