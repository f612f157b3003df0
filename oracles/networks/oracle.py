"""A network on a sample: weighted regression that goes on from the last action."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
import torch
from attrs import field, frozen
from torch import nn

from oracles.actions import Action, Array, Fitted, Function
from oracles.base import Oracle
from oracles.classes.last_layer import LastLayer
from oracles.classes.network import HELD_FOLDS, Network
from oracles.errors import SolverError, UnboundedError
from oracles.networks.layers import Hidden, HiddenFeatures, repeatable, scaling
from oracles.objectives import Linear, Objective, Quadratic
from saddleplay.linalg import effective_rows

_STEPS = 50  # between checks, or half a pass over the rows if that is more
_PATIENCE, _MOST_CHECKS = 6, 200
_LEAST_GAIN = 1e-3  # of the held-out squared error, below which a check shows no progress


@frozen(eq=False)
class Trained(Function):
    """X ↦ level + features(X) @ sizes, within ±bound. `head` is the last layer that Adam trains, in
    units of `scale`."""

    features: HiddenFeatures
    level: float
    sizes: Array
    bound: float
    head: nn.Linear
    scale: float
    shape: tuple[int, ...] | None

    def predict(self, X: Any) -> Array:
        values = self.level + self.features(np.asarray(X, float)) @ self.sizes
        return np.asarray(np.clip(values, -self.bound, self.bound))

    def frozen(self) -> LastLayer:
        """The sieve of the functions that differ from this one only in their last layer."""
        return LastLayer(self.features, self.sizes, self.shape)


@frozen(eq=False)
class NetworkOracle(Oracle):
    """`Network` on a sample. Its standardised `rows` stay in the CPU's memory, and go to the device
    a batch at a time."""

    network: Network
    rows: torch.Tensor = field(repr=False)
    mean: Array
    unit: Array
    held: Array
    bound: float | None

    @staticmethod
    def prepare(
        network: Network, X: Array, weights: Array | None, bound: float | None, held: Array | None
    ) -> NetworkOracle:
        """See `Network.on`."""
        X = np.asarray(X, float)
        X = X.reshape(len(X), -1)
        weights = np.ones(len(X)) if weights is None else weights
        if held is None:
            held = np.random.default_rng(0).permutation(len(X)) % HELD_FOLDS == 0
        mean, unit = scaling(network, X, weights / weights.sum())
        rows = torch.as_tensor((X - mean) * unit, dtype=torch.float32)
        return NetworkOracle(network, rows, mean, unit, held, bound)

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def exact(self) -> bool:
        return False

    def diameter(self) -> float:
        return 2 * (self.bound or np.inf) * self.size**0.5

    def minimize(
        self,
        objective: Objective,
        previous: Action | None = None,
        rng: np.random.Generator | None = None,
    ) -> Fitted:
        objective = self.separable(objective)
        if isinstance(objective, Linear):
            if self.bound is None:
                raise UnboundedError(
                    "A Linear objective has no minimum over Network without a bound."
                )
            # A regression of the best signs, with the slopes' sizes as its weights.
            objective = Quadratic(np.abs(objective.linear) / self.bound, objective.linear)
        last, curvature = getattr(previous, "function", None), objective.curvature
        last = last if isinstance(last, Trained) else None
        with repeatable(int(np.random.default_rng(rng).integers(2**31))):
            values, found = self._trained(
                np.broadcast_to(curvature, self.size), objective.linear[:, None], last
            )
        return Fitted(values[:, 0].clip(-found.bound, found.bound), found)

    def cross_fitted(
        self, targets: Array, weights: Array, folds: Array, rng: np.random.Generator
    ) -> Array:
        """Predictions of the `targets` (n, k), each row's by a network that never saw its fold."""
        predictions = np.zeros(targets.shape)
        for fold in np.unique(folds):
            own = weights * (folds != fold)
            with repeatable(int(rng.integers(2**31))):
                values, _ = self._trained(own, -own[:, None] * targets, None)
            predictions[folds == fold] = values[folds == fold]
        return predictions

    def _trained(
        self, curvature: Array, slopes: Array, last: Trained | None
    ) -> tuple[Array, Trained]:
        """For k objectives with one curvature and `slopes` (n, k), the values on the rows."""
        network, device = self.network, torch.device(self.network.device)
        mass = curvature.mean() or 1.0
        curvature, slopes = curvature[:, None] / mass, slopes / mass
        if last is None:
            hidden = Hidden(network, self.rows[:2])
            head, scale = (
                nn.Linear(hidden.width, slopes.shape[1]),
                float(np.sqrt(np.mean(slopes**2))) or 1.0,
            )
        else:
            hidden, head = copy.deepcopy((last.features.hidden, last.head))
            scale = last.scale
        model = nn.Sequential(hidden, head).float().to(device)
        optimizer = torch.optim.AdamW(model.parameters(), network.learning_rate, fused=True)
        training = torch.as_tensor(
            np.flatnonzero(~self.held & np.hstack([curvature, slopes]).any(axis=1))
        )
        terms = torch.as_tensor(np.hstack([curvature, slopes / scale]), dtype=torch.float32)
        steps = max(_STEPS, len(training) // (2 * network.batch_size))

        best: Any = None
        least, waited = np.inf, 0
        for _ in range(_MOST_CHECKS):
            features = hidden.features(self.rows)
            if not np.isfinite(features).all():
                raise SolverError("The Network's features are not finite. Lower its learning_rate.")
            level, sizes = _last_layer(
                *(each[~self.held] for each in (features, curvature, slopes))
            )
            values = level + features @ sizes
            gradient = (curvature * values + slopes)[self.held]
            loss = np.sum((gradient + slopes[self.held]) * values[self.held]) / 2
            if loss < least - _LEAST_GAIN * np.sum(gradient**2) / 2:
                least, waited, best = loss, 0, (copy.deepcopy(model), level, sizes, values)
            elif (waited := waited + 1) == _PATIENCE:
                break
            if not len(training):
                break
            model.train()
            for batch in training[torch.randint(len(training), (steps, network.batch_size))]:
                own, pulls = terms[batch].to(device).tensor_split([1], dim=1)
                predicted = model(self.rows[batch].to(device))
                optimizer.zero_grad()
                torch.mean(predicted * (own * predicted / 2 + pulls)).backward()
                optimizer.step()

        model, level, sizes, values = best
        hidden, head = model.cpu().double()
        bound, features_of = self.bound or np.inf, HiddenFeatures(hidden, self.mean, self.unit)
        return values, Trained(
            features_of, level[0], sizes[:, 0], bound, head, scale, network.shape
        )


def _last_layer(features: Array, curvature: Array, slopes: Array) -> tuple[Array, Array]:
    """The levels (k,) and the sizes (width, k), under a ridge that is worth one row."""
    if not (total := curvature.sum()):
        return np.zeros(slopes.shape[1]), np.zeros((features.shape[1], slopes.shape[1]))
    weights = curvature[:, 0] / total
    mean = weights @ features
    centered = features - mean
    gram = (centered.T * weights) @ centered
    ridge = (gram.diagonal().mean() or 1.0) / effective_rows(weights)
    sizes = np.linalg.solve(gram + ridge * np.eye(len(gram)), -centered.T @ slopes / total)
    return -slopes.sum(axis=0) / total - mean @ sizes, sizes
