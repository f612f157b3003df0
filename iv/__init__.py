"""Instrumental-variable estimators, each a declaration of moments, and inference on them."""

from iv.estimators.base import MomentEstimator
from iv.estimators.linear import LinearIV
from iv.estimators.nested import Ensemble2IV, Ensemble2IVL2, NestedMinimaxIV
from iv.estimators.nonlinear import PoissonIV, QuantileIV
from iv.estimators.single import EnsembleIV, EnsembleIVL2, EnsembleIVStar, MinimaxIV
from iv.first_stage.overlap import OverlapWarning
from iv.first_stage.strength import WeakInstrumentWarning
from iv.formula import from_formula
from iv.inference.causal import long_term_effect, proximal_effect, proximal_mediation
from iv.inference.confidence_band import confidence_band
from iv.inference.diagnostics import diagnose
from iv.inference.effect_curve import effect_curve
from iv.inference.functionals import (
    average_derivative,
    contrast_effect,
    linear_functional,
    shift_effect,
)
from iv.inference.local_quantiles import local_quantile_effect
from iv.inference.riesz import RieszRepresenter
from iv.model.declaration import Condition, Instruments, Parameter, Unknown
from iv.report.plots import plot_convergence
from iv.solvers.loss import Moment, MomentLoss
from iv.study import monte_carlo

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
    "OverlapWarning",
    "Parameter",
    "PoissonIV",
    "QuantileIV",
    "RieszRepresenter",
    "Unknown",
    "WeakInstrumentWarning",
    "average_derivative",
    "confidence_band",
    "contrast_effect",
    "diagnose",
    "effect_curve",
    "from_formula",
    "linear_functional",
    "local_quantile_effect",
    "long_term_effect",
    "monte_carlo",
    "plot_convergence",
    "proximal_effect",
    "proximal_mediation",
    "shift_effect",
]
