"""Instrumental-variable estimators, each a pairing of parts on one moment loss."""

from iv.equation import WeakInstrumentWarning
from iv.linear import LinearIV
from iv.moments import Moment, MomentLoss
from iv.nested import Ensemble2IV, Ensemble2IVL2
from iv.single import EnsembleIV, EnsembleIVL2, EnsembleIVStar

__all__ = [
    "Ensemble2IV",
    "Ensemble2IVL2",
    "EnsembleIV",
    "EnsembleIVL2",
    "EnsembleIVStar",
    "LinearIV",
    "Moment",
    "MomentLoss",
    "WeakInstrumentWarning",
]
