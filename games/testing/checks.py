"""Checks that a part keeps its contract. Each raises an AssertionError with a shrunk example."""

import copy
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from games.game import ZeroSumGame
from games.loss import Loss
from games.testing.measures import average, magnitude, regret, transcribe
from games.testing.strategies import (
    Adversary,
    adversaries,
    linear_objectives,
    points,
    quadratic_objectives,
)
from oracles import Array, Linear, Objective, Oracle, PairingError, Quadratic
from oracles.programs import Programs
from players import Move, Player
from players.ledger import lowest

_TOL = 1e-6
_SEEDS = 20  # runs over which a randomised player's regret is averaged


def _for_all(examples: int, **strategies: Any) -> Callable[[Callable[..., None]], None]:
    """Run the decorated property at once, on the same examples every time."""
    options = settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    return lambda holds: options(given(**strategies)(holds))()


def _require(holds: Any, complaint: str) -> None:
    if not holds:  # not `assert`, which python -O would remove
        raise AssertionError(complaint)


def check_loss(loss: Loss, x_set: Oracle, y_set: Oracle, examples: int = 100) -> None:
    """On these sets the loss's two objectives agree, are convex, and have the right gradients.

    >>> from games import BilinearLoss
    >>> from oracles import Box
    >>> check_loss(BilinearLoss([[1, 2]]), Box(1), Box(2), examples=10)
    """

    @_for_all(
        examples, x=points(x_set), other_x=points(x_set), y=points(y_set), other_y=points(y_set)
    )
    def holds(x: Array, other_x: Array, y: Array, other_y: Array) -> None:
        of_x, of_y = loss.minimizer_objective(y), loss.maximizer_objective(x)
        values = of_x.value(x), -of_y.value(y), loss.value(x, y)
        slack = _TOL * (np.abs(values).max() + np.abs(of_x.gradient(x)).max())
        _require(
            np.ptp(values) <= slack + 1e-12, f"The objectives and `value` disagree on ℓ: {values}."
        )
        _check_chord(of_x, x, other_x, "convex in x", "x")
        _check_chord(of_y, y, other_y, "concave in y", "y")


def _check_chord(objective: Objective, start: Array, end: Array, shape: str, name: str) -> None:
    """The slope at a chord's middle lies between the slopes of the secants on either side."""
    middle, half = (start + end) / 2, (end - start) / 2
    before, here, after = (objective.value(middle + step * half) for step in (-1, 0, 1))
    slack = (
        1e-9 * (abs(before) + abs(after) + np.abs(objective.gradient(middle)) @ np.abs(middle))
        + 1e-13
    )
    _require(2 * here <= before + after + slack, f"The loss is not {shape}.")
    step = 1e-3
    left, right = ((objective.value(middle + s * half) - here) / s for s in (-step, step))
    slope = float(objective.gradient(middle) @ half)
    _require(left <= right + slack / step, f"The loss is not {shape}.")
    _require(
        left - slack / step <= slope <= right + slack / step,
        f"The gradient in {name} is wrong: along a chord it gives the slope {slope:.6g}, but the"
        f" values give between {left:.6g} and {right:.6g}.",
    )


def _supported(oracle: Oracle, accepts: Callable[[Objective], Any]) -> list[Any]:
    """A strategy for each kind of objective that `accepts` takes, whichever way it slopes."""
    kinds, ones = [], np.ones(oracle.size)
    for build, strategy in (
        (Linear, linear_objectives),
        (partial(Quadratic, ones), quadratic_objectives),
    ):
        with suppress(PairingError):
            accepts(build(ones))
            accepts(build(-ones))
            kinds.append(strategy(oracle.size))
    _require(kinds, "The part refuses some Linear and some Quadratic objectives. Pass objectives=.")
    return kinds


