"""Cumulative histograms of a leaf's rows.

A histogram has shape (outputs, columns, bins, 2). Entry [k, j, b] holds the sums of output k's
slope and of the curvature, over the leaf's rows whose code in column j is at most b.
"""

import numpy as np
from numba import prange

from oracles.actions import Array
from oracles.trees.simd import LANES, add_pair, lowest_bit, matches
from saddleplay.compiled import compiled

_CHUNK = 1024  # rows whose slopes stay in cache while every column reads them
THREADED_CELLS = 30_000  # below this, waking threads costs more than it saves


@compiled()
def rows_of(leaf: int, leaves: Array, rows: Array) -> int:
    """Write the indices where leaves == leaf to the front of `rows`, and return their number."""
    count = 0
    whole = len(leaves) - len(leaves) % LANES
    for start in range(0, whole, LANES):
        mask = matches(leaves, start, leaf)
        while mask:
            rows[np.uintp(count)] = start + lowest_bit(mask)
            count += 1
            mask &= mask - np.uint64(1)
    for row in range(whole, len(leaves)):
        rows[count] = row
        count += leaves[row] == leaf
    return count


@compiled()
def _fill_columns(
    out: Array, codes: Array, slopes: Array, curvature: Array, rows: Array, first: int, last: int
) -> None:
    flat, stride = out.ravel(), 2 * out.shape[1]
    for i in range(first * stride, last * stride):
        flat[np.uintp(i)] = 0.0
    size, varies = min(len(rows), _CHUNK), len(curvature) > 1
    g, h = np.empty(size), np.full(size, curvature[0])
    for start in range(0, len(rows), _CHUNK):
        chunk = rows[start : start + _CHUNK]
        if len(rows) == len(slopes):
            g, h = slopes[start:], curvature[start:] if varies else h
        else:
            # Loops this tight keep many cache misses in flight at once.
            for i in range(len(chunk)):
                g[i] = slopes[chunk[i]]
            for i in range(len(chunk) * varies):
                h[i] = curvature[chunk[i]]
        # Columns taken together share the loads, and hide each other's waits on a repeated bin.
        column = _add_rows(flat, stride, codes, g, h, chunk, first, last, 4)
        column = _add_rows(flat, stride, codes, g, h, chunk, column, last, 2)
        _add_rows(flat, stride, codes, g, h, chunk, column, last, 1)
    for column in range(first, last):
        slope = mass = 0.0
        for code in range(out.shape[1]):
            at = np.uintp(column * stride + 2 * code)
            slope, mass = slope + flat[at], mass + flat[at + np.uintp(1)]
            flat[at], flat[at + np.uintp(1)] = slope, mass


@compiled(inline="always")
def _add_rows(
    flat: Array,
    stride: int,
    codes: Array,
    slopes: Array,
    curvature: Array,
    rows: Array,
    column: int,
    last: int,
    group: int,
) -> int:
    """Take `group` columns at a time while so many are left, and return the next column."""
    while column + group <= last:
        for i in range(len(rows)):
            row = rows[i]
            g, h = slopes[i], curvature[i]
            for j in range(group):
                add_pair(flat, (column + j) * stride + 2 * codes[np.uintp(column + j), row], g, h)
        column += group
    return column


@compiled(parallel=True)
def _fill_threaded(
    out: Array, codes: Array, slopes: Array, curvature: Array, rows: Array, threads: int
) -> None:
    # Threads share out columns, not rows, so every sum keeps its order and its rounding.
    for thread in prange(threads):
        first, last = thread * len(codes) // threads, (thread + 1) * len(codes) // threads
        _fill_columns(out, codes, slopes, curvature, rows, np.intp(first), np.intp(last))


@compiled()
def fill(
    out: Array, codes: Array, slopes: Array, curvature: Array, rows: Array, threads: int
) -> None:
    """Overwrite `out` with the histogram of `rows`."""
    for k in range(len(slopes)):
        if threads > 1 and len(rows) * len(codes) >= THREADED_CELLS:
            _fill_threaded(out[k], codes, slopes[k], curvature, rows, threads)
        else:
            _fill_columns(out[k], codes, slopes[k], curvature, rows, np.intp(0), len(codes))


@compiled()
def subtract(out: Array, whole: Array, part: Array) -> None:
    """out = whole − part, which gives one child's histogram from its parent's and sibling's."""
    target, left, right = out.ravel(), whole.ravel(), part.ravel()
    for i in range(len(target)):
        target[i] = left[i] - right[i]
