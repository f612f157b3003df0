"""Game trees, against OpenSpiel's CFR+ and the sequence-form programme at HiGHS's best setting.

Usage: python -m benchmarks.extensive [speed | large]
"""

import resource
import sys
import time
from functools import partial

import numpy as np
import pyspiel
from scipy import sparse

from benchmarks import highs
from benchmarks.timing import header, row, timed
from games import ExtensiveGame, solve_extensive

GAMES = {
    "Kuhn": "kuhn_poker",
    "Leduc": "leduc_poker",
    "Goofspiel 5": "goofspiel(num_cards=5,imp_info=True,points_order=descending)",
    "Liar's dice": "liars_dice",
}
LARGE = "liars_dice(dice_sides=7)"


def nash_conv(name, policies):
    """What the two players gain in all by OpenSpiel's own best responses."""
    table = {state: list(own.items()) for policy in policies for state, own in policy.items()}
    return pyspiel.nash_conv(pyspiel.load_game_as_turn_based(name), table)


def programme_seconds(tree, limit):
    (m, n), parts = tree.loss.shape, []
    for rows, columns, signs, totals in (each.equations for each in tree.sets):
        parts += [sparse.csr_array((signs, (rows, columns))), totals]

    def is_solved(answer):
        policies = tree.policies(answer.x[:m].clip(0), answer.y[:n].clip(0))
        return tree.evaluate(policies).gap <= 1e-6

    model = highs.game_programme(tree.loss.matrix, *parts)
    return highs.fastest(model, highs.PIVOTING[::-1], is_solved, limit)[0]


def speed():
    header(
        "Game",
        "Value",
        "OpenSpiel's gap",
        "Round (µs)",
        "OpenSpiel's",
        "To 1e-4 (ms)",
        "To 1e-6",
        "Programme",
    )
    for label, name in GAMES.items():
        tree = ExtensiveGame.from_openspiel(name)
        game = tree.self_play(track_regret=False)
        game.play(2)  # compiles
        ours = timed(partial(game.play, 500))[0] / 500
        peer = pyspiel.CFRPlusSolver(pyspiel.load_game_as_turn_based(name))
        theirs = timed(peer.evaluate_and_update_policy, 2.0)[0]
        (loose, _), (tight, result) = (
            timed(partial(solve_extensive, tree, tol), 3.0) for tol in (1e-4, 1e-6)
        )
        seconds = 1e3 * np.array(
            [1e3 * ours, 1e3 * theirs, loose, tight, programme_seconds(tree, 60)]
        )
        row(label, f"{result.value:.6f}", nash_conv(name, result.policies), *seconds.tolist())


def large():
    start = time.perf_counter()
    tree = ExtensiveGame.from_openspiel(LARGE)
    loading = time.perf_counter() - start
    header("Nodes", "Loading (s)", "Tolerance", "Solving (s)", "Value", "Peak memory (MB)")
    for tol in 1e-4, 1e-6:
        seconds, result = timed(partial(solve_extensive, tree, tol), 1e-9)
        assert result.converged
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        row(f"{tree.nodes:,}", loading, tol, seconds, f"{result.value:.6f}", peak)


if __name__ == "__main__":
    for section in sys.argv[1:] or ["large", "speed"]:
        globals()[section]()
