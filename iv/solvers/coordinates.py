"""A problem and its selection as small matrices, in the coordinates that the learners play."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from attrs import frozen
from scipy.linalg import block_diag

from iv.model.curves import Choice
from iv.model.problem import Domain, Problem
from iv.selection.selected import Selection
from oracles import Array, Function, Oracle, Space
from oracles.classes.blocks import Block, by_block
from saddleplay.slices import chunks, spans


class Part(NamedTuple):
    """A block as the game sees it: coordinates in the set `oracle`, which `directions` (or the
    identity) takes to the block's coefficients, under the penalty ‖root @ coordinates‖²."""

    directions: Array | None
    root: Array
    oracle: Oracle

    def on(self, columns: Array) -> Array:
        """From one column per feature to one per coordinate."""
        return columns if self.directions is None else columns @ self.directions

    def coefficients(self, coordinates: Array) -> Array:
        """The block's coefficients."""
        return coordinates if self.directions is None else self.directions @ coordinates


@frozen(eq=False)
class ProjectedGame:
    """A problem in the learners' coordinates.

    The moments are outcome + effects @ coordinates, and the penalty is ‖penalties @ coordinates‖².
    The critic ranges over `tests` @ (a point of the `critics` sets). Any bounds hold
    `bounded` @ coordinates within ±1.
    """

    problem: Problem
    selection: Selection
    parts: Sequence[Part | None]
    outcome: Array
    effects: Array
    penalties: Array
    tests: Array
    critics: Sequence[Oracle]
    bounded: Array

    @staticmethod
    def of(problem: Problem, selection: Selection, scale: float) -> ProjectedGame:
        """For a standardised problem."""
        pilots: Sequence[Array | None] = selection.pilot() or [None] * len(selection.blocks)
        variances, priorities = (
            by_block(v, selection.blocks) for v in (selection.variances, selection.priorities)
        )
        chosen = zip(selection.blocks, variances, priorities, pilots, strict=True)
        parts = [_part(*each, selection.temperature) for each in chosen]
        rows, places = selection.rows, spans(block.width for block in selection.blocks)
        played = [(part, at) for part, at in zip(parts, places, strict=True) if part is not None]
        effects = np.hstack([part.on(rows[:, 1:][:, at]) for part, at in played])
        each_function = problem.domains, selection.learners, selection.by_function(parts)
        ridges = block_diag(*map(_ridge, *each_function))
        penalties = np.vstack([block_diag(*(part.root for part, _ in played)), ridges])
        bounded = block_diag(*map(partial(_bounded, scale), *each_function))
        return ProjectedGame(
            problem, selection, parts, rows[:, 0], effects, penalties, *_critics(selection), bounded
        )

    @property
    def choices(self) -> list[Choice]:
        """The terms that the search chose."""
        selection, domains = self.selection, self.problem.domains
        if selection.search is None:
            return []
        degrees = selection.search.evidence.freedom(selection.search.posterior)
        freedom = selection.by_function(by_block(degrees, selection.blocks))
        parts = zip(domains, selection.learners, freedom, strict=True)
        return [
            each
            for domain, blocks, own in parts
            for each in domain.choices(blocks, np.concatenate(own))
        ]

    def functions(self, coordinates: Array) -> list[Function]:
        """The unknowns at these coordinates."""
        places = spans(0 if part is None else part.oracle.size for part in self.parts)
        sizes = [
            np.zeros(block.width) if part is None else part.coefficients(coordinates[at])
            for block, part, at in zip(self.selection.blocks, self.parts, places, strict=True)
        ]
        return self.selection.functions(sizes)


def _part(
    block: Block, variances: Array, priorities: Array, pilot: Array | None, temperature: float
) -> Part | None:
    each = np.repeat(variances, block.ranks)
    limit = block.limit and block.limit(pilot)
    if not limit:
        if not each.any():
            return None
        roots = np.sqrt(temperature / each[each > 0]) * np.repeat(priorities, block.ranks)[each > 0]
        return Part(block.directions(variances > 0), np.diag(roots)[roots > 0], Space(len(roots)))
    if not block.smoothed:
        return Part(None, np.zeros((0, block.width)), limit)
    # The floor lets the fit leave the prior's own directions where the limit forces it to.
    scaled = block.directions(variances > 0) * np.sqrt(each[each > 0].clip(max=1e4))
    axes, singular, _ = np.linalg.svd(scaled)
    spectrum = np.append(singular**2, np.zeros(block.width - len(singular))) + 1e-4 / block.width
    return Part(None, (axes * np.sqrt(temperature / spectrum)).T * priorities.max(), limit)


def _values(blocks: Sequence[Block], parts: Sequence[Part | None], X: Array) -> Array:
    """What each of one function's coordinates adds to it on the rows of X."""
    pairs = zip(blocks, parts, strict=True)
    return np.hstack([part.on(block.features(X)) for block, part in pairs if part is not None])


def _no_rows(parts: Sequence[Part | None]) -> Array:
    return np.zeros((0, sum(part.oracle.size for part in parts if part is not None)))


def _ridge(domain: Domain, blocks: Sequence[Block], parts: Sequence[Part | None]) -> Array:
    """R such that ‖R @ coordinates‖² is ridge·Eₙ[g²]."""
    root = _no_rows(parts)
    if domain.unknown.ridge:
        X, weights = domain.stacked
        for rows in chunks(len(X)):
            values = _values(blocks, parts, X[rows])
            values *= np.sqrt(domain.unknown.ridge * weights[rows])[:, None]
            root = np.asarray(np.linalg.qr(np.vstack([root, values]), "r"))
    return root


def _bounded(
    scale: float, domain: Domain, blocks: Sequence[Block], parts: Sequence[Part | None]
) -> Array:
    """The function's values on its rows, over its bound, for each coordinate. No rows if none."""
    if not (bound := domain.unknown.bound):
        return _no_rows(parts)
    X, weights = domain.stacked
    return _values(blocks, parts, X[weights > 0]) * (scale / bound)


def _critics(selection: Selection) -> tuple[Array, list[Oracle]]:
    """The critics' features in the coordinates of the weighted moments, and their sets."""
    blocks = [block for projection in selection.projections for block in projection.basis.blocks]
    limits = [block.limit and block.limit(None) for block in blocks]
    if not any(limits):
        count = sum(map(len, selection.halves))
        return np.eye(count), [Space(count)]
    pairs = zip(selection.halves, selection.projections, strict=True)
    tests = block_diag(*(np.linalg.pinv(half.T) @ own.basis.embedding for half, own in pairs))
    return tests, [limit or Space(block.width) for block, limit in zip(blocks, limits, strict=True)]
