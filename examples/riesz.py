import numpy as np

from iv import Condition, MomentEstimator, Unknown


class TreatmentWeights(MomentEstimator):
    def declare(self, X, y):  # E[q(X)·f(X)] = E[f(treated) − f(untreated)] for every f
        treated, untreated = X * [0, 1] + [1, 0], X * [0, 1]
        return Condition(-Unknown("q")(X), given=X, functional=lambda f: f(treated) - f(untreated))


control, coin = np.random.default_rng(0).random((2, 20_000))
X = np.column_stack([coin < 0.25 + control / 2, control])
model = TreatmentWeights().fit(X)
print(model.predict([[1, 0.1], [0, 0.1]]).round(1), "is close to 1 / 0.3 and -1 / 0.7.")
