"""Estimators of g in E[y − g(X) | Z] = 0."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

from iv.ensemble import Bounded, Ensemble, Ridged
from iv.problem import Problem
from oracles import Forest, GrowingHull, Oracle


class SingleEquation(Ensemble):
    """The `fit` of the estimators with one unknown function."""

    def fit(self, X: Any, y: Any, *, instruments: Any = None, sample_weight: Any = None) -> Self:
        """Fit on X (n, columns), y (n,), `instruments` (n, any) and `sample_weight` (n,)."""
        self._fit(Problem.single(X, y, instruments, sample_weight, self.endogenous))
        return self


@dataclass(kw_only=True, eq=False, repr=False)
class EnsembleIV(SingleEquation, Bounded):
    """min_g max_f Eₙ[2(y − g(X))·f(Z) − f(Z)²], over g within a bound of its baseline.

    Each round the critic f regresses the residual on the instruments, and the learner classifies
    the sign of f with weight |f|.

    Parameters
    ----------
    endogenous
        Columns of X, by name or position; by default all. The others are controls, which join the
        instruments.
    learner, adversary
        The classes of g and f: an `oracles.Forest` (the default), `oracles.Features`, or a
        scikit-learn classifier (learner) or regressor (adversary).
    bound
        The limit on |g − baseline|, in y's units. By default 12 times the largest residual of
        the baseline.
    baseline
        What g departs from, free of the bound and the ridge: "linear" is two-stage least squares
        along the directions that the instruments move strongly, "mean" is a constant, and "zero" is
        nothing. "auto" is "linear", but "zero" under the textbook dynamics or if you limit g
        yourself.
    dynamics
        "adaptive" chooses round weights that converge. "textbook" plays equal weights on raw y.
    n_iter, tol
        The most rounds (by default 1,000 with trees, and 100 for the textbook), and the gap at
        which to stop, as a share of y's variance. By default 1e-7 for exact classes, and else the
        critic's level of noise.
    random_state, n_jobs, verbose
        The seed; threads for the trees; and the progress bar, which by default shows on long fits.

    Attributes
    ----------
    result_, scale_
        The game's result, whose actions are (g − baseline) / scale_ on the rows of positive weight.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> z, confounder = rng.normal(size=(2, 5000))
    >>> x = 2 * z + confounder
    >>> model = EnsembleIV(random_state=0).fit(x, np.abs(x) + confounder, instruments=z)
    >>> model.predict([-2.0, 1.0, 3.0]).round()
    array([2., 1., 3.])
    """


@dataclass(kw_only=True, eq=False, repr=False)
class EnsembleIVStar(EnsembleIV):
    """`EnsembleIV`, with a critic that mixes each new fit into its last function.

    The critic plays the best of its last f and of γ·f + (1 − γ)·fit over a few γ in (0, 1), where
    fit regresses (y − ḡ − γ·f) / (1 − γ). Its trees can therefore be fewer and smaller.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> z, confounder = rng.normal(size=(2, 5000))
    >>> x = 2 * z + confounder
    >>> model = EnsembleIVStar(random_state=0).fit(x, np.abs(x) + confounder, instruments=z)
    >>> model.predict([-2.0, 1.0, 3.0]).round()
    array([2., 1., 3.])
    """

    default_adversary: ClassVar[Forest] = Forest(n_trees=4, max_depth=2, min_leaf=5)

    def _critic(self, oracle: Oracle) -> Oracle:
        if self.dynamics == "textbook":
            return GrowingHull(oracle)
        # A convex class is its own hull. A long memory would make the critic rich enough to fit
        # noise, which pulls g toward the confounded regression.
        return oracle if oracle.exact else GrowingHull(oracle, (0.25, 0.5))


@dataclass(kw_only=True, eq=False, repr=False)
class EnsembleIVL2(SingleEquation, Ridged):
    """min_g max_f Eₙ[2(y − g(X))·f(Z) − f(Z)²] + mu·Eₙ[(g(X) − baseline(X))²].

    Each round the critic regresses the residual on the instruments, and the learner regresses
    f / mu on X. `mu` has no units, and is by default 5 / n. The other parameters are those of
    `EnsembleIV`, except that a scikit-learn learner is a regressor.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> z, confounder = rng.normal(size=(2, 5000))
    >>> x = 2 * z + confounder
    >>> model = EnsembleIVL2(random_state=0).fit(x, np.abs(x) + confounder, instruments=z)
    >>> model.predict([-2.0, 1.0, 3.0]).round()
    array([2., 1., 3.])
    """
