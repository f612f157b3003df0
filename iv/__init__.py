"""Instrumental-variable estimators, each a declaration of moments and of the parts that play them."""

from iv.declaration import Condition, Instruments, Unknown
from iv.enrichment import WeakInstrumentWarning
from iv.estimator import MomentEstimator
from iv.linear import LinearIV
from iv.moments import Moment, MomentLoss
from iv.nested import Ensemble2IV, Ensemble2IVL2, NestedMinimaxIV
from iv.single import EnsembleIV, EnsembleIVL2, EnsembleIVStar, MinimaxIV

__all__ = [
    "Condition",
    "Ensemble2IV",
    "Ensemble2IVL2",
    "EnsembleIV",
    "EnsembleIVL2",
    "EnsembleIVStar",
    "Instruments",
    "LinearIV",
    "MinimaxIV",
    "Moment",
    "MomentEstimator",
    "MomentLoss",
    "NestedMinimaxIV",
    "Unknown",
    "WeakInstrumentWarning",
]
