"""The published update formulas, transcribed onto scikit-learn with none of this library.

The speed benchmark times this loop, and the tests compare the library's iterates with it.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def textbook_rounds(
    y: Array,
    regressors: list[Array],
    instruments: list[Array],
    learner: Callable[[], Any],
    adversary: Callable[[], Any],
    *,
    bound: float | None = None,
    mu: list[float] | None = None,
    masks: list[Array] | None = None,
    shares: tuple[float, ...] = (),
) -> Iterator[tuple[Array, Array]]:
    """Yield each round's learners (g, or g and h) and critics, as rows of values on the sample."""
    n, count = len(y), len(regressors)
    masks = masks or [np.ones(n, bool)] * count
    learner_sum, critic_sum, critics = np.zeros((3, count, n))

    def regress(m: int, target: Array) -> Array:
        return adversary().fit(instruments[m][masks[m]], target[masks[m]]).predict(instruments[m])

    for t in range(1, 10**9):
        means = learner_sum / max(t - 1, 1)
        residuals = np.vstack([y, means[:-1]]) - means
        for m, residual in enumerate(residuals):
            if shares:
                last = critics[m]
                mixes = [
                    s * last + (1 - s) * regress(m, (residual - s * last) / (1 - s)) for s in shares
                ]
                critics[m] = min([last, *mixes], key=lambda f: np.sum((residual - f) ** 2))
            else:
                critics[m] = regress(m, residual)
        weighted = critics * [mask / mask.mean() for mask in masks]
        pulls = weighted - np.vstack([weighted[1:], np.zeros(n)])
        critic_sum += pulls
        played = np.zeros((count, n))
        for j, X in enumerate(regressors):
            if mu is not None:
                played[j] = learner().fit(X, critic_sum[j] / (mu[j] * t)).predict(X)
            elif pulls[j].any():
                rows, size = pulls[j] != 0, np.abs(pulls[j])
                model = learner().fit(X[rows], np.sign(pulls[j][rows]), sample_weight=size[rows])
                played[j] = bound * model.predict(X)
        learner_sum += played
        yield played, critics.copy()
