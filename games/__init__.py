"""Convex-concave losses, and the runner that plays them."""

from games.bilinear import BilinearLoss, QuadraticLoss
from games.constrained.lagrangian import LagrangianLoss
from games.constrained.solve import ConstrainedResult, primal_dual, solve_constrained
from games.corrective import FullyCorrective
from games.exact import solve_exactly
from games.extensive.nodes import Chance, Decision
from games.extensive.solve import ExtensiveResult, solve_extensive
from games.extensive.tree import ExtensiveGame
from games.fenchel import FenchelLoss
from games.game import ZeroSumGame
from games.loss import Bounds, Loss
from games.matrix.solve import solve_matrix
from games.position import Position
from games.responses.double_oracle import DoubleOracle, double_oracle
from games.responses.objects import solve_by_responses
from games.restarts import Restart
from games.result import Result, Round
from games.saddle_form import SaddleForm
from games.smooth import SmoothLoss
from games.symbolic.loss import CvxpyLoss
from games.verification import verify
from games.weights import Geometric, Last, LineSearch, Polynomial, Uniform, Weighing, WeightRule

__all__ = [
    "BilinearLoss",
    "Bounds",
    "Chance",
    "ConstrainedResult",
    "CvxpyLoss",
    "Decision",
    "DoubleOracle",
    "ExtensiveGame",
    "ExtensiveResult",
    "FenchelLoss",
    "FullyCorrective",
    "Geometric",
    "LagrangianLoss",
    "Last",
    "LineSearch",
    "Loss",
    "Polynomial",
    "Position",
    "QuadraticLoss",
    "Restart",
    "Result",
    "Round",
    "SaddleForm",
    "SmoothLoss",
    "Uniform",
    "Weighing",
    "WeightRule",
    "ZeroSumGame",
    "double_oracle",
    "primal_dual",
    "solve_by_responses",
    "solve_constrained",
    "solve_exactly",
    "solve_extensive",
    "solve_matrix",
    "verify",
]
