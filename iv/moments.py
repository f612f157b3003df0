"""The one loss behind every IV estimator."""

from typing import Any

import numpy as np
from attrs import field, frozen

from games import Bounds, Loss, Position, SaddleForm
from oracles import Array, Linear, Objective, Quadratic, Span
from oracles.objectives import Composed


@frozen(eq=False)
class Moment:
    """The condition E[r | instruments] = 0 on the residual r = outcome + Σⱼ coefficientⱼ·gⱼ.

    `outcome` and `weights` have shape (n,). The weights sum to one, and are zero on rows that the
    moment does not cover. There is one coefficient per unknown function: a number, or one per row.
    A `centered` moment ignores the residual's mean, as if the model had a free intercept.
    """

    outcome: Array
    coefficients: tuple[Array | float, ...]
    weights: Array
    centered: bool = False

    def residual(self, unknowns: Array) -> Array:
        """r, from the unknown functions' values of shape (functions, n)."""
        residual = self.outcome
        for coefficient, values in zip(self.coefficients, unknowns, strict=True):
            residual = residual + coefficient * values
        return residual - self.weights @ residual if self.centered else residual

    def pulled(self, weighted: Array) -> Array:
        """The slope of ⟨weighted, r⟩ in the residual before centring; rows are the last axis."""
        if not self.centered:
            return weighted
        return weighted - weighted.sum(axis=-1, keepdims=True) * self.weights


@frozen(eq=False)
class MomentLoss(Loss):
    """ℓ(g, f) = Σₘ Σᵢ wₘᵢ·(2·rₘᵢ·fₘᵢ − fₘᵢ²) + Σⱼ Σᵢ ridgeⱼᵢ·gⱼᵢ².

    The minimiser plays the values of the unknown functions on the n rows, end to end, and the
    maximiser those of one critic per moment. `ridge` has shape (functions, n), or is None.

    >>> moment = Moment(np.array([1.0, 3.0]), (-1.0,), np.array([0.5, 0.5]))
    >>> MomentLoss((moment,)).value(np.zeros(2), np.array([2.0, 2.0]))
    4.0
    """

    moments: tuple[Moment, ...]
    ridge: Array | None = None
    _curvature: Array = field(init=False, repr=False)

    @_curvature.default
    def _twice_the_weights(self) -> Array:
        return 2 * np.concatenate([moment.weights for moment in self.moments])

    @property
    def shape(self) -> tuple[int, int]:
        first = self.moments[0]
        return len(first.coefficients) * len(first.outcome), len(self._curvature)

    def minimizer_objective(self, y: Any) -> Objective:
        critics = np.asarray(y)
        pulls = self._curvature * critics
        constant = -0.5 * float(pulls @ critics)
        slopes = np.zeros(self.shape[0]).reshape(len(self.moments[0].coefficients), -1)
        for moment, pull in zip(self.moments, pulls.reshape(len(self.moments), -1), strict=True):
            pull = moment.pulled(pull)
            constant += float(pull @ moment.outcome)
            for slope, coefficient in zip(slopes, moment.coefficients, strict=True):
                slope += coefficient * pull
        if self.ridge is None:
            return Linear(slopes.ravel(), constant)
        return Quadratic(2 * self.ridge.ravel(), slopes.ravel(), constant)

    def maximizer_objective(self, x: Any) -> Quadratic:
        unknowns = np.asarray(x).reshape(len(self.moments[0].coefficients), -1)
        slopes = np.concatenate([moment.residual(unknowns) for moment in self.moments])
        slopes *= -self._curvature
        penalty = 0.0 if self.ridge is None else float(np.vdot(self.ridge * unknowns, unknowns))
        return Quadratic(self._curvature, slopes, -penalty)

    def bounds(self, position: Position) -> Bounds:
        """Any critic bounds the value from below, so take the best of three.

        They are the average critic, the best response to the average learner, and zero, which
        gives zero. The gap therefore bounds how far x̄'s own objective is from the optimum.
        """
        upper, response = position.best_y(position.x)
        critics = [position.y, response] if position.minimizer.player.oracle.exact else [response]
        lower = max(0.0, *(position.best_x(critic)[0] for critic in critics))
        return Bounds(lower, upper, self.value(position.x, position.y))

    def saddle_form(self, x: Any, y: Any) -> SaddleForm:
        import cvxpy as cp

        rows = len(self.moments[0].outcome)
        residuals = []
        for moment in self.moments:
            terms = (
                cp.multiply(c, x[j * rows : (j + 1) * rows])
                for j, c in enumerate(moment.coefficients)
            )
            residual = sum(terms, moment.outcome)
            residuals.append(residual - moment.centered * moment.weights @ residual)
        ridge = (
            0.0 if self.ridge is None else cp.sum_squares(cp.multiply(self.ridge.ravel() ** 0.5, x))
        )
        squares = cp.sum_squares(cp.multiply((self._curvature / 2) ** 0.5, y))
        return SaddleForm.of(cp.hstack(residuals), cp.multiply(self._curvature, y), ridge, squares)

    def eliminated(self, critics: list[Span]) -> Objective:
        """g ↦ max_f ℓ(g, f) in closed form, for critics that range over whole linear spans.

        With Q a basis that is orthonormal under the moment's weights, a moment's term is ‖Qᵀ·w·r‖².
        """
        from oracles.span import orthonormalizer

        rows, targets = [], []
        for moment, critic in zip(self.moments, critics, strict=True):
            basis = critic.basis @ orthonormalizer(critic.basis, moment.weights)
            tests = moment.pulled(basis.T * moment.weights)
            rows.append(np.hstack([tests * coefficient for coefficient in moment.coefficients]))
            targets.append(-tests @ moment.outcome)
        misfit = Composed(Quadratic.around(np.concatenate(targets), 2.0), np.vstack(rows))
        if self.ridge is None:
            return misfit
        return misfit + Quadratic(2 * self.ridge.ravel(), np.zeros(self.shape[0]))
