"""A declaration on its data, as checked matrices. Rows of zero weight are not part of it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, frozen

from iv.model.clusters import Clusters
from iv.model.curves import Choice, Curve
from iv.model.declaration import Unknown
from iv.model.encoder import Encoder
from iv.model.equation import Equation, shares
from iv.model.fixed_effects import FixedEffects
from iv.model.nonlinear import with_columns
from oracles import Array, Function
from oracles.classes.blocks import Block, components_of
from saddleplay.design_matrix import at
from saddleplay.linalg import effective_rows, standardizer

Factor = Array | float
_LEAST_NET = 1e-3  # a smaller mean coefficient is one that is zero by design


class Call(NamedTuple):
    """coefficient·(unknown number `function`), at its argument number `slot`."""

    function: int
    slot: int
    coefficient: Factor


class Probe(NamedTuple):
    """One term of a linear functional: coefficient·f(points)."""

    points: Array
    coefficient: Factor


def applied(
    probes: Sequence[Probe], terms: Callable[[Array], Array], rows: Any = slice(None)
) -> Array:
    """A functional of each of some terms, on each of some rows."""
    return np.asarray(sum(terms(X[rows]) * np.reshape(at(c, rows), (-1, 1)) for X, c in probes))


@frozen(eq=False)
class Domain:
    """Where an unknown function is read: one (n, columns) matrix per distinct argument.

    The `supports`, one of shape (n,) per argument, weight the rows in use and sum to one in all.
    """

    unknown: Unknown
    encoder: Encoder
    points: tuple[Array, ...]
    supports: tuple[Array, ...]
    endogenous: Array

    @property
    def stacked(self) -> tuple[Array, Array]:
        """All the points and their weights."""
        if len(self.points) == 1:
            return self.points[0], self.supports[0]
        return np.vstack(self.points), np.concatenate(self.supports)

    def choices(self, blocks: Sequence[Block], freedom: Array) -> list[Choice]:
        """The terms of some blocks, given each component's degrees of freedom."""
        names = self.encoder.names
        return [
            Choice(
                self.unknown.name,
                each.kind,
                tuple(dict.fromkeys(names[j] for j in each.columns)),
                float(used),
            )
            for each, used in zip(components_of(blocks), freedom, strict=True)
            if used and each.columns
        ]


@frozen(eq=False)
class EncodedCondition:
    """Σᵢ weightᵢ·(mᵢ(f) + rᵢ·f(givenᵢ)) = 0 for all f, where r = outcome + Σ calls.

    m is the sum of the `probes`, and the weights sum to one. `excluded` marks the columns of
    `given` that are instruments and not controls, and `keys` names the columns as `Sample` does.
    The first condition of each system has any `equation`. Where there is a `nonlinear` tree, that
    is r, and the outcome and the calls are only a tangent to it.
    """

    outcome: Array
    calls: tuple[Call, ...]
    given: Array
    weights: Array
    excluded: Array
    keys: Sequence[tuple[int, Hashable]]
    probes: tuple[Probe, ...] = ()
    equation: Equation | None = None
    adversary: Any = None
    player: Any = None
    nonlinear: Any = None
    is_restriction: bool = False
    """Whether it ties parameters together, and reads no data."""

    @property
    def rows(self) -> float:
        """The effective sample size."""
        return effective_rows(self.weights)

    @cached_property
    def functional_size(self) -> float:
        """The largest value of m on a constant, a line or a parabola of unit size. By Cauchy and
        Schwarz, a residual that satisfies the condition is at least about that large."""
        if not self.probes:
            return 0.0
        mean, unit = standardizer(self.given, self.weights)
        values: Any = 0.0
        for X, factor in self.probes:
            lines, pulls = (X - mean) * unit, self.weights * factor
            values += np.r_[pulls.sum(), pulls @ lines, pulls @ (lines**2 - 1) / 2**0.5]
        return float(np.abs(values).max())

    @property
    def gain(self) -> float:
        """How many times larger than the functional a function must be to cancel it. Coefficients
        of 0.9 and −1, as in a Bellman equation, make that ten."""
        means = [0.0]
        for call in self.calls:
            factor = np.broadcast_to(call.coefficient, len(self.weights))
            means.append(abs(float(self.weights @ factor)))
        return 1 / max(means) if _LEAST_NET < max(means) < 1 else 1.0

    @property
    def fixed_effects(self) -> FixedEffects:
        """Those that the residual is free of."""
        return FixedEffects.none(self.weights) if self.stated is None else self.stated.fixed_effects

    @property
    def stated(self) -> Equation | None:
        """The equation, if its regressors are the argument of the last call."""
        return None if self.equation is None or self.equation.implied else self.equation


