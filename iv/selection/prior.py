"""The learners' prior that makes the weighted moments most likely.

A curve in a control may predict X and go unnoticed in y. If g left it out, its moment would pull
X's effect toward least squares. So the terms that read X answer only to the moments beyond the
known ones, and the controls' own terms are then fitted to what those leave.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from iv.model.problem import Problem
from iv.regression.evidence import Evidence, Posterior, UnknownNoise
from iv.regression.revision import coefficients
from iv.selection.noise import MomentNoise
from iv.selection.projection import Projection
from iv.selection.selected import Search, Selection, damping, with_penalties
from oracles import Array
from oracles.classes.blocks import Block, by_block, components_of, expand

_SECOND = 1e-3  # the weight of a row that must not pull against the others
_LINE_ODDS = 1.0  # the log odds that a function is a line, if one block is offered
_RATE = 1.0
"""One term in twenty may spread three times as widely as the outcome. Without some such limit, a
wild term that the instruments barely move is as likely as a tame one that they do."""
_CLEAR_EXCESS = 3.0  # standard deviations of the test of overidentification


class Weighting(NamedTuple):
    """Each condition's projection, what takes its moments to noise of unit variance, and the
    moments' mean variance."""

    projections: Sequence[Projection]
    halves: Sequence[Array]
    temperature: float


def best_prior(
    problem: Problem,
    learners: Sequence[Sequence[Block]],
    noises: Sequence[MomentNoise],
    start: Selection | None,
    piloted: bool,
) -> Selection:
    """With each condition's noise as a pilot fit showed it. Unless there was one, only lines are
    fitted, so that a curve has to stand out from the noise that a line leaves."""
    projections = [noise.projection for noise in noises]
    temperature = float(
        np.mean([each.variances.sum() / each.projection.basis.rows for each in noises])
    )
    halves = [each.half(piloted) @ damping(each.projection.basis) for each in noises]
    moments = [each.corrected[:, :-1] for each in projections]
    weighting = Weighting(projections, halves, temperature)
    return prior_for(problem, learners, weighting, moments, start, piloted)


def prior_for(
    problem: Problem,
    learners: Sequence[Sequence[Block]],
    weighting: Weighting,
    moments: Sequence[Array],
    start: Selection | None,
    piloted: bool,
) -> Selection:
    """For each condition's `moments`, as [outcome, effects]."""
    projections, halves, temperature = weighting
    blocks = with_penalties(problem, learners, temperature)
    rows = np.vstack([half @ own for half, own in zip(halves, moments, strict=True)])
    known = np.arange(len(rows)) < projections[0].basis.known
    endogenous = problem.domains[0].endogenous
    waiting = np.array([known.any() and not c.reads(endogenous) for c in components_of(blocks)])
    pairs = zip(blocks, by_block(waiting, blocks), strict=True)
    second = np.concatenate([~block.directions(~mask).any(axis=1) for block, mask in pairs])
    rows[~known, 1:] *= ~second

    # Both groups make one search, in which the second's outcome waits for the first's fit.
    searched = rows * np.where(known[:, None], np.append(False, second), True)
    evidence = Evidence(blocks, searched[:, 1:].T @ searched[:, 1:], _RATE)
    begun = np.zeros(len(waiting)) if start is None else start.variances
    if piloted:
        posterior = _search(evidence, searched, begun * ~waiting)
    else:
        posterior = evidence.maximize(_slopes(evidence, searched), frozen=evidence.curved)
    searched[known, 0] = rows[known] @ _point(evidence, posterior)[:-1]
    slopes = _slopes(evidence, searched)
    noise = UnknownNoise.known(posterior.noise[0])
    posterior = evidence.maximize(
        slopes, np.where(waiting, begun, posterior.variances), noise, frozen=~waiting
    )

    factors = np.where(known, _SECOND, 1.0)[:, None] * temperature**0.5
    halves = [halves[0] * factors[: len(halves[0])], *(h * temperature**0.5 for h in halves[1:])]
    priorities = np.where(
        waiting | (known.any() & (evidence.fixed >= evidence.widest) & ~evidence.optional),
        _SECOND,
        1.0,
    )
    search = Search(evidence, slopes, posterior)
    return Selection(
        learners,
        projections,
        halves,
        rows * factors,
        temperature,
        posterior.variances,
        priorities,
        search,
        weighting.halves,
    )


def _point(evidence: Evidence, posterior: Posterior) -> Array:
    """What a projection's effects are multiplied by to give the residual."""
    sizes = coefficients(evidence.blocks, posterior.variances, posterior.mean[:, 0])
    return np.concatenate([[1.0], *sizes, [0.0]])


def _slopes(evidence: Evidence, rows: Array) -> Array:
    return -expand(rows[:, :1].T @ rows[:, 1:], evidence.blocks).T


def _search(evidence: Evidence, rows: Array, start: Array) -> Posterior:
    slopes = _slopes(evidence, rows)
    # A greedy search can stay with terms that only an earlier, noisier round favoured.
    starts = [start, None] if start[evidence.curved].any() else [start]
    searches = [evidence.maximize(slopes, each) for each in starts]
    posterior = max(searches, key=lambda each: evidence.value(each, slopes))
    # Moments that no function of the class satisfies would pass for signal, and be chased along the
    # directions that the instruments barely move. Their excess counts as noise.
    count = int(np.count_nonzero(rows[:, 0]))
    unknown = UnknownNoise(rows[:, 0] @ rows[:, :1], count)
    level = evidence.posterior(posterior.variances, slopes, unknown).noise[0]
    noise = None
    if level > 1 + _CLEAR_EXCESS * (2 / max(count, 1)) ** 0.5:
        noise = UnknownNoise.known(level)
        posterior = evidence.maximize(slopes, posterior.variances, noise)
    curved = evidence.curved & (posterior.variances > 0)
    if not curved.any():
        return posterior
    lines = evidence.maximize(slopes, posterior.variances * ~curved, noise, evidence.curved)
    # The more blocks there are, the likelier it is that noise fills one.
    odds = _LINE_ODDS + np.log(len(evidence.blocks))
    gain = evidence.value(posterior, slopes) - evidence.value(lines, slopes)
    return posterior if gain > odds else lines
