"""Property checks for your own losses, oracles, players and games. Needs the `testing` extra."""

from games.testing.checks import check_game, check_loss, check_oracle, check_player
from games.testing.measures import regret, transcribe
from games.testing.strategies import (
    Adversary,
    adversaries,
    linear_objectives,
    losses,
    points,
    quadratic_objectives,
    sets,
    vectors,
)

__all__ = [
    "Adversary",
    "adversaries",
    "check_game",
    "check_loss",
    "check_oracle",
    "check_player",
    "linear_objectives",
    "losses",
    "points",
    "quadratic_objectives",
    "regret",
    "sets",
    "transcribe",
    "vectors",
]
