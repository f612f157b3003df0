"""Linear programmes against PDLP, the restarts' constants, and games over permutations.

Usage: python -m benchmarks.programmes [iterations | ablations | curved | permutations]
"""

import sys
import warnings
from functools import partial
from unittest.mock import patch

import numpy as np

from benchmarks import highs
from benchmarks.timing import header, row, timed
from games import (
    BilinearLoss,
    LagrangianLoss,
    double_oracle,
    primal_dual,
    rebalancing,
    scaling,
    solve_constrained,
)
from games.responses import double_oracle as pools
from oracles import Box, Entropy, Permutations, Quadratic, Space

SHAPES = [(30, 50, 1.0), (100, 200, 0.1), (300, 200, 0.05)]
SEEDS = range(100, 108)  # the defaults were chosen on lower ones


def random_programme(seed, m, n, density=1.0, decades=0):
    """min c·x with A·x ≤ b and x ≥ 0, which has a solution. The units of its rows and of its
    columns each range over twice so many `decades`."""
    rng = np.random.default_rng(seed)
    A = rng.normal(size=(m, n)) * (rng.random((m, n)) < density)
    x, y = rng.normal(size=n).clip(0), rng.normal(size=m).clip(0)
    b, c = A @ x + rng.random(m), rng.random(n) - y @ A
    rows, columns = (10 ** rng.uniform(-decades, decades, size) for size in (m, n))
    return c * columns, A * rows[:, None] * columns, b * rows


def pdlp_error(c, A, b, x, y):
    primal = np.linalg.norm((A @ x - b).clip(0)) / (1 + np.linalg.norm(b))
    dual = np.linalg.norm((c + y @ A).clip(max=0)) / (1 + np.linalg.norm(c))
    return max(primal, dual, abs(c @ x + b @ y) / (1 + abs(c @ x) + abs(b @ y)))


def our_rounds(c, A, b):
    """Until PDLP's test passes, tried as often as PDLP tries it, and until our stricter one
    does."""
    game, passed = primal_dual(LagrangianLoss(c, A_ub=A, b_ub=b), Box(len(c), 0, np.inf)), []

    def watch(now):
        if not passed and now.number % 40 == 0 and pdlp_error(c, A, b, now.x, now.y) <= 1e-6:
            passed.append(now.number)

    result = game.play(100_000, 1e-6, callback=watch, check_every=rebalancing.CHECK_EVERY)
    return min([*passed, result.rounds]), result.rounds


def iterations():
    header(
        "Shape", "Units", "PDLP", "Ours over PDLP's, same test", "Worst", "Our own test", "Worst"
    )
    for m, n, density in SHAPES:
        for decades in 0, 3:
            counts = []
            for c, A, b in (random_programme(seed, m, n, density, decades) for seed in SEEDS):
                model = highs.programme(c, A, (np.full(m, -np.inf), b), np.zeros(n))
                peer = highs.run(model, **highs.FIRST_ORDER[0], kkt_tolerance=1e-6)
                counts.append([peer.iterations, *our_rounds(c, A, b)])
            theirs, *ours = np.transpose(counts)
            ratios = [float(f(own / theirs)) for own in ours for f in (np.median, np.max)]
            row(f"{m}×{n}", f"10^±{decades}", float(np.median(theirs)), *ratios)


def ablations():
    header("Change", "Rounds (geometric mean)")
    problems = [random_programme(seed, *SHAPES[0], 3) for seed in SEEDS]
    for module, name, value in [
        (rebalancing, "_SUFFICIENT", 0.2),
        (rebalancing, "_SUFFICIENT", 0.0),
        (rebalancing, "_LONGEST", 2.0),
        (rebalancing, "_MOST_CHANGE", 1.0),
        (scaling, "_SWEEPS", 0),
    ]:
        with patch.object(module, name, value):
            rounds = [our_rounds(*each)[1] for each in problems]
        row(f"{name} = {value}", float(np.exp(np.mean(np.log(rounds)))))


def curved():
    """Rounds, of at most 10,000, with each of the constants for curved problems switched off."""
    header("Change", "Maximum entropy", "A large ball")
    rng = np.random.default_rng(SEEDS[0])
    E, costs = rng.normal(size=(3, 20)), rng.normal(size=20)
    problems = [
        (Entropy(), Box(20, 0, np.inf), {"A_eq": E, "b_eq": E @ rng.dirichlet(np.ones(20))}),
        (costs, Space(20), {"constraints": [Quadratic(2.0, np.zeros(20), -4e8)]}),
    ]
    for name, value in ("_LEASH", 10.0), ("_LEASH", 1e30), ("_STALE", 1e30):
        with patch.object(rebalancing, name, value), warnings.catch_warnings(action="ignore"):
            row(
                f"{name} = {value}",
                *(solve_constrained(f, X, rounds=10_000, **rest).rounds for f, X, rest in problems),
            )


def rankings(rng):
    """Each side ranks ten options, and the loss adds a random term for each option's two ranks."""
    return np.einsum("ij,iab->iajb", np.eye(10), rng.normal(size=(10, 10, 10))).reshape(100, 100)


def permutations():
    header("Loss", "Accuracy of the subgames", "Rounds", "Seconds", "Worst")
    for name, matrix in {
        "Ranks": rankings,
        "Dense": lambda rng: rng.normal(size=(100, 100)),
    }.items():
        for accuracy in pools._ACCURACY, 1e-9:
            losses = (BilinearLoss(matrix(np.random.default_rng(seed))) for seed in SEEDS)
            games = [double_oracle(loss, Permutations(10), Permutations(10)) for loss in losses]
            with patch.object(pools, "_ACCURACY", accuracy):
                seconds, results = zip(
                    *(timed(partial(each.play, tol=1e-6), 1e-9) for each in games), strict=True
                )
            assert all(each.converged for each in results)
            rounds = float(np.median([each.rounds for each in results]))
            row(name, accuracy, rounds, float(np.median(seconds)), max(seconds))


if __name__ == "__main__":
    for section in sys.argv[1:] or ["iterations", "ablations", "curved", "permutations"]:
        globals()[section]()
