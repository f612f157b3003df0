"""Objectives, and the sets and function classes that minimise them."""

from oracles.actions import Action, Array, Fitted, Function
from oracles.adapter import Estimator
from oracles.balls import Ball, L1Ball
from oracles.base import FunctionClass, Oracle
from oracles.criteria import Criterion, Gini, LinearGain, SoftVote, SquaredError
from oracles.entropy import Entropy
from oracles.errors import PairingError, SolverError, UnboundedError
from oracles.forest import Forest
from oracles.hull import GrowingHull
from oracles.objectives import DenseQuadratic, Linear, Objective, Quadratic
from oracles.product import Product
from oracles.sets import Box, ConvexSet, Simplex, Space
from oracles.sieves.automatic import Automatic
from oracles.sieves.base import Sieve
from oracles.sieves.features import Features
from oracles.sieves.kernels import Kernel
from oracles.sieves.leaves import Leaves
from oracles.sieves.shapes import BoundedVariation, Convex, Lipschitz, Monotone
from oracles.sieves.sparse import Sparse, StumpHull
from oracles.sieves.splines import Splines
from oracles.smooth import Smooth
from oracles.span import Span

__all__ = [
    "Action",
    "Array",
    "Automatic",
    "Ball",
    "BoundedVariation",
    "Box",
    "Convex",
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
    "Kernel",
    "L1Ball",
    "Leaves",
    "Linear",
    "LinearGain",
    "Lipschitz",
    "Monotone",
    "Objective",
    "Oracle",
    "PairingError",
    "Product",
    "Quadratic",
    "Sieve",
    "Simplex",
    "Smooth",
    "SoftVote",
    "SolverError",
    "Space",
    "Span",
    "Sparse",
    "Splines",
    "SquaredError",
    "StumpHull",
    "UnboundedError",
]