class System(NamedTuple):
    """The numbers of some functions, and the conditions that have to identify them."""

    functions: set[int]
    conditions: list[EncodedCondition]


@frozen(eq=False)
class Problem:
    """Unknown functions and the conditions on them.

    `weights` are the sample weights, which sum to one, and `counted` masks the user's rows that
    remain.
    """

    domains: tuple[Domain, ...]
    conditions: tuple[EncodedCondition, ...]
    weights: Array
    counted: Array
    clusters: Clusters

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def freedom(self) -> float:
        """The degrees of freedom of a mean's variance."""
        shares = np.transpose([each.weights for each in self.conditions])
        return max(float(self.clusters.effective([(slice(None), shares)]).min()) - 1, 1.0)

    @property
    def equations(self) -> list[Equation] | None:
        """One instrumented equation for each function in turn, if the problem has that form."""
        own = [each.calls[-1].function for each in self.conditions if each.stated]
        if own != list(range(len(self.domains))) or len(own) != len(self.conditions):
            return None
        return [each.stated for each in self.conditions if each.stated]

    @property
    def classes(self) -> list[Any]:
        """Each function's class, and then each critic's."""
        learners = [domain.unknown.learner for domain in self.domains]
        return learners + [each.adversary for each in self.conditions]

    def with_classes(self, classes: Sequence[Any]) -> Problem:
        """With these in place of its `classes`."""
        own = iter(classes)
        domains = tuple(
            evolve(d, unknown=evolve(d.unknown, learner=next(own))) for d in self.domains
        )
        conditions = tuple(evolve(each, adversary=next(own)) for each in self.conditions)
        return evolve(self, domains=domains, conditions=conditions)

    @property
    def is_flexible(self) -> bool:
        """Whether any function or critic may be more than a line."""
        return not all(each.is_linear for each in self.classes)

    @property
    def is_nonlinear(self) -> bool:
        """Whether it takes a sequence of linear games."""
        return self.conditions[0].nonlinear is not None

    @property
    def has_parameters(self) -> bool:
        """Whether any unknown is a number."""
        return any(domain.unknown.is_parameter for domain in self.domains)

    @property
    def names(self) -> list[str]:
        """The unknowns'."""
        return [domain.unknown.name for domain in self.domains]

    def parts(self) -> list[tuple[list[int], Problem]]:
        """The problems that share no function, each with the numbers of its conditions. Parameters
        keep them together, since their moments are weighted jointly."""
        groups: list[tuple[set[int], list[int]]] = []
        for m, each in enumerate(self.conditions):
            functions, numbers = {call.function for call in each.calls}, [m]
            for other in [g for g in groups if g[0] & functions or self.has_parameters]:
                groups.remove(other)
                functions, numbers = functions | other[0], sorted(numbers + other[1])
            groups.append((functions, numbers))
        parts = []
        for functions, numbers in groups:
            kept = sorted(functions)
            conditions = tuple(
                evolve(each, calls=tuple(c._replace(function=kept.index(c[0])) for c in each.calls))
                for each in (self.conditions[m] for m in numbers)
            )
            domains = tuple(self.domains[j] for j in kept)
            parts.append((numbers, evolve(self, domains=domains, conditions=conditions)))
        return parts

    def joined(self, parts: Sequence[Problem]) -> Problem:
        """With the conditions of some problems that have the form of its own `parts`."""
        conditions = list(self.conditions)
        for (numbers, _), part in zip(self.parts(), parts, strict=True):
            places = [self.names.index(name) for name in part.names]
            for m, each in zip(numbers, part.conditions, strict=True):
                calls = tuple(call._replace(function=places[call.function]) for call in each.calls)
                conditions[m] = evolve(each, calls=calls)
        return evolve(self, conditions=tuple(conditions))

    @property
    def systems(self) -> list[System]:
        """A condition that brings in new functions begins a system. One that brings in none joins
        the system of the newest function that it reads."""
        systems: list[System] = []
        for each in self.conditions:
            read = {call.function for call in each.calls}
            if new := read.difference(*(system.functions for system in systems)):
                systems.append(System(new, [each]))
            else:
                next(s for s in systems if max(read) in s.functions).conditions.append(each)
        return systems

    @property
    def is_chain(self) -> bool:
        """Whether each condition brings in one more function, so that they solve in turn."""
        newest = [max(call.function for call in each.calls) for each in self.conditions]
        return newest == list(range(len(self.domains))) and not self.has_parameters

    def link(self, earlier: Sequence[Curve]) -> Problem:
        """The next condition of a chain alone, with the `earlier` functions as known."""
        own = len(earlier)
        each, outcome = self.conditions[own], self.conditions[own].outcome
        for j, slot, factor in each.calls:
            if j < own:
                equation = self.conditions[j].stated
                levels = None if equation is None else equation.fixed_effects.levels
                outcome = outcome + factor * earlier[j].whole(self.domains[j].points[slot], levels)
        calls = tuple(call._replace(function=0) for call in each.calls if call.function == own)
        alone = evolve(each, outcome=outcome, calls=calls)
        return evolve(self, domains=(self.domains[own],), conditions=(alone,))

    def levels(self) -> Array:
        """The constant functions that come closest to giving every residual a mean of zero."""
        effects = np.zeros((len(self.conditions), len(self.domains)))
        for row, each in zip(effects, self.conditions, strict=True):
            for function, _, coefficient in each.calls:
                row[function] += np.sum(each.weights * coefficient)
        means = [each.weights @ each.outcome for each in self.conditions]
        return np.linalg.lstsq(effects, np.negative(means), rcond=1e-9)[0]

    def spread(self) -> float:
        """The size of the functions, in the outcome's units."""
        sizes, magnitudes = [], []
        for each, leveled in zip(self.conditions, self._leveled(self.levels()), strict=True):
            # Where a coefficient varies, the outcome alone would count the functions' level.
            size = _deviation(leveled, each.weights)
            sizes += [size, each.functional_size * each.gain]
            magnitudes.append(abs(each.outcome[each.weights.argmax()]))
        return max(sizes) or max(magnitudes) or 1.0

    def _leveled(self, levels: Array) -> list[Array]:
        return [
            each.outcome + sum(levels[j] * coefficient for j, _, coefficient in each.calls)
            for each in self.conditions
        ]

    def standardized(self, levels: Array, scale: float) -> Problem:
        """The same problem in the unknowns (gⱼ − levelⱼ) / scale."""
        conditions = []
        for each, outcome in zip(self.conditions, self._leveled(levels), strict=True):
            probes = tuple(Probe(points, factor / scale) for points, factor in each.probes)
            conditions.append(evolve(each, outcome=outcome / scale, probes=probes))
        return evolve(self, conditions=tuple(conditions))

    def residuals(self, functions: Sequence[Function], rows: Any = slice(None)) -> list[Array]:
        """Each condition's r on some rows, for these functions of the encoded arguments."""
        pairs = zip(self.domains, functions, strict=True)
        values = [[function.predict(X[rows]) for X in domain.points] for domain, function in pairs]
        return [
            sum((at(c, rows) * values[j][slot] for j, slot, c in each.calls), each.outcome[rows])
            for each in self.conditions
        ]

    def take(self, rows: Array) -> Problem:
        """The problem on some row numbers, as for a fold. What was checked is not checked again."""
        domains = []
        for domain in self.domains:
            total = sum(support[rows].sum() for support in domain.supports)
            supports = tuple(support[rows] / (total or 1.0) for support in domain.supports)
            points = tuple(X[rows] for X in domain.points)
            domains.append(evolve(domain, points=points, supports=supports))
        conditions = [
            evolve(
                each,
                outcome=each.outcome[rows],
                calls=tuple(Call(j, slot, at(c, rows)) for j, slot, c in each.calls),
                given=each.given[rows],
                weights=shares(each.weights[rows]),
                probes=tuple(Probe(X[rows], at(c, rows)) for X, c in each.probes),
                equation=each.equation and each.equation.take(rows),
                nonlinear=with_columns(each.nonlinear, lambda column: column[rows]),
            )
            for each in self.conditions
        ]
        weights, everything = shares(self.weights[rows]), np.ones(len(rows), bool)
        return Problem(
            tuple(domains), tuple(conditions), weights, everything, self.clusters.take(rows)
        )


def _deviation(values: Array, weights: Array) -> float:
    """The standard deviation, which is exactly zero for a constant."""
    deviations = values - values[weights.argmax()]
    deviations -= weights @ deviations
    return float(weights @ deviations**2) ** 0.5
