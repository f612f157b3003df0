"""The linear part of a chain of equations, which the loss solves for in every round."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from attrs import evolve, frozen

from iv.first_stage.stage import FirstStage
from iv.model.curves import Curve, Line
from iv.model.equation import Equation
from iv.model.fixed_effects import FixedEffects
from iv.solvers.loss import FreeTerms, Moment, add_multiple
from oracles import Array, PairingError
from oracles.actions import Mixture
from saddleplay.design_matrix import DesignMatrix, at
from saddleplay.linalg import orthonormalizer, triangle
from saddleplay.threads import each_share


@frozen(eq=False)
class LinearTerms:
    """One equation's fixed effects, and its terms in `regressors` = [1, X, the controls'
    predictions]. Instrumental variables give their coefficients, as `solver` times a residual's
    moments on the `tests`. The residual holds the function times its `coefficient`. The
    `fixed_effects` and the `divisor` are tilted by that."""

    equation: Equation
    coefficient: Array | float
    regressors: DesignMatrix
    tests: DesignMatrix
    solver: Array
    fixed_effects: FixedEffects
    divisor: Array | float

    @staticmethod
    def of(
        equation: Equation, coefficient: Array | float, terms: Array, tests: Sequence[Array]
    ) -> LinearTerms:
        """For the combinations `terms` of the regressors, and these tests besides a constant."""
        weights, predictions = equation.weights, equation.learned.predictions
        regressors = DesignMatrix.of([equation.regressors, predictions], weights)
        fixed_effects, divisor = equation.fixed_effects.tilted(coefficient)
        own = DesignMatrix.of([fixed_effects.remove(each) for each in tests], weights)

        def both(rows: slice) -> Array:
            effects = regressors.times(terms, rows) * np.reshape(at(coefficient, rows), (-1, 1))
            return np.hstack([own(rows), effects])

        left, right = np.hsplit(triangle(both, weights, own.width + terms.shape[1]), [own.width])
        whitener, lengths = orthonormalizer(left), np.linalg.norm(right, axis=0).clip(min=1e-300)
        inverse = np.linalg.pinv((left @ whitener).T @ right / lengths, 1e-9)
        solver = -(terms / lengths) @ inverse @ whitener.T
        return LinearTerms(equation, coefficient, regressors, own, solver, fixed_effects, divisor)

    @staticmethod
    def of_stage(
        stage: FirstStage, coefficient: Array | float, moved: Array, leave_out: bool
    ) -> LinearTerms:
        """The controls, and those of the stage's treatments that the mask `moved` lists."""
        equation = stage.equation
        instruments = stage.instruments(leave_out) if moved.any() else equation.curves[:, :0]
        moved, predictions = moved[: instruments.shape[1]], equation.learned.predictions
        endogenous = np.r_[False, equation.endogenous, np.zeros(predictions.shape[1], bool)]
        identity, treatments = np.eye(len(endogenous)), stage.treatments[stage.endogenous]
        terms = np.hstack(
            [
                identity[:, ~endogenous],
                identity[:, endogenous] @ treatments[:, np.flatnonzero(moved)],
            ]
        )
        tests = (
            equation.controls,
            predictions,
            instruments if moved.all() else instruments[:, moved],
        )
        return LinearTerms.of(equation, coefficient, terms, tests)

    @staticmethod
    def constant(equation: Equation, coefficient: Array | float, count: int = 1) -> LinearTerms:
        """Only the fixed effects, and a constant unless `count` is zero."""
        width = 1 + equation.regressors.shape[1] + equation.learned.predictions.shape[1]
        return LinearTerms.of(equation, coefficient, np.eye(width, count), [])

    def fit(self, residual: Array) -> tuple[Array, Array, Array | float]:
        """The coefficients that satisfy the moments, and then on each row what they add to the
        function, and what the fixed effects add."""
        sizes = self.solver @ self.tests.sums(residual, self.equation.weights)
        values = _joined(each_share(lambda rows: self.regressors.times(sizes, rows), len(residual)))
        if not self.equation.fixed_effects:
            return sizes, values, 0.0
        left = (residual + self.coefficient * values) / self.divisor
        return sizes, values, self.fixed_effects.remove(left) - left

    def pull_back(self, slopes: Array, on_sizes: Array | float = 0.0) -> Array:
        """The gradient in the residual of slopes·(all that `fit` adds) + on_sizes·coefficients."""
        weights, fixed_effects = self.equation.weights, self.fixed_effects
        if fixed_effects:
            own = fixed_effects.weights
            within = own * fixed_effects.remove(slopes / np.where(own > 0, own, np.inf))
            slopes, between = within, slopes - within
        sizes = (self.regressors.sums(slopes) + on_sizes) @ self.solver
        pulled = _joined(each_share(lambda rows: self.tests.times(sizes, rows), len(slopes)))
        pulled *= weights
        return pulled - between / self.divisor if fixed_effects else pulled

    def at(self, points: Array) -> Array:
        """The `regressors` at other points, one for each row."""
        equation, controls = self.equation, ~self.equation.endogenous
        predictions = equation.learned.predictions.copy()
        if not np.array_equal(points[:, controls], equation.regressors[:, controls]):
            for column, model in zip(predictions.T, equation.learned.models, strict=True):
                column += model.predict(points[:, controls]) - model.predict(equation.controls)
        return np.column_stack(
            [np.ones(len(points)), np.hstack([points, predictions]) - self.regressors.mean]
        )

    def added_to(
        self, curve: Curve, sizes: Array, effects: Array | float, scale: float = 1.0
    ) -> Curve:
        """A curve with these terms, times `scale`, as its line and its functions of the
        controls."""
        equation, sizes = self.equation, scale * sizes
        slopes, weights = np.split(sizes[1:], [equation.regressors.shape[1]])
        intercept = curve.line.intercept + sizes[0] - self.regressors.mean @ sizes[1:]
        return evolve(
            curve,
            line=Line(float(intercept), slopes if slopes.any() else None),
            controls=~equation.endogenous if weights.any() else None,
            of_controls=Mixture.of(equation.learned.models, weights),
            fixed_effects=self.fixed_effects.estimates(scale * np.asarray(effects)),
            loadings=weights,
        )


