"""Objectives, and the sets and function classes that minimise them."""

from oracles.actions import Action, Array, Fitted, Function
from oracles.adapter import Estimator
from oracles.base import FunctionClass, Oracle
from oracles.criteria import Criterion, Gini, LinearGain, SoftVote, SquaredError
from oracles.entropy import Entropy
from oracles.errors import PairingError, SolverError, UnboundedError
from oracles.forest import Forest
from oracles.hull import GrowingHull
from oracles.objectives import DenseQuadratic, Linear, Objective, Quadratic
from oracles.product import Product
from oracles.sets import Ball, Box, ConvexSet, Simplex, Space
from oracles.smooth import Smooth
from oracles.span import Features, Span

__all__ = [
    "Action",
    "Array",
    "Ball",
    "Box",
    "ConvexSet",
    "Criterion",
    "DenseQuadratic",
    "Entropy",
    "Estimator",
    "Features",
    "Fitted",
    "Forest",
    "Function",
    "FunctionClass",
    "Gini",
    "GrowingHull",
    "Linear",
    "LinearGain",
    "Objective",
    "Oracle",
    "PairingError",
    "Product",
    "Quadratic",
    "Simplex",
    "Smooth",
    "SoftVote",
    "SolverError",
    "Space",
    "Span",
    "SquaredError",
    "UnboundedError",
]
