"""The populations over which an effect is averaged."""

from __future__ import annotations

from typing import Any

import numpy as np

from iv.inference.setup import Setup
from oracles import Array

_MOST_GROUPS, _LEAST_GROUP = 50, 20


def groups_of(setup: Setup, name: str, population: Array) -> tuple[list[str], list[Array]]:
    """The name and the mask of each group that `by` makes of the population, or of it whole."""
    if setup.options.by is None:
        return [name], [population]
    table = setup.data.labels(setup.options.by, "by")
    labels, codes = table.take(population).groups()
    sizes = np.bincount(codes)
    if len(labels) > _MOST_GROUPS or sizes.min() < _LEAST_GROUP:
        raise ValueError(
            f"by has {len(labels)} groups, the smallest of {sizes.min()} rows. It may have up to"
            f" {_MOST_GROUPS}, of at least {_LEAST_GROUP} rows. Bin a numeric column first."
        )
    spread = np.full(len(population), -1)
    spread[population] = codes
    prefix = f"{table.names[0]}=" if table.names else ""
    names = [f"{prefix}{_spelled(label)}" for label in labels]
    return names, [spread == k for k in range(len(labels))]


def _spelled(label: Any) -> str:
    if isinstance(label, np.datetime64):
        return str(np.datetime_as_string(label, "auto"))
    if isinstance(label, float | np.floating | bool | np.bool_):
        return f"{float(label):.12g}"
    return str(label)
