"""The one tree grower. Regression, classification and boosting differ only in its inputs."""

import numpy as np

from oracles.actions import Array
from oracles.trees.histograms import fill, rows_of, subtract
from oracles.trees.routing import apply_split
from oracles.trees.splits import best_split
from saddleplay.compiled import compiled


@compiled(error_model="numpy")
def grow(
    codes: Array,
    root: Array,
    all_rows: Array,
    slopes: Array,
    curvature: Array,
    leaves: Array,
    splits: Array,
    gains: Array,
    sums: Array,
    max_depth: int,
    min_share: float,
    absolute: bool,
    seed: int,
    threads: int,
) -> None:
    """Grow one tree per row of `leaves` (trees, n), and write there the leaf of every row.

    `codes` is (columns, n), `slopes` (outputs, n) and `curvature` (n,), or (1,) for all rows. A
    leaf holds at least `min_share` of the curvature. A seed of −1 asks for the best thresholds, any
    other for random ones; all trees see every row, so they share the `root` histogram.

    It also fills in `splits` (trees, max_leaves − 1, 4), which come as −1, their `gains`, and each
    leaf's `sums` of slope and curvature (trees, max_leaves, outputs, 2). If a kernel returned
    arrays, numba would turn a Ctrl-C during it into a SystemError.
    """
    trees, max_leaves, outputs, _ = sums.shape
    bins = root.shape[2]

    # If only depth limits the tree, the order of splits is free, and going deep first keeps few
    # histograms alive. Otherwise the best split goes first.
    deep_first = max_depth < 30 and max_leaves >= 1 << max_depth
    slots = 2 + (max_depth if deep_first else max_leaves)
    histograms = np.empty((slots, outputs, len(codes), bins, 2))
    free = np.empty(slots, np.intp)
    slot, depth = np.zeros(max_leaves, np.intp), np.zeros(max_leaves, np.intp)
    gain, found = np.zeros(max_leaves), np.zeros((max_leaves, 3), np.int32)
    scores, rows = np.empty(bins), np.empty(len(all_rows) + 1, all_rows.dtype)

    source, target = root.ravel(), histograms[0].ravel()
    for i in range(len(source)):
        target[i] = source[i]
    total = histograms[0, 0, 0, -1, 1]
    # Subtraction leaves rounding dust in empty bins, which must not pass for rows.
    least = max(min_share * (1 - 1e-7), 1e-11) * total
    random = seed >= 0
    for tree in range(trees):
        reached = leaves[tree]
        reached[:] = 0
        for k in range(outputs):
            sums[tree, 0, k, 0], sums[tree, 0, k, 1] = histograms[0, k, 0, -1, 0], total
        if not total > 0:
            continue
        spare = slots - 1
        for i in range(spare):
            free[i] = spare - i
        slot[0] = depth[0] = 0
        key = seed + 2 * tree * max_leaves
        # In XOR no first split gains anything, and the second gains everything.
        insist = max_depth > 1 and max_leaves > 2
        gain[0] = best_split(histograms[0], least, absolute, random, insist, key, scores, found[0])

        for new in range(1, max_leaves):
            leaf = _next_leaf(gain[:new], depth, deep_first)
            if leaf < 0:
                break
            column, threshold, missing_right = found[leaf, 0], found[leaf, 1], found[leaf, 2]
            split, parent = splits[tree, new - 1], slot[leaf]
            split[0], split[1], split[2], split[3] = leaf, column, threshold, missing_right
            gains[tree, new - 1] = gain[leaf]
            apply_split(reached, codes[column], split, new)
            for k in range(outputs):
                cumulative = histograms[parent, k, column]
                for part in range(2):
                    left = cumulative[threshold, part] - missing_right * cumulative[0, part]
                    sums[tree, leaf, k, part] = left
                    sums[tree, new, k, part] = cumulative[-1, part] - left
            depth[new] = depth[leaf] = depth[leaf] + 1
            gain[leaf] = gain[new] = 0.0

            if depth[new] < max_depth and new + 1 < max_leaves:
                left_smaller = sums[tree, leaf, 0, 1] < sums[tree, new, 0, 1]
                small, large = (leaf, new) if left_smaller else (new, leaf)
                spare -= 2
                slot[small], slot[large] = free[spare + 1], free[spare]
                count = rows_of(small, reached, rows)
                fill(histograms[slot[small]], codes, slopes, curvature, rows[:count], threads)
                subtract(histograms[slot[large]], histograms[parent], histograms[slot[small]])
                for child in (leaf, new):
                    key += 1
                    gain[child] = best_split(
                        histograms[slot[child]],
                        least,
                        absolute,
                        random,
                        False,
                        key,
                        scores,
                        found[child],
                    )
                    if not gain[child] > 0:
                        free[spare] = slot[child]
                        spare += 1
            if parent:
                free[spare] = parent
                spare += 1


@compiled(inline="always")
def _next_leaf(gain: Array, depth: Array, deep_first: bool) -> int:
    chosen, highest = -1, 0.0
    for leaf in range(len(gain)):
        priority = depth[leaf] + 1.0 if deep_first else gain[leaf]
        if gain[leaf] > 0 and priority > highest * (1 + 1e-9):
            chosen, highest = leaf, priority
    return chosen
