"""Distributionally robust regression: minimise the mean error on the worst tenth of the rows."""

import cvxpy as cp
import numpy as np

from games import CvxpyLoss, Restart, ZeroSumGame, verify
from oracles import Ball, ConvexSet
from players import BestResponse, OptimisticGradientDescent

rng = np.random.default_rng(0)
n = 50
X = np.column_stack([np.ones(n), rng.uniform(0, 2, n)])
minority = np.arange(n) < n / 10
y = X[:, 1] * np.where(minority, -1, 1) + 0.1 * rng.normal(size=n)

beta, p = cp.Variable(2), cp.Variable(n, nonneg=True)
loss = CvxpyLoss(p @ cp.square(X @ beta - y), beta, p)
any_tenth = ConvexSet(n, lambda p: [p >= 0, p <= 10 / n, cp.sum(p) == 1])
rows = OptimisticGradientDescent(any_tenth, rate=0.003)
game = ZeroSumGame(loss, BestResponse(Ball(2, radius=10)), rows, restart=Restart())
result = game.play(rounds=2000, tol=1e-2)

print(result.message)
print(f"cvxpy, without the dynamics, finds the value {verify(game, result).solution.value:.4f}")
for name, fit in (("Least squares", np.linalg.lstsq(X, y)[0]), ("Robust", result.x)):
    errors = np.sort((X @ fit - y) ** 2)
    print(f"{name:14} mean error {errors.mean():.4f}, worst tenth {errors[-n // 10 :].mean():.4f}")
