"""Time and memory as the rows grow, two threads against one, and the tree kernel's limit."""

import re
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from numba import njit

import iv
from benchmarks.interfaces import sample
from benchmarks.timing import header, row, timed
from boosting import StagewiseRegressor
from oracles import Forest
from oracles.trees.histograms import fill
from oracles.trees.simd import add_pair

SINGLE = (iv.LinearIV, iv.MinimaxIV, iv.EnsembleIV, iv.EnsembleIVStar, iv.EnsembleIVL2)
NESTED = (iv.NestedMinimaxIV, iv.Ensemble2IV, iv.Ensemble2IVL2)


def measured(model, data) -> tuple[float, float]:
    """A fit's seconds, and the most memory that it holds beyond its input, over the input's."""
    tracemalloc.start()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        seconds = timed(partial(model.fit, **data), budget=1e-9)[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / sum(each.nbytes for each in data.values())


def arguments(kind, count, width):
    data = sample(count, width)
    if kind in NESTED:
        outer = np.random.default_rng(1).standard_normal(count)
        data |= {
            "bridge": data["y"] + outer,
            "bridge_instruments": outer,
            "y": data["y"] + outer + data["X"][:, 0] - data["instruments"],
        }
    return data


def rows() -> None:
    header("Three columns", "30,000 rows (s)", "300,000 rows (s)", "Time ratio", "Memory ratio")
    iv.EnsembleIV().fit(**sample(200, 1))  # loads the compiled trees
    for kind in SINGLE + NESTED:
        (a, small), (b, large) = (
            measured(kind(endogenous=[0], random_state=0), arguments(kind, n, 3))
            for n in (30_000, 300_000)
        )
        row(kind.__name__, a, b, b / a, 10 * large / small)


def memory() -> None:
    """Memory does not grow with the rounds, so the forest plays three."""
    header("10,000,000 rows by 10 columns", "Instruments", "Seconds", "Added memory ÷ input")
    data = sample(10_000_000, 10)
    for model in iv.LinearIV(), iv.MinimaxIV(), iv.EnsembleIV(n_iter=3):
        row(f"`{model}`", "1, and 9 controls", *measured(model.set_params(endogenous=[0]), data))
    data["instruments"] = data["X"] + np.random.default_rng(1).standard_normal(data["X"].shape)
    model = iv.EnsembleIV(n_iter=3)
    row(f"`{model}`", "10", *measured(model, data))


def threads() -> None:
    header("500,000 rows by 10 columns", "One thread (s)", "Two (s)", "Speed-up", "Same result")
    data = sample(500_000, 10)
    iv.EnsembleIV().fit(**sample(200, 1))
    for model in iv.EnsembleIV(endogenous=[0]), iv.MinimaxIV(endogenous=[0]), StagewiseRegressor():
        own = {k: v for k, v in data.items() if k != "instruments" or hasattr(model, "declare")}
        seconds, values = [], []
        for jobs in 1, 2:
            seconds.append(
                timed(partial(model.set_params(n_jobs=jobs, random_state=0).fit, **own))[0]
            )
            values.append(model.predict(data["X"][:1000]))
        row(type(model).__name__, *seconds, seconds[0] / seconds[1], np.array_equal(*values))


@njit
def bare_updates(flat, codes, repeats):
    """The same update with everything in the first-level cache, and no rows to find."""
    for _ in range(repeats):
        for i in range(codes.shape[1]):
            for j in range(4):
                add_pair(flat, 512 * j + 2 * codes[j, i], 1.0, 2.0)


def kernel() -> None:
    hertz = 1e6 * float(re.findall(r"MHz\s*: ([\d.]+)", Path("/proc/cpuinfo").read_text())[0])
    X, weight = sample(20_000, 20)["X"], np.ones(1)
    oracle = Forest(n_trees=8, max_depth=3, min_leaf=5).on(X)
    codes, slopes, rng = oracle.bins.encode(X), X[:, :1].T.copy(), np.random.default_rng(0)
    # A tree fills the smaller child of each split that is not its last.
    grown = oracle.grow(slopes, weight, False, rng)
    children = sum(smaller_children(*tree) for tree in zip(grown.splits, grown.leaves, strict=True))
    root, all_rows = np.empty((1, 20, 257, 2)), np.arange(len(X), dtype=np.uint32)
    tasks = {
        "Bare updates": (
            partial(bare_updates, np.zeros(2048), codes[:4, :1000].copy(), 100),
            400_000,
        ),
        "The root's histogram": (
            partial(fill, root, codes, slopes, weight, all_rows, 1),
            codes.size,
        ),
        "Eight whole trees": (
            partial(oracle.grow, slopes, weight, False, rng),
            codes.size + 20 * children,
        ),
    }
    header("20,000 rows by 20 columns", "Histogram updates per nominal cycle")
    for name, (call, updates) in tasks.items():
        call()
        row(name, updates / timed(call, 0.3)[0] / hertz)


def smaller_children(splits, leaves) -> int:
    sizes, parents = np.bincount(leaves, minlength=len(splits) + 1), splits[splits[:, 0] >= 0, 0]
    born, depths, total = [], [0], 0
    for leaf in parents:
        depths[leaf] += 1
        depths.append(depths[leaf])
        born.append(depths[leaf])
    for new, leaf in reversed(list(enumerate(parents, 1))):
        total += min(sizes[leaf], sizes[new]) * (born[new - 1] < 3)
        sizes[leaf] += sizes[new]
    return int(total)
