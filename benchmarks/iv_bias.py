"""Two designs in which controls tempt a forest toward the confounded fit. The true slope is one."""

import numpy as np

from benchmarks.timing import header, row
from iv import EnsembleIV, LinearIV


def noise_controls(rng, n, count):
    z, hidden, *controls = rng.normal(size=(2 + count, n))
    x = 0.3 * z + hidden
    return np.column_stack([x, *controls]), x + 2 * hidden, z


def curved_control(rng, n, count):
    """With a `count` of two, X holds the control's square as well."""
    noise, hidden, control = rng.normal(size=(3, n))
    z = noise + control**2
    X = np.column_stack([z + hidden, control, control**2])
    return X[:, : 1 + count], X[:, 0] + 3 * control**2 + hidden, z


def mean_slope(model, X):
    step = np.eye(X.shape[1])[0] / 2
    return np.mean(model.predict(X + step) - model.predict(X - step))


def main() -> None:
    header("Design", "Rows", "Controls", "OLS", "2SLS", "EnsembleIV")
    cases = [(noise_controls, 2000, count) for count in (0, 10, 50)] + [
        (noise_controls, 20_000, 50)
    ]
    cases += [(curved_control, 2000, 1), (curved_control, 20_000, 1), (curved_control, 2000, 2)]
    for design, n, count in cases:
        slopes = []
        for seed in range(10):
            X, y, z = design(np.random.default_rng(seed), n, count)
            ivs = (
                kind(endogenous=[0], random_state=seed).fit(X, y, instruments=z)
                for kind in (LinearIV, EnsembleIV)
            )
            slopes.append(
                [mean_slope(model, X) for model in (LinearIV(endogenous=[]).fit(X, y), *ivs)]
            )
        row(
            design.__name__.replace("_", " "),
            f"{n:,}",
            count,
            *(f"{s:.2f}" for s in np.mean(slopes, axis=0)),
        )


if __name__ == "__main__":
    main()
