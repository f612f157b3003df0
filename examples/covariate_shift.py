"""A line that stays good if any region's share of the rows is halved or doubled."""

import numpy as np
from sklearn.cluster import KMeans

from boosting import WorstCaseRegressor
from oracles import ConvexSet, Features, Span


def bounded_shift(rows):
    regions = np.eye(8)[KMeans(8, random_state=0).fit_predict(rows.X)] * rows.weights[:, None]
    return Span(regions, ConvexSet(8, lambda r: [r >= 0.5, r <= 2, regions.sum(axis=0) @ r == 1]))


x = np.random.default_rng(0).exponential(size=(1000, 1))
model = WorstCaseRegressor(over=bounded_shift, learner=Features()).fit(x, np.sqrt(x[:, 0]))
print(model.summary())
