"""Sending rows down trees, for training and prediction alike.

A tree is a list of splits, each (leaf, column, threshold, missing_right). Every row starts in
leaf 0, and split k moves the rows of `leaf` whose code exceeds `threshold` to the new leaf k + 1.
Code 0 means missing. A tree with fewer splits than its array has room for ends at a leaf of −1.
One split is a branch-free pass over bytes, which beats walking row by row on shallow trees.
"""

import numpy as np
from numba import njit

from oracles.actions import Array

_BLOCK = 2048  # rows that stay in cache while every tree reads them


@njit(cache=True, nogil=True)
def apply_split(leaves: Array, codes: Array, split: Array, new_leaf: int) -> None:
    """Apply one split to `leaves`, given the codes of the split's column."""
    old, new = leaves.dtype.type(split[0]), leaves.dtype.type(new_leaf)
    # Subtracting one wraps the missing code round to 255, which is right of every threshold.
    shift = np.uint8(split[3])
    threshold = np.uint8(split[2] - split[3])
    for i in range(len(leaves)):
        moves = (leaves[i] == old) & (np.uint8(codes[i] - shift) > threshold)
        leaves[i] = new if moves else leaves[i]


@njit(cache=True, nogil=True)
def add_values(out: Array, leaves: Array, values: Array) -> None:
    """out[i] += Σₜ values[t, leaves[t, i]]."""
    for tree in range(len(leaves)):
        reached, table = leaves[tree], values[tree]
        for i in range(len(out)):
            out[i] += table[reached[i]]


@njit(cache=True, nogil=True)
def add_predictions(out: Array, codes: Array, splits: Array, values: Array, like: Array) -> None:
    """Add the trees' values on the coded rows to `out`. `like` has the dtype of a leaf number."""
    for start in range(0, len(out), _BLOCK):
        stop = min(start + _BLOCK, len(out))
        leaves = np.empty((1, stop - start), like.dtype)
        for tree in range(len(splits)):
            leaves[:] = 0
            for k in range(splits.shape[1]):
                split = splits[tree, k]
                if split[0] < 0:
                    break
                apply_split(leaves[0], codes[split[1]][start:stop], split, k + 1)
            add_values(out[start:stop], leaves, values[tree : tree + 1])


def leaf_dtype(max_leaves: int) -> type:
    """The narrowest type that numbers this many leaves."""
    return np.uint8 if max_leaves <= 256 else np.uint16
