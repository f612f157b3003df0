import numpy as np

from iv import Condition, MomentEstimator, Unknown


class LogitDemand(MomentEstimator):
    def declare(self, X, y, cost):  # y is the share of visitors who buy at the price X
        return Condition(y - 1 / (1 + np.exp(-Unknown("utility")(X))), given=cost)


cost, season = np.random.default_rng(0).uniform(-1, 1, (2, 5000))
price = 2 + cost + season / 2  # sellers charge more when demand is high
share = 1 / (1 + np.exp(price**2 / 4 - 1)) + season / 10
model = LogitDemand().fit(price, share, cost=cost)
print(model.predict([1, 2, 3]).round(2), "is close to the utilities 0.75, 0 and -1.25.")
