"""Objectives, and the sets and function classes that minimise them."""

from oracles.actions import Action, Array, Fitted, Function
from oracles.base import FunctionClass, Oracle
from oracles.classes.adapter import Estimator
from oracles.classes.automatic import Automatic
from oracles.classes.features import Features
from oracles.classes.forest import Forest
from oracles.classes.kernels import Kernel
from oracles.classes.leaves import Leaves
from oracles.classes.network import Network
from oracles.classes.shapes import BoundedVariation, Convex, Lipschitz, Monotone
from oracles.classes.sieve import Sieve
from oracles.classes.sparse import Sparse, StumpHull
from oracles.classes.splines import Splines
from oracles.entropy import Entropy
from oracles.errors import PairingError, SolverError, UnboundedError
from oracles.objectives import DenseQuadratic, Linear, Objective, Quadratic
from oracles.sets.balls import Ball, L1Ball
from oracles.sets.capped import CappedSimplex
from oracles.sets.hull import GrowingHull
from oracles.sets.permutations import Permutations
from oracles.sets.product import Product
from oracles.sets.span import Span
from oracles.sets.treeplex import Simplices, Treeplex
from oracles.sets.vectors import Box, ConvexSet, Simplex, Space
from oracles.smooth import Smooth
from oracles.trees.criteria import Criterion, Gini, LinearGain, SoftVote, SquaredError

__all__ = [
    "Action",
    "Array",
    "Automatic",
    "Ball",
    "BoundedVariation",
    "Box",
    "CappedSimplex",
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
    "Network",
    "Objective",
    "Oracle",
    "PairingError",
    "Permutations",
    "Product",
    "Quadratic",
    "Sieve",
    "Simplex",
    "Simplices",
    "Smooth",
    "SoftVote",
    "SolverError",
    "Space",
    "Span",
    "Sparse",
    "Splines",
    "SquaredError",
    "StumpHull",
    "Treeplex",
    "UnboundedError",
]
