import numpy as np

from iv import Condition, MomentEstimator, Unknown


class ThreeLevelIV(MomentEstimator):
    def declare(self, X, y, A, B, Z):
        f, g, h = Unknown("f"), Unknown("g"), Unknown("h")
        links = [y - f(A), f(A) - g(B), g(B) - h(X)]
        return [Condition(link, given=z) for link, z in zip(links, Z, strict=True)]


*Z, hidden = np.random.default_rng(0).normal(size=(4, 10_000))
x = 2 * Z[2] + hidden
b = np.abs(x) + 2 * Z[1] + hidden
a = b + 2 * Z[0] + hidden
model = ThreeLevelIV().fit(x, a + hidden, A=a, B=b, Z=Z)
print(model.predict([-2, 1, 3]).round(1), "is close to |x|.", model.result_.message)
