"""A network's hidden layers, from rows of a matrix to features."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod

import numpy as np
import torch
from attrs import frozen
from torch import nn

from oracles.actions import Array
from oracles.classes.maps import FeatureMap
from oracles.classes.network import Network
from oracles.errors import PairingError
from saddleplay.linalg import standardizer

_ROWS = 2048  # in one pass, which bounds the memory of a large module's activations


@contextmanager
def repeatable(seed: int) -> Iterator[None]:
    """On one thread and from this seed. Both are PyTorch's global settings, so they are put
    back."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


def _perceptron(inputs: int, width: int, depth: int) -> nn.Sequential:
    sizes = [inputs, *[width] * (depth - 1)]
    return nn.Sequential(*(part for size in sizes for part in (nn.Linear(size, width), nn.Tanh())))


class Hidden(nn.Module):
    """The class's module, on standardised rows. Columns before an image join it in further
    layers."""

    def __init__(self, network: Network, example: torch.Tensor) -> None:
        super().__init__()
        own, width, depth = network.module, network.width, network.depth
        self.shape = tuple(network.shape or example.shape[1:])
        self.others = example.shape[1] - prod(self.shape)
        if self.others < 0:
            raise ValueError(
                f"Network's shape is {self.shape}, but a row has {example.shape[1]} values."
            )
        if own is not None and not isinstance(own, nn.Module):
            raise PairingError(f"Network's module must be a torch.nn.Module, but is {own!r}.")
        self.body = (
            copy.deepcopy(own).float().cpu()
            if own is not None
            else nn.Sequential(nn.Flatten(), _perceptron(prod(self.shape), width, depth))
        )
        self.eval()
        try:
            count = self._of_body(example).shape[1]
        except RuntimeError as error:
            raise PairingError(
                f"Network's module failed on inputs of shape {self.shape}. A text column counts"
                " once for each indicator, and a critic reads the controls first. PyTorch said:"
                f" {error}"
            ) from error
        self.joint = _perceptron(count + self.others, width, 2) if self.others else None
        self.width = width if self.others else count

    def _of_body(self, rows: torch.Tensor) -> torch.Tensor:
        """A module with a last layer of its own also gives the features that it read there."""
        seen: list[torch.Tensor] = []
        last = [each for each in self.body.modules() if isinstance(each, nn.Linear)][-1:]
        heads = [each for each in last if each.out_features == 1]
        hooks = [
            each.register_forward_pre_hook(lambda _, given: seen.extend(given)) for each in heads
        ]
        try:
            values = self.body(rows[:, self.others :].reshape(-1, *self.shape))
        finally:
            for hook in hooks:
                hook.remove()
        return torch.hstack([each.reshape(len(rows), -1) for each in [values, *seen[-1:]]])

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        features = self._of_body(rows)
        if self.joint is None:
            return features
        return self.joint(torch.hstack([features, rows[:, : self.others]]))

    def features(self, rows: torch.Tensor) -> Array:
        """On any number of rows, with no gradient, dropout or batch statistics."""
        self.eval()
        own = next(self.parameters(), rows)
        with torch.no_grad():
            parts = [self(part.to(own)).cpu().numpy() for part in rows.split(_ROWS)]
        return np.vstack(parts, dtype=float)


def scaling(network: Network, X: Array, weights: Array) -> tuple[Array, Array]:
    """Each column's mean and unit. An image's columns share theirs, so that it stays an image."""
    mean, unit = standardizer(X, weights)
    own = slice(-prod(network.shape or X.shape[1:]), None)
    if not network.standardize:
        mean[own], unit[own] = 0.0, 1.0
    elif network.shape is not None:
        mean[own] = mean[own].mean()
        unit[own] = np.mean(weights @ (X[:, own] - mean[own]) ** 2).clip(min=1e-300) ** -0.5
    return mean, unit


@frozen(eq=False)
class HiddenFeatures(FeatureMap):
    """X ↦ hidden((X − mean)·unit), in double precision, so that small differences are exact."""

    hidden: Hidden
    mean: Array
    unit: Array

    def __call__(self, X: Array) -> Array:
        with repeatable(0):
            return self.hidden.features(torch.as_tensor((X - self.mean) * self.unit))
