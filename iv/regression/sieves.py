"""Regressions of several targets on one sieve, whose terms the marginal likelihood chooses."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from attrs import evolve, frozen

from iv.model.clusters import Clusters
from iv.regression.evidence import Evidence, UnknownNoise
from iv.regression.partialling import Partialling
from iv.regression.revision import coefficients, function_of, next_stage
from oracles import Array, Sieve
from oracles.classes.blocks import Block, Sample, by_block, components_of, expand
from oracles.classes.indexes import directions, index_blocks
from oracles.classes.lines import lines
from oracles.classes.maps import Expansion, Joined
from oracles.classes.screening import Screen
from saddleplay.linalg import standardizer

_INDEXED_TARGETS = 3
_SCREENED_STAGES = 3  # a strong term hides weak ones, and a fine spline follows a coarse one


@frozen(eq=False)
class SieveRegression:
    """The sieve's last `blocks`, the prior `variances` of their components, which are zero for
    those left out, and the `sample` with the fit's findings.

    `sizes` pairs each block that was tried with its coefficients, a column for each target, and
    `freedom` has the effective degrees of freedom of those blocks' components.
    """

    blocks: Sequence[Block]
    variances: Array
    sample: Sample
    sizes: Sequence[tuple[Block, Array]]
    freedom: Array

    @property
    def functions(self) -> list[Expansion]:
        """The fit of each target, up to what was partialled out."""
        blocks, sizes = zip(*self.sizes, strict=True)
        return [function_of(blocks, [own[:, k] for own in sizes]) for k in range(sizes[0].shape[1])]

    @property
    def chosen(self) -> list[tuple[Block, Array]]:
        """Each block beyond the lines that has a component in, and its variances."""
        pairs = zip(self.blocks, by_block(self.variances, self.blocks), strict=True)
        return [(block, own) for block, own in list(pairs)[1:] if own.any()]


@frozen(eq=False)
class Whitened:
    """Takes columns to those of an ordinary regression with independent noise of unit weight."""

    partialling: Partialling
    clusters: Clusters
    correlation: float

    @staticmethod
    def of(partialling: Partialling, clusters: Clusters, residuals: Array) -> Whitened:
        """For noise that is as dependent within clusters as these residuals are."""
        return Whitened(partialling, clusters, clusters.correlation(residuals, partialling.weights))

    def __call__(self, left: Array) -> Array:
        """For columns that are partialled out already."""
        weights = self.partialling.weights
        roots = np.sqrt(weights / (weights @ weights))[:, None]
        return self.clusters.decorrelate(left, weights, self.correlation) * roots

    def design_effects(self, whitened: Array) -> Array | float:
        """For each whitened column, how many times noisier its clusters' means are than its rows.
        One correlation serves all the targets, and is too low for one that clusters share."""
        if self.clusters.codes is None:
            return 1.0
        roots = np.sqrt(self.partialling.weights)[:, None]
        mass, sums = np.hsplit(self.clusters.totals(np.hstack([roots, whitened]) * roots), [1])
        between = np.mean(sums**2 / mass.clip(min=1e-300), axis=0)
        return np.maximum(between / np.mean(whitened**2, axis=0).clip(min=1e-300), 1.0)


def regress(
    sieve: Sieve,
    sample: Sample,
    targets: Array,
    partialling: Partialling,
    clusters: Clusters,
    wanted: Array,
    lazy: bool = False,
) -> SieveRegression:
    """Regress what the `partialling` leaves of the targets on the sieve's functions of the sample.
    Only the functions that read a `wanted` column are tried.

    A universal sieve starts from lines, and a `Screen` of the residuals says what to offer next. If
    it finds nothing, a `lazy` regression ends there.
    """
    screen = Screen.of(sample, wanted) if sieve.is_universal else None
    left = partialling.remove(targets)
    units = standardizer(left, sample.weights)[1]
    left *= units
    whitened = Whitened.of(partialling, clusters, left)
    blocks = sieve.blocks(sample) if screen is None else [lines(sample, sieve.lined(sample))]
    while True:
        fit, residuals = _fit(blocks, wanted, sample, left, whitened, lazy)
        splined, sample, found = (sample.relevance >= 1) & (sample.stage > 0), fit.sample, False
        if screen is not None and sample.stage <= _SCREENED_STAGES:
            suspects, proposals = screen.findings(residuals, splined)
            if sample.stage == 1:
                leading = (targets if lazy else left)[:, :_INDEXED_TARGETS]
                indexes = directions(sample.X, leading, sample.weights, sample.focus)
                proposals += index_blocks(sample, indexes)
                found = not lazy
            proposals = [each for each in proposals if each.reads(wanted)]
            found |= bool(proposals) or bool((suspects & ~splined).any())
            relevance, proposals = sample.relevance + suspects, [*sample.proposals, *proposals]
            sample = evolve(sample, relevance=relevance, proposals=proposals)
        if not (found or (sieve.revises(sample) and len(blocks) > 1)):
            spreads = 1 / np.where(units > 0, units, np.inf)
            return evolve(fit, sizes=[(block, own * spreads) for block, own in fit.sizes])
        blocks = sieve.blocks(sample)


def _fit(
    offered: Sequence[Block],
    wanted: Array,
    sample: Sample,
    targets: Array,
    whitened: Whitened,
    lazy: bool,
) -> tuple[SieveRegression, Array]:
    """One search among the offered blocks, and its residuals."""
    tried = np.array(
        [
            not k or (block.reads(wanted) and not (block.limit and lazy))
            for k, block in enumerate(offered)
        ]
    )
    blocks = [block for block, own in zip(offered, tried, strict=True) if own]
    features = whitened.partialling.remove(Joined([b.features for b in blocks])(sample.X))
    scaled, outcomes = whitened(features), whitened(targets)
    evidence, slopes = Evidence(blocks, scaled.T @ scaled), expand(outcomes.T @ scaled, blocks).T
    rows: Array | float = sample.rows * (
        1 - whitened.partialling.fixed_effects.count / len(targets)
    )
    rows = rows / whitened.design_effects(outcomes)
    posterior = evidence.maximize(slopes, noise=UnknownNoise(np.sum(outcomes**2, axis=0), rows))
    sizes = coefficients(blocks, posterior.variances, posterior.mean)
    variances = np.zeros(len(components_of(offered)))
    variances[np.repeat(tried, [len(block.components) for block in offered])] = posterior.variances
    revised = next_stage(sample, blocks, evidence.strengths(posterior), sizes)
    return SieveRegression(
        offered,
        variances,
        revised,
        list(zip(blocks, sizes, strict=True)),
        evidence.freedom(posterior),
    ), targets - features @ np.vstack(sizes)
