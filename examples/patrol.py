"""A smuggler takes one of the many paths across a grid, and a guard watches one of its roads."""

import numpy as np
from scipy.sparse.csgraph import shortest_path

from games import solve_by_responses

SIDE = 8
CELLS = np.array(list(np.ndindex(SIDE, SIDE)))
ROADS = np.abs(CELLS[:, None] - CELLS).sum(axis=2) == 1


def safest_path(guards):
    risks = 1e-7 * ROADS  # since scipy reads a zero as no road
    for chance, (here, there) in guards:
        risks[[here, there], [there, here]] += chance
    before = shortest_path(risks, indices=0, return_predecessors=True)[1].tolist()
    path, here = [], SIDE**2 - 1
    while here:
        path, here = [*path, tuple(sorted((before[here], here)))], before[here]
    return path


def busiest_road(paths):
    roads = sorted({road for _, path in paths for road in path})
    return max(roads, key=lambda road: sum(chance for chance, path in paths if road in path))


def caught(path, road):
    return float(road in path)


result = solve_by_responses(caught, safest_path, busiest_road, (safest_path([]), (0, 1)), 1e-4)
print(result.value, result.y[:2])  # 1/2, since two roads leave the first corner
