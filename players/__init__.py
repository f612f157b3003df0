"""Online learners: rules for what to minimise next."""

from players.bandits import Exp3, TsallisINF
from players.base import Player, Turn
from players.betting import CoinBetting
from players.counterfactual import CounterfactualRegret
from players.descent import (
    Extragradient,
    GradientDescent,
    MirrorDescent,
    OptimisticGradientDescent,
    OptimisticMirrorDescent,
    ProximalResponse,
)
from players.feedback import ArmLoss, Bandit, Feedback, FullInformation, PointLoss
from players.geometry import Entropic, Euclidean, Geometry
from players.halpern import HalpernDescent, HalpernResponse
from players.hedge import AdaHedge, Hedge, OptimisticHedge
from players.leaders import BestResponse, BeTheLeader, FollowTheLeader, OptimisticFollowTheLeader
from players.matching import (
    DiscountedRegretMatching,
    PredictiveRegretMatchingPlus,
    RegretMatching,
    RegretMatchingPlus,
)
from players.move import Move
from players.online import OnlineResult, play_online
from players.perturbed import FollowThePerturbedLeader
from players.regularized import (
    BeTheRegularizedLeader,
    FollowTheRegularizedLeader,
    OptimisticFollowTheRegularizedLeader,
)
from players.seat import Seat
from players.second_order import AdaGrad, OnlineNewtonStep
from players.team import Team
from players.theorems.comparators import (
    BestAction,
    Comparator,
    EveryPath,
    EveryPoint,
    Intervals,
    Path,
    Point,
    Swaps,
    Switches,
)
from players.theorems.losses import (
    ConvexLosses,
    ExpConcaveLosses,
    LinearLosses,
    LossClass,
    ParametricLosses,
)
from players.theorems.record import Comparison
from players.theorems.theorem import Theorem
from players.tracking import FixedShare
from players.wrappers.adaptive import StronglyAdaptive
from players.wrappers.ader import Ader
from players.wrappers.swap import BlumMansour

__all__ = [
    "AdaGrad",
    "AdaHedge",
    "Ader",
    "ArmLoss",
    "Bandit",
    "BeTheLeader",
    "BeTheRegularizedLeader",
    "BestAction",
    "BestResponse",
    "BlumMansour",
    "CoinBetting",
    "Comparator",
    "Comparison",
    "ConvexLosses",
    "CounterfactualRegret",
    "DiscountedRegretMatching",
    "Entropic",
    "Euclidean",
    "EveryPath",
    "EveryPoint",
    "Exp3",
    "ExpConcaveLosses",
    "Extragradient",
    "Feedback",
    "FixedShare",
    "FollowTheLeader",
    "FollowThePerturbedLeader",
    "FollowTheRegularizedLeader",
    "FullInformation",
    "Geometry",
    "GradientDescent",
    "HalpernDescent",
    "HalpernResponse",
    "Hedge",
    "Intervals",
    "LinearLosses",
    "LossClass",
    "MirrorDescent",
    "Move",
    "OnlineNewtonStep",
    "OnlineResult",
    "OptimisticFollowTheLeader",
    "OptimisticFollowTheRegularizedLeader",
    "OptimisticGradientDescent",
    "OptimisticHedge",
    "OptimisticMirrorDescent",
    "ParametricLosses",
    "Path",
    "Player",
    "Point",
    "PointLoss",
    "PredictiveRegretMatchingPlus",
    "ProximalResponse",
    "RegretMatching",
    "RegretMatchingPlus",
    "Seat",
    "StronglyAdaptive",
    "Swaps",
    "Switches",
    "Team",
    "Theorem",
    "TsallisINF",
    "Turn",
    "play_online",
]
