"""Simulated IV problems with a known structural function.

The single-equation family is that of Dikkala, Lewis, Mackey and Syrgkanis (2020), and the nested
one is Meza and Singh's. `peer_accuracy.csv` was measured on these very draws, so the order of the
random calls must not change.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from oracles import Array

LAYOUTS = ("1z", "5z", "5x")
CURVES = {
    "abs": np.abs,
    "sin": np.sin,
    "step": lambda x: 1 + 1.5 * (x >= 0),
    "quadratic": lambda x: 0.9 * x**2 - 1.5 * x,
}
NESTED_CURVES = {
    "linear": np.positive,
    "piecewise": lambda x: x - x.clip(-1, 1),
    "sigmoid": lambda x: 2 / (1 + np.exp(-2 * x)),
    "exponential": np.exp,
}


@dataclass(frozen=True)
class Design:
    """The arguments of `fit`, with y standardised, and the true curve on some test rows."""

    arguments: dict[str, Array]
    test: Array
    truth: Array
    endogenous: list[int] | None = None

    @staticmethod
    def standardised(
        test: Array, truth: Array, y: Array, endogenous: list[int] | None = None, **others: Array
    ) -> "Design":
        mean, spread = y.mean(), y.std()
        return Design(
            {"y": (y - mean) / spread, **others}, test, (truth - mean) / spread, endogenous
        )

    def error(self, model: Any) -> float:
        """Fit the model, and return its mean squared distance from the truth."""
        model.set_params(endogenous=self.endogenous)
        return float(np.mean((model.fit(**self.arguments).predict(self.test) - self.truth) ** 2))


def single(layout: str, curve: str, seed: int, n: int = 2000, width: int = 5) -> Design:
    """One treatment matters. "1z" has one instrument, and "5z" has `width`, of which two matter.
    "5x" has `width` treatments with an instrument each."""
    normal, g = np.random.default_rng(seed).standard_normal, CURVES[curve]
    samples = []
    for rows in (n, 2000):
        hidden, Z = normal((rows, 1)), normal((rows, 1 if layout == "1z" else width))
        push = Z[:, [0]].clip(min=0) + Z[:, [1]].clip(max=0) if layout == "5z" else Z
        X = 1.2 * push + 0.8 * hidden + 0.1 * normal((rows, 1))
        samples.append((X, g(X[:, 0]) + 2 * hidden.ravel() + 0.1 * normal(rows), Z))
    (X, y, Z), (fresh, _, _) = samples
    low, high = np.percentile(fresh[:, 0], [5, 95])
    test = fresh[(fresh[:, 0] > low) & (fresh[:, 0] < high)]
    return Design.standardised(test, g(test[:, 0]), y, X=X, instruments=Z * (1 + (layout == "5x")))


def nested(curve: str, seed: int, n: int = 2000, width: int = 10) -> Design:
    """Two equations with heteroskedastic noise. The truth is h, of X's first column alone."""
    normal, h = np.random.default_rng(seed).standard_normal, NESTED_CURVES[curve]
    hidden = normal((n, 1))
    outer, inner = 0.5**0.5 * normal((n, width)), normal((n, width))
    X = inner + hidden + 0.1 * normal((n, width))
    shock = np.abs(inner[:, [0]]).clip(max=1) * normal((n, 1))
    bridge = np.cbrt(h(X[:, [0]]) + hidden + outer + shock)
    y = bridge[:, 0] ** 3 + hidden.ravel() + np.abs(outer[:, 0]).clip(max=1) * normal(n)
    test = np.median(X, axis=0) + np.zeros((200, 1))
    test[:, 0] = np.linspace(*np.percentile(X[:, 0], [5, 95]), len(test))
    return Design.standardised(
        test, h(test[:, 0]), y, X=X, instruments=inner, bridge=bridge, bridge_instruments=outer
    )
