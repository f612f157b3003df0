import numpy as np

from iv import Condition, MomentEstimator, Unknown, linear_functional


class PolicyValue(MomentEstimator):
    discount: float = 0.5

    def declare(self, X, y, following, ratio):  # ratio: the policy's odds over the logger's
        value = Unknown("value")
        return Condition(ratio * (y + self.discount * value(following)) - value(X), given=X)


state, noise, coin = np.random.default_rng(0).normal(size=(3, 20_000))
brake = coin > 0  # the logs brake at random, and the policy to evaluate always does
following = np.where(brake, 0.5, 1.0) * state + 0.3 * noise
logs = {"X": state, "y": state, "following": following, "ratio": 2.0 * brake}
model = PolicyValue().fit(**logs)
print(model.predict([-1, 0, 1]).round(2), "is close to 4/3 of the state.")
print(linear_functional(model, **logs, functional=lambda value, X: value(X + 1)))
