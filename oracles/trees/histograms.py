"""Cumulative histograms of a leaf's rows.

A histogram has shape (outputs, columns, bins, 2). Entry [k, j, b] holds the sums of output k's
slope and of the curvature, over the leaf's rows whose code in column j is at most b.
"""

import numpy as np
from numba import njit, prange
from numba.cpython.unsafe.numbers import trailing_zeros

from oracles.actions import Array
from oracles.trees.simd import LANES, add_pair, matches

_CHUNK = 4096  # rows whose slopes stay in cache while every column reads them
_THREADED_CELLS = 30_000  # below this, waking threads costs more than it saves


@njit(cache=True, nogil=True)
def rows_of(leaf: int, leaves: Array, rows: Array) -> int:
    """Write the indices where leaves == leaf to the front of `rows`, and return their number."""
    count = 0
    whole = len(leaves) - len(leaves) % LANES
    for start in range(0, whole, LANES):
        mask = matches(leaves, start, leaf)
        while mask:
            rows[np.uintp(count)] = start + trailing_zeros(mask)
            count += 1
            mask &= mask - np.uint64(1)
    for row in range(whole, len(leaves)):
        rows[count] = row
        count += leaves[row] == leaf
    return count


@njit(cache=True, nogil=True)
def _fill_columns(
    out: Array, codes: Array, slopes: Array, curvature: Array, rows: Array, first: int, last: int
) -> None:
    stride = 2 * out.shape[1]
    out[first:last] = 0.0
    for start in range(0, len(rows), _CHUNK):
        chunk = rows[start : start + _CHUNK]
        column = first
        # Four columns at once share the loads, and hide each other's waits on a repeated bin.
        while column + 4 <= last:
            a, b, c, d = codes[column], codes[column + 1], codes[column + 2], codes[column + 3]
            at = column * stride
            for row in chunk:
                g, h = slopes[row], curvature[row]
                add_pair(out, at + 2 * a[row], g, h)
                add_pair(out, at + stride + 2 * b[row], g, h)
                add_pair(out, at + 2 * stride + 2 * c[row], g, h)
                add_pair(out, at + 3 * stride + 2 * d[row], g, h)
            column += 4
        for single in range(column, last):
            a = codes[single]
            for row in chunk:
                add_pair(out, single * stride + 2 * a[row], slopes[row], curvature[row])
    for column in range(first, last):
        g = h = 0.0
        for code in range(out.shape[1]):
            g += out[column, code, 0]
            h += out[column, code, 1]
            out[column, code, 0], out[column, code, 1] = g, h


@njit(cache=True, nogil=True, parallel=True)
def _fill_threaded(
    out: Array, codes: Array, slopes: Array, curvature: Array, rows: Array, threads: int
) -> None:
    # Threads share out columns, not rows, so every sum keeps its order and its rounding.
    for thread in prange(threads):
        first, last = thread * len(codes) // threads, (thread + 1) * len(codes) // threads
        _fill_columns(out, codes, slopes, curvature, rows, np.intp(first), np.intp(last))


@njit(cache=True, nogil=True)
def fill(
    out: Array, codes: Array, slopes: Array, curvature: Array, rows: Array, threads: int
) -> None:
    """Overwrite `out` with the histogram of `rows`."""
    for k in range(len(slopes)):
        if threads > 1 and len(rows) * len(codes) >= _THREADED_CELLS:
            _fill_threaded(out[k], codes, slopes[k], curvature, rows, threads)
        else:
            _fill_columns(out[k], codes, slopes[k], curvature, rows, np.intp(0), len(codes))


@njit(cache=True, nogil=True)
def subtract(out: Array, whole: Array, part: Array) -> None:
    """out = whole − part, which gives one child's histogram from its parent's and sibling's."""
    target, left, right = out.ravel(), whole.ravel(), part.ravel()
    for i in range(len(target)):
        target[i] = left[i] - right[i]
