"""Boosting, as games between the rows of a sample and a weak learner."""

from boosting.adaboost import AdaBoostM1
from boosting.losses import Absolute, Deviance, Exponential, Huber, RowLoss, Squared
from boosting.max_margin import MaxMarginBooster
from boosting.minimax.ambiguity import ChiSquareBall, KLBall, WorstShare, WorstSubgroup
from boosting.minimax.constrained import ConstrainedClassifier, ConstraintWarning
from boosting.minimax.constraints import DemographicParity, EqualizedOdds, FalsePositiveRate, Rate
from boosting.minimax.population import Population
from boosting.minimax.worst_case import WorstCaseClassifier, WorstCaseRegressor
from boosting.stagewise import StagewiseClassifier, StagewiseRegressor

__all__ = [
    "Absolute",
    "AdaBoostM1",
    "ChiSquareBall",
    "ConstrainedClassifier",
    "ConstraintWarning",
    "DemographicParity",
    "Deviance",
    "EqualizedOdds",
    "Exponential",
    "FalsePositiveRate",
    "Huber",
    "KLBall",
    "MaxMarginBooster",
    "Population",
    "Rate",
    "RowLoss",
    "Squared",
    "StagewiseClassifier",
    "StagewiseRegressor",
    "WorstCaseClassifier",
    "WorstCaseRegressor",
    "WorstShare",
    "WorstSubgroup",
]
