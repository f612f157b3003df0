"""Estimators of g in E[y − g(X) | Z] = 0."""

from typing import Any, ClassVar

from attrs import evolve

from iv.estimators.base import MomentEstimator
from iv.estimators.ensemble import BoundedEnsemble, RidgeEnsemble
from iv.model.declaration import Condition, Instruments, Unknown
from iv.model.problem import Problem
from iv.solution import Settings
from oracles import Forest, FunctionClass


class SingleEquation(MomentEstimator):
    """One unknown function. `fit` takes X (n, columns), y (n,) and `instruments` (n, any)."""

    endogenous: Any = None

    def declare(self, X: Any, y: Any, instruments: Any = None) -> Condition:
        return Condition(
            -Unknown("g")(X) + self._required(y), given=Instruments(instruments, self.endogenous)
        )


class MinimaxIV(SingleEquation):
    """min_g max_f Eₙ[2(y − g(X))·f(Z) − f(Z)²] + a penalty, with both classes chosen by the data.

    g is a line, plus whichever curves, kinks, steps, interactions and kernel terms raise the
    marginal likelihood of the moments by more than noise would. `choices_` lists them. The critic
    spans the functions of the instruments that predict y or X, and its norm is that of the moments'
    noise. The game is solved in closed form, and the fit has no randomness.

    The parameters are `endogenous`, as for `EnsembleIV`, and those of `MomentEstimator`.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> z, confounder = rng.normal(size=(2, 5000))
    >>> x = 2 * z + confounder
    >>> model = MinimaxIV().fit(x, x**2 + confounder, instruments=z)
    >>> model.predict([-2.0, 1.0, 3.0]).round()
    array([4., 1., 9.])
    >>> [choice.kind for choice in model.choices_]
    ['line', 'smooth']
    """


class EnsembleIV(SingleEquation, BoundedEnsemble):
    """min_g max_f Eₙ[2(y − g(X))·f(Z) − f(Z)²], over g within a bound of its baseline.

    Each round the critic f regresses the residual on the instruments, and the learner classifies
    the sign of f with weight |f|.

    Parameters
    ----------
    endogenous
        Columns of X, by name or position; by default all. The others are controls, which join the
        instruments.
    learner, adversary
        The classes of g and f: an `oracles.Forest` (the default), any other class of `oracles`, or
        a scikit-learn classifier (learner) or regressor (adversary).
    bound
        The limit on |g − baseline|, in y's units. By default 12 times the largest residual of
        the baseline.
    baseline
        What g departs from, free of the bound and the ridge: "linear" is two-stage least squares
        along the directions that the instruments clearly move, "mean" is a constant, and "zero" is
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

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> z, confounder = rng.normal(size=(2, 5000))
    >>> x = 2 * z + confounder
    >>> model = EnsembleIV(random_state=0).fit(x, np.abs(x) + confounder, instruments=z)
    >>> model.predict([-2.0, 1.0, 3.0]).round()
    array([2., 1., 3.])
    """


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

    default_adversary: ClassVar[FunctionClass] = Forest(n_trees=4, max_depth=2, min_leaf=5)

    def settings(self, problem: Problem) -> Settings:
        # A long memory would make the critic rich enough to fit noise, which pulls g toward the
        # confounded regression.
        shares = (0.1, 0.3, 0.5, 0.7, 0.9) if self.dynamics == "textbook" else (0.25, 0.5)
        return evolve(super().settings(problem), hull=shares)


class EnsembleIVL2(SingleEquation, RidgeEnsemble):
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
