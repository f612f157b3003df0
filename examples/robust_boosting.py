"""Which losses survive bad labels, and why: test errors beside the losses' own shapes."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_friedman1, make_hastie_10_2

from boosting import (
    Absolute,
    Deviance,
    Exponential,
    Huber,
    Squared,
    StagewiseClassifier,
    StagewiseRegressor,
)

TRAIN = 2000
draws = np.random.default_rng(0).random(TRAIN)
_, ((shapes, outliers), (margins, flips)) = plt.subplots(
    2, 2, figsize=(10, 7), layout="constrained"
)
grid = np.linspace(-3, 3, 301)

X, y = make_friedman1(10_000, noise=1, random_state=0)
shares = [0, 0.01, 0.02, 0.05]
for name, loss in {"squared": Squared(), "huber": Huber(1), "absolute": Absolute()}.items():
    model, errors = StagewiseRegressor(loss=name, n_estimators=200), []
    for share in shares:
        model.fit(X[:TRAIN], y[:TRAIN] + 200 * (draws < share))
        errors.append(np.mean((model.predict(X[TRAIN:]) - y[TRAIN:]) ** 2))
    shapes.plot(grid, loss.value(grid, 0 * grid), label=name)
    outliers.semilogy(100 * np.array(shares), errors, "o-", label=name)
    print(f"{name:12} test error {errors[0]:.2f} clean, {errors[-1]:.2f} with 5% outliers")
shapes.set(xlabel="Residual y − f", ylabel="Loss")
outliers.set(xlabel="Gross outliers in y (%)", ylabel="Test mean squared error")

X, y = make_hastie_10_2(12_000, random_state=0)
shares = [0, 0.05, 0.1, 0.2]
for name, loss in {"exponential": Exponential(), "deviance": Deviance()}.items():
    model, errors = (
        StagewiseClassifier(loss=name, n_estimators=400, max_depth=1, learning_rate=0.5),
        [],
    )
    for share in shares:
        model.fit(X[:TRAIN], np.where(draws < share, -y[:TRAIN], y[:TRAIN]))
        errors.append(100 * (1 - model.score(X[TRAIN:], y[TRAIN:])))
    margins.plot(grid, loss.value(1, grid) / loss.value(1, 0), label=name)
    flips.plot(100 * np.array(shares), errors, "o-", label=name)
    print(f"{name:12} test error {errors[0]:.1f}% clean, {errors[2]:.1f}% with 10% flipped")
margins.set(xlabel="Margin y·f", ylabel="Loss, scaled to 1 at zero", ylim=(0, 8))
flips.set(xlabel="Flipped labels (%)", ylabel="Test error (%)")

for axes in (shapes, outliers, margins, flips):
    axes.legend()
plt.savefig("robust_boosting.png", dpi=150)
