"""Neural networks as a function class."""

from __future__ import annotations

from typing import Any

from attrs import evolve, field, frozen
from attrs.validators import ge, gt

from oracles.actions import Array
from oracles.base import FunctionClass, Oracle

HELD_FOLDS = 5  # training stops on one of so many parts of the rows


@frozen
class Network(FunctionClass):
    """g(X) = a linear last layer on the features of a PyTorch module. It needs the extra
    `networks`.

    Each call of its oracle goes on from the last action's weights, trains them by Adam on
    minibatches for as long as that helps on a held-out fifth of the rows, and solves for the last
    layer. An estimator of `iv` plays such a game until the held-out moments hold. It then freezes
    each last layer into a sieve, and fits and infers as with any other.

    Parameters
    ----------
    module
        A `torch.nn.Module` from a batch of standardised inputs to a batch of features, or of single
        values. It is copied, and starts from its own weights. By default, `depth` layers of
        `width`.
    learning_rate, batch_size
        Adam's.
    device
        Where to train, such as "cuda". Predictions are made on the CPU.
    standardize
        Give each column, or a whole image, a mean of zero and a variance of one.
    shape
        Of one row's input, if the last columns are a flattened image. An estimator sets it from an
        array of more than two dimensions. Any columns before those join the module's features.

    >>> import numpy as np
    >>> from oracles import Quadratic
    >>> x = np.linspace(-2, 2, 1000)
    >>> oracle = Network().on(x[:, None])
    >>> fit = oracle.minimize(Quadratic.around(x**2), rng=np.random.default_rng(0))
    >>> fit.predict(np.array([[1.0]])).round(1)
    array([1.])
    """

    module: Any = None
    width: int = field(default=64, validator=ge(1), kw_only=True)
    depth: int = field(default=3, validator=ge(1), kw_only=True)
    learning_rate: float = field(default=3e-3, validator=gt(0), kw_only=True)
    batch_size: int = field(default=128, validator=ge(2), kw_only=True)
    device: Any = field(default="cpu", kw_only=True)
    standardize: bool = field(default=True, kw_only=True)
    shape: tuple[int, ...] | None = field(default=None, kw_only=True)

    @property
    def is_continuous(self) -> bool:
        return True

    @property
    def reads_tensors(self) -> bool:
        return self.shape is not None

    def shaped(self, shape: tuple[int, ...]) -> Network:
        return evolve(self, shape=shape)

    def on(
        self,
        X: Array,
        weights: Array | None = None,
        bound: float | None = None,
        held: Array | None = None,
    ) -> Oracle:
        """`held` masks the rows on which training stops, by default a fixed random fifth."""
        try:
            from oracles.networks.oracle import NetworkOracle
        except ModuleNotFoundError as error:
            error.add_note('Network needs PyTorch: pip install ".[networks]" in a clone.')
            raise
        return NetworkOracle.prepare(self, X, weights, bound, held)
