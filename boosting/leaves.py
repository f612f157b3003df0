"""Compiled order statistics for the leaves of robust losses."""

import numpy as np

from oracles import Array
from saddleplay.compiled import compiled


@compiled()
def weighted_quantile(values: Array, weights: Array, share: float) -> float:
    """The least value that has `share` of the weight at or below it, by quickselect; 0 if none."""
    # The allowance stops rounding from deciding an exact tie, such as the median of four.
    wanted = share * weights.sum() * (1 - 1e-12)
    if not wanted > 0:
        return 0.0
    values, weights, count = values.copy(), weights.copy(), len(values)
    while True:
        a, b, c = values[count // 4], values[count // 2], values[3 * count // 4]
        pivot = max(min(a, b), min(max(a, b), c))
        below = through = 0.0
        for i in range(count):
            below += weights[i] * (values[i] < pivot)
            through += weights[i] * (values[i] <= pivot)
        if below < wanted <= through:
            return pivot
        lower, kept = wanted <= below, 0
        for i in range(count):
            value = values[i]
            values[np.uintp(kept)], weights[np.uintp(kept)] = value, weights[i]
            kept += value < pivot if lower else value > pivot
        if not kept:
            return pivot
        count, wanted = kept, wanted if lower else wanted - through


@compiled()
def _median(values: Array, weights: Array) -> float:
    """The middle of the interval of medians. Either end could leave a leaf stuck where it is."""
    lower, upper, balance = weighted_quantile(values, weights, 0.5), np.inf, 0.0
    for i in range(len(values)):
        above = values[i] > lower
        balance += weights[i] if above else -weights[i]
        upper = min(upper, values[i] if above else np.inf)
    return (lower + upper) / 2 if balance >= -1e-11 * weights.sum() else lower


@compiled()
def _huber_centre(residuals: Array, weights: Array, delta: float) -> float:
    """The root of Σ w·clip(r − c, ±δ), by Newton's method inside a shrinking bracket."""
    low, high = residuals.min(), residuals.max()
    centre = min(max(0.0, low), high)
    for _ in range(200):
        pull = inside = total = 0.0
        for i in range(len(residuals)):
            distance = residuals[i] - centre
            pull += weights[i] * min(max(distance, -delta), delta)
            inside += weights[i] * (abs(distance) <= delta)
            total += weights[i]
        if abs(pull) <= 1e-12 * delta * total:
            break
        low, high = (centre, high) if pull > 0 else (low, centre)
        newton = centre + pull / inside if inside else low
        centre = newton if low < newton < high else (low + high) / 2
    return centre


@compiled()
def robust_centres(
    residuals: Array, weights: Array, leaves: Array, count: int, delta: float
) -> Array:
    """Each leaf's minimiser of Huber's loss, or its median if δ is zero. Empty leaves get zero."""
    ends = np.zeros(count + 1, np.uintp)
    for i in range(len(leaves)):
        ends[leaves[i] + 1] += np.uintp(weights[i] > 0)
    ends = ends.cumsum()
    starts, grouped = ends[:-1].copy(), np.empty((2, len(leaves)))
    for i in range(len(leaves)):
        if weights[i] > 0:
            at = ends[leaves[i]]
            grouped[0, at], grouped[1, at] = residuals[i], weights[i]
            ends[leaves[i]] = at + np.uintp(1)
    centres = np.zeros(count)
    for leaf in range(count):
        values, mass = grouped[0][starts[leaf] : ends[leaf]], grouped[1][starts[leaf] : ends[leaf]]
        if len(values) and delta:
            centres[leaf] = _huber_centre(values, mass, delta)
        elif len(values):
            centres[leaf] = _median(values, mass)
    return centres
