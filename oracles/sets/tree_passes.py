"""Compiled passes over a tree of decisions.

Decision j owns the coordinates from starts[j] up to starts[j + 1]. It follows the coordinate
parents[j] of an earlier decision, or none if that is −1. `starts` is unsigned, which spares numba
a test for negative indexes at every step.
"""

import numpy as np

from oracles.actions import Array
from saddleplay.compiled import compiled


@compiled(error_model="numpy")
def normalized(scores: Array, starts: Array) -> Array:
    """Each decision's scores as probabilities, which are equal where all the scores are zero."""
    policy = np.empty(len(scores))
    for j in range(len(starts) - 1):
        first, end, total = starts[j], starts[j + 1], 0.0
        for k in range(first, end):
            total += scores[k]
        for k in range(first, end):
            policy[k] = scores[k] / total if total > 0 else 1 / (end - first)
    return policy


@compiled()
def regrets(losses: Array, policy: Array, starts: Array) -> Array:
    """Each decision's expected loss, less that of each of its actions."""
    found = np.empty(len(losses))
    for j in range(len(starts) - 1):
        mean = 0.0
        for k in range(starts[j], starts[j + 1]):
            mean += policy[k] * losses[k]
        for k in range(starts[j], starts[j + 1]):
            found[k] = mean - losses[k]
    return found


@compiled()
def plan(policy: Array, starts: Array, parents: Array) -> Array:
    """The products of the probabilities along each sequence."""
    x = np.empty(len(policy))
    for j in range(len(parents)):
        reach = x[parents[j]] if parents[j] >= 0 else 1.0
        for k in range(starts[j], starts[j + 1]):
            x[k] = reach * policy[k]
    return x


@compiled()
def counterfactual(losses: Array, policy: Array, starts: Array, parents: Array) -> Array:
    """Each action's loss, with all that the policy goes on to lose after it."""
    totals = losses.copy()
    for j in range(len(parents) - 1, -1, -1):
        if parents[j] >= 0:
            mean = 0.0
            for k in range(starts[j], starts[j + 1]):
                mean += policy[k] * totals[k]
            totals[parents[j]] += mean
    return totals


@compiled()
def best_policy(losses: Array, starts: Array, parents: Array) -> Array:
    """Backward induction."""
    totals, policy = losses.copy(), np.zeros(len(losses))
    for j in range(len(parents) - 1, -1, -1):
        best = starts[j]
        for k in range(starts[j], starts[j + 1]):
            if totals[k] < totals[best]:
                best = k
        policy[best] = 1.0
        if parents[j] >= 0:
            totals[parents[j]] += totals[best]
    return policy


@compiled(error_model="numpy", fastmath=True)
def nearest_in_simplices(curvature: Array, linear: Array, starts: Array) -> Array:
    """For decisions that follow none, by Michelot's method, which needs no sort: find the level at
    which the actions still in play sum to one, and drop those above it."""
    x = np.empty(len(linear))
    for j in range(len(starts) - 1):
        own = slice(starts[j], starts[j + 1])
        slopes, give, level = linear[own] - linear[own].min(), 1 / curvature[own], 1e300
        while True:
            mass, total = 1.0, 0.0
            for k in range(len(slopes)):
                kept = give[k] if slopes[k] < level else 0.0
                mass, total = mass + kept * slopes[k], total + kept
            if not mass / total < level:
                break
            level = mass / total
        shares = np.maximum(level - slopes, 0.0) * give
        x[own] = shares * (1 / shares.sum())
    return x


@compiled()
def nearest_policy(curvature: Array, linear: Array, starts: Array, parents: Array) -> Array:
    """The policy whose plan minimises a diagonal quadratic, exactly.

    The marginal cost of sending mass down an action is piecewise linear, and is the sum of its own
    and its following decisions'. A decision's actions share one marginal cost, so there the inverse
    functions add. A pass up the tree builds these functions, and a pass down reads the masses off.
    """
    levels = linear.copy()
    costs = [[(0.0, each)] for each in curvature]
    masses = [[(0.0, 0.0)][:0] for _ in curvature]
    prices = [[(0.0, 0.0)][:0] for _ in parents]
    floors = np.empty(len(parents))
    for j in range(len(parents) - 1, -1, -1):
        total = [(0.0, 0.0)][:0]
        for k in range(starts[j], starts[j + 1]):
            masses[k] = _inverse(costs[k], levels[k])
            total.extend(masses[k])
        floors[j], prices[j] = levels[starts[j] : starts[j + 1]].min(), _inverse(total, 0.0)
        if parents[j] >= 0:
            levels[parents[j]] += floors[j]
            costs[parents[j]].extend(prices[j])
    x, policy = np.zeros(len(linear)), np.zeros(len(linear))
    for j in range(len(parents)):
        reach, mass = x[parents[j]] if parents[j] >= 0 else 1.0, 0.0
        rise = _height(prices[j], 0.0, reach)
        for k in range(starts[j], starts[j + 1]):
            policy[k] = max(_height(masses[k], floors[j], rise), 0.0)
            mass += policy[k]
        for k in range(starts[j], starts[j + 1]):
            policy[k] = policy[k] / mass if mass > 0 else 1 / (starts[j + 1] - starts[j])
            x[k] = reach * policy[k]
    return policy


Bends = list[tuple[float, float]]
"""A rising function Σ bend·max(u − knot, 0), as its pairs (knot, bend)."""


@compiled()
def _height(bends: Bends, origin: float, u: float) -> float:
    """At origin + u, without adding a small u to a large origin."""
    height = 0.0
    for knot, bend in bends:
        height += bend * max(u - (knot - origin), 0.0)
    return height


@compiled()
def _inverse(bends: Bends, height: float) -> Bends:
    """The inverse of the function that starts at this height."""
    # A stable sort keeps the slope positive among equal knots.
    order = np.argsort(np.array([knot for knot, _ in bends]), kind="mergesort")
    found, last, slope, inverse_slope = bends[:0], bends[order[0]][0], 0.0, 0.0
    for k in order:
        knot, bend = bends[k]
        height, last, slope = height + slope * (knot - last), knot, slope + bend
        found.append((height, 1 / slope - inverse_slope))
        inverse_slope = 1 / slope
    return found
