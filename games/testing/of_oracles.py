"""The check of an oracle."""

import copy
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from hypothesis import strategies as st

from games.testing.properties import TOL, for_all, require, supported
from oracles import Array, Linear, Objective, Oracle, PairingError, Quadratic
from oracles.sets.programs import Programs

_RIVALS = 12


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

    objectives = st.one_of(supported(oracle, answer)) if objectives is None else objectives
    described, extras, diameter = None, [], np.inf
    with suppress(PairingError):
        oracle.describe()
        described = partial(Programs().minimize, describe=oracle.describe, name="the described set")
    with suppress(PairingError, AttributeError):  # an oracle of linear objectives may have neither
        diameter = oracle.diameter()
        extras.append(np.array(oracle.center()))
    # Drawn objectives are often alike, so their answers alone would leave much of the set unseen.
    for slope in np.random.default_rng(0).normal(size=(_RIVALS, oracle.size)) * 8:
        with suppress(PairingError):
            extras.append(np.array(answer(Linear(slope))))

    @for_all(examples, objective=objectives, others=st.lists(objectives, min_size=1, max_size=4))
    def holds(objective: Objective, others: list[Objective]) -> None:
        untouched, x = copy.deepcopy(objective), answer(objective)
        require(x.shape == (oracle.size,) and np.isfinite(x).all(), f"{x} is not a finite action.")
        require(objective.value(x) == untouched.value(x), "The oracle changed its objective.")
        kept, rivals = x.copy(), [answer(other) for other in others] + extras
        require(np.array_equal(x, kept), "The oracle overwrote an action that it had returned.")
        size = np.abs([x, *rivals]).max() or 1.0
        require(np.allclose(x, answer(objective), atol=TOL * size), "One seed gave two answers.")
        if not oracle.exact:
            return
        farthest = max(np.linalg.norm(x - rival) for rival in rivals)
        require(
            farthest <= diameter * (1 + TOL),
            f"Two actions lie {farthest:.6g} apart, above the diameter.",
        )
        if described is not None:
            nearest = described(Quadratic.around(x))
            require(
                np.allclose(nearest, x, atol=1e-3 * max(size, 1)),
                f"{x} lies outside the described set.",
            )
            rivals.append(described(objective))
        found, best = objective.value(x), min(rivals, key=objective.value)
        require(
            found <= objective.value(best) + TOL * (max(size, 1) + abs(found)),
            f"The oracle claims to be exact, but its {x} scores {found:.6g} and {best} scores"
            f" {objective.value(best):.6g}.",
        )
