"""Sending rows down trees, for training and prediction alike.

A tree is a list of splits, each (leaf, column, threshold, missing_right). Every row starts in
leaf 0, and split k moves the rows of `leaf` whose code exceeds `threshold` to the new leaf k + 1.
Code 0 means missing. A tree with fewer splits than its array has room for ends at a leaf of −1.
One split is a branch-free pass over bytes, which beats walking row by row on shallow trees.
"""

import numpy as np

from oracles.actions import Array
from saddleplay.compiled import compiled

_BLOCK = 2048  # rows that stay in cache while every tree reads them


@compiled()
def apply_split(leaves: Array, codes: Array, split: Array, new_leaf: int) -> None:
    """Apply one split to `leaves`, given the codes of the split's column."""
    old, new = leaves.dtype.type(split[0]), leaves.dtype.type(new_leaf)
    # Subtracting one wraps the missing code round to 255, which is right of every threshold.
    shift = np.uint8(split[3])
    threshold = np.uint8(split[2] - split[3])
    for i in range(len(leaves)):
        moves = (leaves[i] == old) & (np.uint8(codes[i] - shift) > threshold)
        leaves[i] = new if moves else leaves[i]


@compiled()
def add_values(out: Array, leaves: Array, values: Array, start: int, stop: int) -> None:
    """out[i] = Σₜ values[t, leaves[t, i]], for i from `start` to `stop`."""
    for first in range(start, stop, _BLOCK):
        block = out[first : min(first + _BLOCK, stop)]
        block[:] = 0.0
        tree = 0
        while tree + 4 <= len(leaves):  # four at a time share one load and store
            a, b, c, d = (
                leaves[tree, first:],
                leaves[tree + 1, first:],
                leaves[tree + 2, first:],
                leaves[tree + 3, first:],
            )
            p, q, r, s = values[tree], values[tree + 1], values[tree + 2], values[tree + 3]
            for i in range(len(block)):
                block[i] += (p[a[i]] + q[b[i]]) + (r[c[i]] + s[d[i]])
            tree += 4
        for rest in range(tree, len(leaves)):
            reached, table = leaves[rest, first:], values[rest]
            for i in range(len(block)):
                block[i] += table[reached[i]]


@compiled()
def add_predictions(out: Array, codes: Array, splits: Array, values: Array, like: Array) -> None:
    """Add the trees' values on the coded rows to `out`. `like` has the dtype of a leaf number."""
    for start in range(0, len(out), _BLOCK):
        stop = min(start + _BLOCK, len(out))
        leaves, sums = np.empty((4, stop - start), like.dtype), np.empty(stop - start)
        for first in range(0, len(splits), 4):
            group = splits[first : first + 4]
            for tree in range(len(group)):
                leaves[tree] = 0
                for k in range(splits.shape[1]):
                    split = group[tree, k]
                    if split[0] < 0:
                        break
                    apply_split(leaves[tree], codes[split[1]][start:stop], split, k + 1)
            add_values(sums, leaves[: len(group)], values[first : first + 4], np.intp(0), len(sums))
            for i in range(len(sums)):
                out[start + i] += sums[i]


def leaf_dtype(max_leaves: int) -> type:
    """The narrowest type that numbers this many leaves."""
    return np.uint8 if max_leaves <= 256 else np.uint16