def check_oracle(oracle: Oracle, objectives: Any = None, examples: int = 50) -> None:
    """The oracle answers reproducibly, and if it claims to be exact, nothing beats its answers.

    The rivals are its centre, its own other answers and, if it can `describe` its set, cvxpy's
    minimiser. `objectives` is a hypothesis strategy; by default the linear and quadratic ones that
    it takes.

    >>> from oracles import Simplex
    >>> check_oracle(Simplex(3), examples=10)
    """

    def answer(objective: Objective) -> Array:
        return np.asarray(oracle.minimize(objective, None, np.random.default_rng(0)))

    objectives = st.one_of(_supported(oracle, answer)) if objectives is None else objectives
    described, extras, diameter = None, [], np.inf
    with suppress(PairingError):
        oracle.describe()
        described = partial(Programs().minimize, describe=oracle.describe, name="the described set")
    with suppress(PairingError, AttributeError):  # an oracle of linear objectives may have neither
        diameter = oracle.diameter()
        extras.append(np.array(oracle.center()))

    @_for_all(examples, objective=objectives, others=st.lists(objectives, min_size=1, max_size=4))
    def holds(objective: Objective, others: list[Objective]) -> None:
        untouched, x = copy.deepcopy(objective), answer(objective)
        _require(x.shape == (oracle.size,) and np.isfinite(x).all(), f"{x} is not a finite action.")
        _require(objective.value(x) == untouched.value(x), "The oracle changed its objective.")
        kept, rivals = x.copy(), [answer(other) for other in others] + extras
        _require(np.array_equal(x, kept), "The oracle overwrote an action that it had returned.")
        size = np.abs([x, *rivals]).max() or 1.0
        _require(np.allclose(x, answer(objective), atol=_TOL * size), "One seed gave two answers.")
        if not oracle.exact:
            return
        farthest = max(np.linalg.norm(x - rival) for rival in rivals)
        _require(
            farthest <= diameter * (1 + _TOL),
            f"Two actions lie {farthest:.6g} apart, above the diameter.",
        )
        if described is not None:
            nearest = described(Quadratic.around(x))
            _require(
                np.allclose(nearest, x, atol=1e-3 * max(size, 1)),
                f"{x} lies outside the described set.",
            )
            rivals.append(described(objective))
        found, best = objective.value(x), min(rivals, key=objective.value)
        _require(
            found <= objective.value(best) + _TOL * (max(size, 1) + abs(found)),
            f"The oracle claims to be exact, but its {x} scores {found:.6g} and {best} scores"
            f" {objective.value(best):.6g}.",
        )


def check_player(player: Player, objectives: Any = None, examples: int = 100) -> None:
    """The player stays in its set, plays reproducibly, and keeps within its `regret_bound`.

    Adversaries cycle through `objectives`, a hypothesis strategy, and react to the player. By
    default they use the linear and quadratic objectives that it takes. A player that never states
    a bound gets a warning, since the main check then had nothing to hold it to.

    >>> from oracles import Simplex
    >>> from players import Hedge
    >>> check_player(Hedge(Simplex(2)), examples=10)
    """
    if not isinstance(player, Player):
        raise TypeError(f"check_player needs an instance, like Hedge(Simplex(3)), not {player!r}.")
    kinds = [objectives]
    if objectives is None:
        kinds = _supported(
            player.oracle, lambda sample: Adversary([sample], 2, 0, 0).against(player)
        )
    bounded = []

    @_for_all(examples, adversary=st.one_of([adversaries(kind) for kind in kinds]))
    def holds(adversary: Adversary) -> None:
        runs = [
            adversary.against(player, seed) for seed in range(_SEEDS if player.randomized else 1)
        ]
        actions = np.array([np.asarray(move.action) for move in runs[0]])
        _require(np.isfinite(actions).all(), "The player played NaN or infinity.")
        _check_inside(player.oracle, actions)
        again = [np.asarray(move.action) for move in adversary.against(player, 0)]
        _require(np.allclose(actions, again, atol=_TOL), "A second run differed: state has leaked.")
        bounded.append(_check_regret(player, runs))

    if not any(bounded):
        warnings.warn(f"{type(player).__name__} stated no regret bound to check.", stacklevel=2)