@frozen(eq=False)
class Baseline(FreeTerms):
    """Each function's `LinearTerms`, solved for one equation after another."""

    terms: Sequence[LinearTerms]
    moments: Sequence[Moment]

    def solve(self, residuals: Array) -> list[tuple[Array, Array, Array | float]]:
        """Each function's `fit`. The stacked residuals are overwritten with what those leave."""
        each, fits = residuals.reshape(len(self.terms), -1), []
        for j, terms in enumerate(self.terms):
            fits.append(terms.fit(each[j]))
            _, values, effects = fits[-1]
            values = values + effects if terms.equation.fixed_effects else values
            for residual, moment in zip(each[j:], self.moments[j:], strict=True):
                add_multiple(residual, moment.coefficients[j], values)
        return fits

    def matrices(self) -> tuple[Array, Array]:
        if any(terms.equation.fixed_effects for terms in self.terms):
            raise PairingError("cvxpy can verify a game with fixed effects only between sieves.")
        count, effects, solver = len(self.moments[0].weights), [], []
        for j, terms in enumerate(self.terms):
            columns = terms.regressors(slice(0, count)).T
            effects.append(np.hstack([moment.coefficients[j] * columns for moment in self.moments]))
            for unit in np.eye(len(columns)):
                nothing = np.zeros(count * len(self.terms))
                solver.append(-self.pull_back(nothing, (j, np.zeros(count), unit)))
        return np.vstack(effects), np.array(solver)

    def remove(self, residuals: Array) -> Array:
        self.solve(residuals)
        return residuals

    def pull_back(self, slopes: Array, functional: tuple[int, Array, Array] | None = None) -> Array:
        """A `functional` is a function's number, and further slopes for its terms' `pull_back`."""
        each = slopes.reshape(len(self.terms), -1)
        for j in reversed(range(len(self.terms))):
            gradient, on_sizes = np.zeros(each.shape[1]), np.zeros(())
            if functional is not None and functional[0] == j:
                gradient, on_sizes = gradient + functional[1], functional[2]
            for slope, moment in zip(each[j:], self.moments[j:], strict=True):
                add_multiple(gradient, moment.coefficients[j], slope)
            each[j] += self.terms[j].pull_back(gradient, on_sizes)
        return slopes


def _joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
