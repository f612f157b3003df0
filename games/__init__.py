"""Convex-concave losses, and the runner that plays them."""

from games.bilinear import BilinearLoss, QuadraticLoss
from games.corrective import FullyCorrective
from games.game import ZeroSumGame
from games.loss import Bounds, Loss
from games.position import Position
from games.restarts import Restart
from games.result import Result, Round
from games.weights import (
    Geometric,
    LineSearch,
    Polynomial,
    Uniform,
    Weighing,
    WeightRule,
)

__all__ = [
    "BilinearLoss",
    "Bounds",
    "FullyCorrective",
    "Geometric",
    "LineSearch",
    "Loss",
    "Polynomial",
    "Position",
    "QuadraticLoss",
    "Restart",
    "Result",
    "Round",
    "Uniform",
    "Weighing",
    "WeightRule",
    "ZeroSumGame",
]
