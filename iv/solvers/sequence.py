"""A nonlinear problem as a short sequence of linear games, by a damped Gauss-Newton method."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, frozen

from iv.first_stage.strength import StagedProblem
from iv.model.curves import Curve
from iv.model.equation import Equation
from iv.model.fixed_effects import effects_at
from iv.model.linearization import FIRMNESS, Point, Tangent, residuals_at
from iv.model.nonlinear import Place
from iv.model.nonlinear_limits import require_consistent
from iv.model.problem import Problem
from iv.model.smoothing import Smoothing
from iv.regression.rank_powers import RankPowers
from iv.solution import Solution
from iv.solvers.leveling import compares, leveled, opening
from oracles import Array, UnboundedError

_MOST_OPENINGS = 6
_MOST_ERROR = (
    0.5  # of a step's effect on the moments. Within it, a step toward a root goes downhill
)
_LEAST_GAIN = 0.25  # of the fall in the moments that the tangent promises
_HUGE = 1e100
_MOST_HALVINGS = 60
_RELAXATION = 0.02, 2.0
_STRAIN = 1e-3  # of the noise, in a restriction that the data alone would leave at a millionth
_LEAST_NOISE = 1e-5  # of a residual's first size, for data that a model fits exactly


class Tolerance(NamedTuple):
    """In χ² units, where one is a standard error. A fit has settled below `tight`, or below `loose`
    once it no longer improves.

    What is measured is the tangent's error at its answer. An `exact` game's step must vanish too,
    where a game that chooses its terms anew keeps moving within its noise.
    """

    tight: float
    loose: float
    exact: bool
    most_steps: int


class Iterate(NamedTuple):
    """One linear game's `solution`, and the `point` that it stands for. `size` is what `Tolerance`
    measures, and `steps` counts the games so far."""

    solution: Solution
    point: Point
    smoothings: Sequence[Smoothing]
    divisors: Sequence[float]
    size: float
    steps: int
    settled: bool = False


@frozen(eq=False)
class GaussNewton:
    """`play` solves each linear problem. Steps are measured by their moments on each condition's
    orthonormal `bases`, which depend on no fit."""

    staged: StagedProblem
    play: Callable[[StagedProblem], Solution]
    bases: Sequence[Array]

    @staticmethod
    def of(staged: StagedProblem, play: Callable[[StagedProblem], Solution]) -> GaussNewton:
        """With `RankPowers` as the bases."""
        bases = []
        for each in staged.problem.conditions:
            powers = RankPowers.of(each.given, each.weights, excluded=each.excluded)
            bases.append(powers.orthonormal(each.given, each.weights)(each.given))
        return GaussNewton(staged, play, bases)

    def smoothings(
        self, earlier: Sequence[Smoothing | None] = (), narrows: bool = True
    ) -> list[Smoothing]:
        """New ones, for any point."""
        conditions = self.staged.problem.conditions
        parts = zip(conditions, self.bases, earlier or [None] * len(conditions), strict=True)
        return [Smoothing(each.weights, basis, before, narrows) for each, basis, before in parts]

    def tangent_at(self, iterate: Iterate, same_divisors: bool = False) -> Tangent:
        """At an iterate's answer. A weight matrix needs the divisors that it was made for."""
        divisors, smoothings = iterate.divisors if same_divisors else None, iterate.smoothings
        return Tangent.of(self.staged.problem, iterate.point, self.smoothings(smoothings), divisors)

    def opened(self, point: Point) -> tuple[Tangent, int]:
        """A comparison has a slope only near the data. So while that halves the typical distance to
        them, this plays robust regressions. It returns the tangent after them, and their number."""
        problem, count = self.staged.problem, 0
        tangent = opening(problem, leveled(problem, point))
        while any(map(compares, problem.conditions)) and count < _MOST_OPENINGS:
            target, count = self._answer(tangent)[1], count + 1
            if residuals_at(problem, target, self.smoothings()) is None:
                break
            before, tangent = tangent, opening(problem, leveled(problem, target))
            if _width(tangent) > _width(before) / 2:
                break
        return tangent, count

    def settle(
        self,
        begun: Tangent | Iterate,
        tolerance: Tolerance,
        divisors: Sequence[float] | None = None,
    ) -> Iterate:
        """The first iterate that has settled, or else the one that came closest."""
        problem, point, smoothings = (
            self.staged.problem,
            begun.point,
            self.smoothings(begun.smoothings),
        )
        least: Any = None
        earlier = begun.steps if isinstance(begun, Iterate) else 0
        iterates, share, last = list[Iterate](), 1.0, np.zeros(0)
        while len(iterates) < tolerance.most_steps:
            tangent = Tangent.of(problem, point, smoothings, divisors)
            try:
                solution, target = self._answer(tangent)
            except UnboundedError:
                if iterates:
                    break
                raise ValueError(
                    "At the start, the moments are flat along some change in"
                    f" {', '.join(problem.names)}. Try another start=, or bring the data nearer to"
                    " a size of one."
                ) from None
            noises = _noises(problem, tangent, target)
            least = _LEAST_NOISE * noises if least is None else least
            step = Step(self, tangent, target, np.maximum(noises, least).clip(min=1e-150))
            move, retuned = step.move, self.smoothings(smoothings)
            size = max(step.error(retuned), float(move @ move) * tolerance.exact)
            stalled = bool(iterates) and iterates[-1].size / 2 < size <= tolerance.loose
            steps, settled = earlier + len(iterates) + 1, bool(size <= tolerance.tight or stalled)
            settled &= not any(each.is_narrowing for each in smoothings)
            settled = settled and step.meets_restrictions()
            iterates.append(
                Iterate(solution, target, smoothings, tangent.divisors, size, steps, settled)
            )
            if settled:
                return iterates[-1]
            wanted = share = _relaxed(share, last, move) if last.size else 1.0
            for _ in range(_MOST_HALVINGS):
                if step.is_safe(share, tolerance.tight):
                    break
                share /= 2
            else:
                break
            # A step that had to be cut is still far from the root, where narrower slopes see less.
            smoothings = self.smoothings(smoothings, narrows=share == wanted)
            point, last = point.toward(target, share), move
        return min(iterates, key=lambda each: each.size)._replace(steps=iterates[-1].steps)

    def _answer(self, tangent: Tangent) -> tuple[Solution, Point]:
        problem = tangent.linear
        solution, values, held = self.play(evolve(self.staged, problem=problem)), {}, {}
        for j, (domain, curve) in enumerate(zip(problem.domains, solution.curves, strict=True)):
            name, equation = curve.name, equation_of(problem, j)
            if domain.unknown.is_parameter:
                change = tangent.units[name] * curve.predict(domain.points[0][:1])[0]
                values[Place(name, 0)] = held[name] = tangent.point.held[name] + change
                continue
            effects: Any = 0.0
            if equation is not None and equation.fixed_effects:
                levels = equation.fixed_effects.levels
                effects = tangent.point.held[name] + effects_at(curve.fixed_effects, levels)
            held[name] = effects - np.sum(domain.supports[0] * effects)
            for slot, X in enumerate(domain.points):
                values[Place(name, slot)] = _on_rows(curve, X, equation) + effects
        return solution, Point(values, held)


