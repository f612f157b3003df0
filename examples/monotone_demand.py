import numpy as np

from iv import Condition, Instruments, MomentEstimator, Unknown
from oracles import Monotone


class Demand(MomentEstimator):
    def declare(self, X, y, cost):
        demand = Unknown("demand", learner=Monotone(increasing=False))
        return Condition(y - demand(X), given=Instruments(cost))


cost, taste, noise = np.random.default_rng(0).normal(size=(3, 5000))
price = 3 + cost + taste / 2
model = Demand().fit(price, 5 - 2 * np.tanh(price - 3) + taste + noise / 2, cost=cost)
print(model.predict([1, 3, 5]).round(1), "is close to 6.9, 5 and 3.1.", model.result_.message)
