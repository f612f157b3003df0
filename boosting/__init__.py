"""Boosting, as games between the rows of a sample and a weak learner."""

from boosting.adaboost import AdaBoostM1
from boosting.losses import Absolute, Deviance, Exponential, Huber, RowLoss, Squared
from boosting.max_margin import MaxMarginBooster
from boosting.stagewise import StagewiseClassifier, StagewiseRegressor

__all__ = [
    "Absolute",
    "AdaBoostM1",
    "Deviance",
    "Exponential",
    "Huber",
    "MaxMarginBooster",
    "RowLoss",
    "Squared",
    "StagewiseClassifier",
    "StagewiseRegressor",
]
