"""The general runner against the same dynamics written out in numpy, at 100×100 on one thread."""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.timing import header, row, timed
from games import BilinearLoss, Polynomial, ZeroSumGame
from oracles import Simplex
from players import BestResponse, Hedge, PredictiveRegretMatchingPlus

SIZE, ROUNDS, RATE = 100, 5000, 0.05


def matching_by_hand(A):
    x, y = np.full((2, SIZE), 1 / SIZE)
    regret_x, regret_y, sum_x, sum_y = np.zeros((4, SIZE))
    for t in range(1, ROUNDS + 1):
        if t > 1:
            gains = x @ A
            instant = gains - gains @ y
            regret_y = np.maximum(regret_y + instant, 0)
            y = np.maximum(regret_y + instant, 0)
            y = y / y.sum()
        sum_x += t * t * x
        sum_y += t * t * y
        losses = A @ y
        instant = losses @ x - losses
        regret_x = np.maximum(regret_x + instant, 0)
        x = np.maximum(regret_x + instant, 0)
        x = x / x.sum()
    return sum_x / sum_x.sum()


def hedge_by_hand(A):
    total, sum_x, sum_y = np.zeros((3, SIZE))
    for _ in range(ROUNDS):
        x = np.exp(RATE * (total.min() - total))
        x /= x.sum()
        y = np.zeros(SIZE)
        y[(x @ A).argmax()] = 1
        total += A @ y
        sum_x += x
        sum_y += y
    return sum_x / ROUNDS


def main() -> None:
    A, side = np.random.default_rng(0).random((SIZE, SIZE)), Simplex(SIZE)
    game, matching = partial(ZeroSumGame, BilinearLoss(A)), PredictiveRegretMatchingPlus(side)
    header("Dynamics", "By hand (µs a round)", "Runner", "Ratio", "With regrets", "Ratio")
    for name, by_hand, build in (
        (
            "Predictive regret matching+",
            matching_by_hand,
            partial(game, matching, matching, weights=Polynomial(2), alternate=True),
        ),
        (
            "Hedge against best response",
            hedge_by_hand,
            partial(game, Hedge(side, RATE), BestResponse(side)),
        ),
    ):
        with threadpool_limits(1):
            plain, expected = timed(partial(by_hand, A))
            cells = []
            for tracked in (False, True):
                seconds, result = timed(partial(build(track_regret=tracked).play, ROUNDS))
                assert np.allclose(result.x, expected, atol=1e-4)
                cells += [1e6 * seconds / ROUNDS, seconds / plain]
        row(name, 1e6 * plain / ROUNDS, *cells)


if __name__ == "__main__":
    main()
