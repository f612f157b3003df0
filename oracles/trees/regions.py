"""A tree's leaves in readable form."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oracles.trees.model import Trees


class Interval(NamedTuple):
    """The values with lower < value ≤ upper, and NaN too if `missing`."""

    lower: float = -np.inf
    upper: float = np.inf
    missing: bool = True

    def describe(self, name: str) -> str:
        """The condition in words."""
        if self.lower >= self.upper:
            return f"{name} is missing"
        lower = f"{self.lower:.6g} < " if np.isfinite(self.lower) else ""
        upper = f" <= {self.upper:.6g}" if np.isfinite(self.upper) else ""
        if not lower and not upper:
            return f"{name} is present"
        return f"({lower}{name}{upper} or missing)" if self.missing else f"{lower}{name}{upper}"


class Region(NamedTuple):
    """A leaf: an interval for each column that bounds it, by name, and the value there."""

    intervals: dict[str, Interval]
    value: float

    def __str__(self) -> str:
        rule = " and ".join(interval.describe(name) for name, interval in self.intervals.items())
        return f"{rule or 'everywhere'}: {self.value:.6g}"


def regions(trees: Trees, names: Sequence[str], scale: float = 1.0) -> list[Region]:
    """The leaves of each tree in turn. A row's prediction is the sum over the regions it is in."""
    found = []
    for splits, values in zip(trees.splits.tolist(), trees.values, strict=True):
        leaves: list[dict[str, Interval]] = [{}]
        for leaf, column, threshold, missing_right in splits:
            if leaf < 0:
                break
            name = names[trees.bins.columns[column]]
            cut = float(trees.bins.edges[column, threshold - 1]) if threshold else -np.inf
            lower, upper, missing = leaves[leaf].get(name, Interval())
            leaves.append(
                leaves[leaf] | {name: Interval(cut, upper, missing and bool(missing_right))}
            )
            leaves[leaf][name] = Interval(lower, cut, missing and not missing_right)
        found += [Region(leaf, scale * float(values[k])) for k, leaf in enumerate(leaves)]
    return found