def _check_inside(oracle: Oracle, actions: Array) -> None:
    """Each action lies in an exact oracle's set: by projection, or failing that by half-spaces."""
    if not oracle.exact:
        return
    distinct = np.unique(actions, axis=0)
    try:
        inside = all(map(oracle.contains, distinct))
    except PairingError:
        axes = np.vstack([np.eye(oracle.size), np.ones(oracle.size), distinct])
        inside = True
        for slope in np.vstack([axes, -axes]):
            with suppress(PairingError):
                least = slope @ np.asarray(oracle.minimize(Linear(slope)))
                inside &= (distinct @ slope).min() >= least - _TOL * (1 + abs(least))
    _require(inside, "The player left its set.")


def _check_regret(player: Player, runs: Sequence[Sequence[Move]]) -> bool:
    """Hold the mean regret of these runs to the stated bound, and say whether there was one."""
    bound = player.regret_bound(runs[0])
    if bound is None or bound == np.inf:
        return False
    regrets = [regret(player.oracle, moves) for moves in runs]
    slack = _TOL * magnitude(runs[0]) + 4 * np.std(regrets) / np.sqrt(len(runs)) + 1e-12
    _require(
        np.mean(regrets) <= bound + slack,
        f"{type(player).__name__}'s regret is {np.mean(regrets):.6g} after {len(runs[0])} rounds,"
        f" above its stated bound of {bound:.6g}.",
    )
    return True


def check_game(game: ZeroSumGame, max_rounds: int = 40, examples: int = 10) -> None:
    """With exact oracles: the gap of the averages is at most the sum of the average regrets, each
    player keeps its own bound, and the result reports all of these truly.

    >>> from games.classics import fictitious_play
    >>> check_game(fictitious_play([[4, 1], [1, 2]]), examples=3)
    """
    players = (game.minimizer, game.maximizer)
    if not all(player.oracle.exact for player in players):
        raise PairingError(
            "The regret theorems need exact oracles, and this game has a greedy one."
        )

    @_for_all(examples, rounds=st.integers(1, max_rounds), seed=st.integers(0, 99))
    def holds(rounds: int, seed: int) -> None:
        *sides, result = transcribe(game, rounds, seed)
        total, (x, y) = result.total_weight, map(average, sides)
        slack = _TOL * sum(map(magnitude, sides)) / total + 1e-12
        for side, mean, reported in zip("xy", (x, y), (result.x, result.y), strict=True):
            _require(np.allclose(mean, reported), f"result.{side} is not the average action.")
        regrets = [regret(p.oracle, moves) / total for p, moves in zip(players, sides, strict=True)]
        for player, moves in zip(players, sides, strict=True):
            _check_inside(player.oracle, np.array([np.asarray(move.action) for move in moves]))
        if game.track_regret:
            reported = [result.minimizer_regret, result.maximizer_regret]
            # The runner sums other objectives by their tangents, which overstates the regret.
            compact = [all(move.objective.compact for move in moves) for moves in sides]
            agree = np.isclose(regrets, reported, atol=slack) | (
                np.less(regrets, reported) & ~np.array(compact)
            )
            _require(agree.all(), f"The regrets are {regrets}, not {reported}.")

        faced = game.loss.minimizer_objective(y), game.loss.maximizer_objective(x)
        best = [
            lowest(player.oracle, objective, mean, None, np.random.default_rng(0))
            for player, objective, mean in zip(players, faced, (x, y), strict=True)
        ]
        # Values at the responses found: a bound that came from a tangent is not itself attained.
        lower, upper = faced[0].value(best[0][1]), -faced[1].value(best[1][1])
        _require(
            upper - lower <= sum(regrets) + slack,
            f"The gap {upper - lower:.6g} exceeds the sum of the average regrets {regrets}. The"
            " loss is not convex-concave, or an oracle is not exact.",
        )
        _require(
            not result.upper < upper - slack, f"result.upper is below the attained {upper:.6g}."
        )
        _require(not result.lower > result.upper + slack, "result.lower is above result.upper.")

        if not game.weights.revises:
            # A fixed rate meets the weights as they were before any discount.
            scale = game.weights.announce(1)[0] / sides[0][0].weight
            # An alternating maximiser learns from other pairs than those in the averages.
            for player, moves in list(zip(players, sides, strict=True))[: 2 - game.alternate]:
                if not player.randomized:
                    _check_regret(player, [[m._replace(weight=m.weight * scale) for m in moves]])