@frozen(eq=False)
class Step:
    """From a `tangent`'s point toward a `target`. `noises` are the residuals' sizes."""

    method: GaussNewton
    tangent: Tangent
    target: Point
    noises: Array

    def moments(self, columns: Sequence[Array]) -> Array:
        """Those of a column for each condition, in standard errors."""
        method = self.method
        parts = zip(
            method.staged.problem.conditions, method.bases, columns, self.noises, strict=True
        )
        return np.concatenate(
            [(c.weights * own) @ basis * (c.rows**0.5 / noise) for c, basis, own, noise in parts]
        )

    def _missed(self, share: float, smoothings: Sequence[Smoothing]) -> Array:
        """By how much the tangent misses the moments, this share of the way."""
        tangent, point = self.tangent, self.tangent.point.toward(self.target, share)
        if (found := residuals_at(self.method.staged.problem, point, smoothings)) is None:
            return np.full(1, _HUGE)
        parts = zip(found, tangent.residuals, tangent.changes(point), strict=True)
        missed = self.moments([after - before - change for (after, _), before, change in parts])
        return missed.clip(-_HUGE, _HUGE)

    def error(self, smoothings: Sequence[Smoothing]) -> float:
        """The χ² by which it misses them at the target, under new smoothings."""
        return float(np.sum(self._missed(1.0, smoothings) ** 2))

    @cached_property
    def move(self) -> Array:
        """What the tangent says that the whole step does to the moments."""
        return self.moments(self.tangent.changes(self.target))

    def meets_restrictions(self) -> bool:
        """Whether they hold at the target."""
        tangent, firm = self.tangent, np.array(self.tangent.restrictions)
        if not firm.any():
            return True
        require_consistent(tangent)
        noise = (self.noises / tangent.divisors)[~firm].min(initial=1.0 if firm.all() else np.inf)
        slack = _STRAIN * max(noise, _LEAST_NOISE * tangent.linear.spread()) * self.noises
        found = residuals_at(self.method.staged.problem, self.target, tangent.smoothings)
        return found is not None and all(
            np.abs(found[m][0]).max() <= slack[m] for m in np.flatnonzero(firm)
        )

    def is_safe(self, share: float, negligible: float) -> bool:
        """Whether this share of it clearly lowers the moments, or else goes as the tangent says. A
        step past a bend can land on the tangent by chance, so then its middle must too."""
        missed, now = (
            self._missed(share, self.tangent.smoothings),
            self.moments(self.tangent.residuals),
        )
        expected = now + share * self.move
        promised, gained = (now @ now - own @ own for own in (expected, expected + missed))
        if gained > _LEAST_GAIN * promised > 0:
            return True
        allowed = max((_MOST_ERROR * share) ** 2 * (self.move @ self.move), negligible)
        if missed @ missed > allowed:
            return False
        middle = self._missed(share / 2, self.tangent.smoothings)
        return bool(middle @ middle <= max(allowed / 4, negligible))


