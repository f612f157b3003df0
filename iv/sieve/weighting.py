"""The best prior for a given covariance of the moments' noise."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from attrs import frozen

from iv.problem import Problem
from iv.sieve.evidence import Evidence, Noise
from iv.sieve.projection import Projection, Spread
from iv.sieve.separation import Separation
from iv.sieve.stages import coefficients, components_of, ranks_of
from iv.sieve.tuned import Search, Tuned, with_penalties
from oracles import Array
from oracles.classes.blocks import Block, expand

_LARGEST = 0.5
_SECOND = 1e-3  # the weight of a row that must not pull against the others


@frozen(eq=False)
class Weighting:
    """What stays the same while the estimate of the noise improves."""

    problem: Problem
    learners: Sequence[Sequence[Block]]
    projections: Sequence[Projection]
    separation: Separation | None
    caps: Array

    @staticmethod
    def of(
        problem: Problem, learners: Sequence[Sequence[Block]], projections: Sequence[Projection]
    ) -> Weighting:
        """A curve is allowed if the critic explains more of it than it would of noise. Any other
        would be fitted through that noise alone, which is to say by OLS."""
        blocks = [block for own in learners for block in own]
        starts = np.cumsum([0, *ranks_of(blocks)[:-1]])

        def explained(moments: Array) -> Array:
            return np.add.reduceat(np.sum(expand(moments[:, 1:], blocks) ** 2, axis=0), starts)

        def moved(moments: Array, total: Array, rows: float) -> Array:
            chance = (len(moments) + 3 * (2 * len(moments)) ** 0.5) / rows
            return explained(moments) > min(chance, 0.9) * total

        totals = [np.add.reduceat(each.squares, starts) for each in projections]
        allowed = np.any(
            [moved(p.moments, t, p.rows) for p, t in zip(projections, totals, strict=True)], axis=0
        )
        if separation := Separation.of(problem, blocks, only := projections[0]):
            known = separation.known.T @ only.moments
            beyond = moved(
                separation.excluded.T @ only.moments, totals[0] - explained(known), only.rows
            )
            allowed = np.where(separation.components, moved(known, totals[0], only.rows), beyond)
        caps = np.where(allowed | [each.linear for each in components_of(blocks)], np.inf, 0.0)
        if problem.restrictions[0].equation is not None:
            # What the instruments do not explain of a term stays in the residual, whose variance
            # is seldom much above the outcome's. A larger term would only be fitting their noise.
            caps = np.minimum(
                caps, _LARGEST / np.maximum(totals[0] - explained(only.moments), 1e-12)
            )
        return Weighting(problem, learners, projections, separation, caps)

    def tune(
        self,
        covariances: Sequence[Array],
        spreads: Sequence[Spread],
        start: Tuned | None,
        final: bool = False,
    ) -> Tuned:
        """The best prior when each restriction's moments have this covariance. A `final` search
        also exchanges terms."""
        pairs = zip(spreads, self.projections, strict=True)
        temperature = float(np.mean([sum(spread) / own.rows for spread, own in pairs]))
        blocks = with_penalties(self.problem, self.learners, temperature)
        searcher = _Searcher(blocks, temperature, self.caps, final)
        variances = np.zeros(len(self.caps)) if start is None else start.variances
        if self.separation is None:
            fit = searcher.together(self.projections, covariances, variances)
        else:
            fit = searcher.apart(self.separation, self.projections[0], covariances[0], variances)
        halves, rows, priorities, found = fit
        chosen = found.posterior.variances
        return Tuned(
            self.learners,
            self.projections,
            halves,
            rows,
            temperature,
            chosen,
            priorities,
            spreads,
            found,
        )


class _Fit(NamedTuple):
    halves: Sequence[Array]
    rows: Array
    priorities: Array
    search: Search


@frozen(eq=False)
class _Searcher:
    """Whitens the moments, and searches for the prior on them."""

    blocks: Sequence[Block]
    temperature: float
    caps: Array
    final: bool

    def together(
        self, projections: Sequence[Projection], covariances: Sequence[Array], start: Array
    ) -> _Fit:
        """Every term answers to every moment."""
        pairs = zip(projections, map(self._half, covariances), strict=True)
        halves = [own if p.damping is None else own @ p.damping for p, own in pairs]
        rows = np.vstack([own @ p.corrected for own, p in zip(halves, projections, strict=True)])
        return _Fit(
            halves, rows, np.ones(len(start)), self._search(self._evidence(rows), rows, start)
        )

    def apart(
        self, separation: Separation, projection: Projection, covariance: Array, start: Array
    ) -> _Fit:
        """The terms in X first, and then the controls' own on what those leave."""
        known, excluded, features, components = separation
        first, second = (self._half(own.T @ covariance @ own) @ own.T for own in (excluded, known))
        moments, controls = projection.corrected, np.append(False, features)
        upper, lower = first @ moments * ~controls, second @ moments
        # The two groups make one search, in which the second's outcome waits for the first's fit.
        rows = np.vstack([upper, lower * controls])
        rows[len(upper) :, 0] = 0.0
        evidence = self._evidence(rows)
        posterior = self._search(evidence, rows, start * ~components).posterior
        fitted = np.concatenate(
            coefficients(self.blocks, posterior.variances, posterior.mean[:, 0])
        )
        rows[len(upper) :, 0] = lower @ np.append(1.0, fitted * ~features)
        found = self._search(evidence, rows, np.where(components, start, posterior.variances))
        halves, rows = [np.vstack([first, _SECOND * second])], np.vstack([upper, _SECOND * lower])
        return _Fit(halves, rows, np.where(components, _SECOND, 1.0), found)

    def _half(self, covariance: Array) -> Array:
        return np.linalg.inv(np.linalg.cholesky(covariance / self.temperature))

    def _evidence(self, rows: Array) -> Evidence:
        return Evidence(self.blocks, rows[:, 1:].T @ rows[:, 1:] / self.temperature, self.caps)

    def _search(self, evidence: Evidence, rows: Array, start: Array) -> Search:
        slopes = -expand(rows[:, :1].T @ rows[:, 1:], self.blocks).T / self.temperature
        posterior = evidence.maximize(slopes, start)
        if self.final:
            posterior = evidence.exchange(posterior, slopes)
        # Moments that no function of the class satisfies would pass for signal, and be chased
        # along the directions that the instruments barely move. Their excess counts as noise.
        noise = Noise(rows[:, 0] @ rows[:, :1] / self.temperature, len(rows))
        excess = evidence.posterior(posterior.variances, slopes, noise).noise[0] - 1
        if excess > 3 * (2 / len(rows)) ** 0.5:
            fixed = Noise(np.zeros(1), len(rows), least=1 + excess)
            posterior = evidence.maximize(slopes, posterior.variances, fixed)
        return Search(evidence, slopes, posterior)