def equation_of(problem: Problem, function: int) -> Equation | None:
    """The stated equation that defines a function, if any does."""
    own = (each.stated for each in problem.conditions if each.calls[-1].function == function)
    return next(filter(None, own), None)


def _on_rows(curve: Curve, X: Array, equation: Equation | None) -> Array:
    """With the controls' predictions out of sample, which a row's own outcome has not drawn
    near."""
    if equation is None or curve.loadings is None:
        return curve.predict(X)
    return np.asarray(curve.predict(X) + equation.learned.predictions @ curve.loadings)


def _noises(problem: Problem, tangent: Tangent, target: Point) -> Array:
    """Each residual's size. One that is exactly zero, as a normalisation's is at a constant, takes
    that of its change, and a restriction that of the data's pull on it."""
    parts = zip(problem.conditions, tangent.residuals, tangent.changes(target), strict=True)
    sizes = np.sqrt([c.weights @ own**2 or c.weights @ change**2 for c, own, change in parts])
    return np.where(tangent.restrictions, FIRMNESS * np.array(tangent.divisors), sizes)


def _width(tangent: Tangent) -> float:
    widths = [width for each in tangent.smoothings for width in each.bandwidths.values()]
    return float(np.exp(np.mean(np.log(widths))))


def _relaxed(share: float, last: Array, move: Array) -> float:
    """Aitken's share of the next move, given the share taken of the last. It shortens steps that
    swing back and forth, and lengthens those that creep."""
    change = move - last
    if (fall := -last @ change) <= 0:
        return min(2 * share, 1.0)
    return float(np.clip(share * fall / (change @ change), *_RELAXATION))
