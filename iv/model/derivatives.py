"""The functions that a residual may apply to an unknown, and their derivatives."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

_ROOT_TWO_PI = np.sqrt(2 * np.pi)


def normal_density(x: Any) -> Any:
    """φ(x)."""
    return np.exp(-x * x / 2) / _ROOT_TWO_PI


DERIVATIVES: dict[Any, tuple[Callable[..., Any], ...]] = {
    np.add: (lambda f, a, b: 1.0, lambda f, a, b: 1.0),
    np.multiply: (lambda f, a, b: b, lambda f, a, b: a),
    np.divide: (lambda f, a, b: 1 / b, lambda f, a, b: -f / b),
    np.power: (lambda f, a, b: b * a ** (b - 1), lambda f, a, b: special.xlogy(f, a)),
    np.maximum: (lambda f, a, b: 1.0 * (a >= b), lambda f, a, b: 1.0 * (a < b)),
    np.minimum: (lambda f, a, b: 1.0 * (a <= b), lambda f, a, b: 1.0 * (a > b)),
    np.logaddexp: (lambda f, a, b: np.exp(a - f), lambda f, a, b: np.exp(b - f)),
    np.hypot: (lambda f, a, b: a / f, lambda f, a, b: b / f),
    np.absolute: (lambda f, x: np.sign(x),),
    np.square: (lambda f, x: 2 * x,),
    np.sqrt: (lambda f, x: 0.5 / f,),
    np.cbrt: (lambda f, x: 1 / (3 * f**2),),
    np.reciprocal: (lambda f, x: -(f**2),),
    np.exp: (lambda f, x: f,),
    np.exp2: (lambda f, x: f * np.log(2),),
    np.expm1: (lambda f, x: np.exp(x),),
    np.log: (lambda f, x: 1 / x,),
    np.log2: (lambda f, x: 1 / (x * np.log(2)),),
    np.log10: (lambda f, x: 1 / (x * np.log(10)),),
    np.log1p: (lambda f, x: 1 / (1 + x),),
    np.sin: (lambda f, x: np.cos(x),),
    np.cos: (lambda f, x: -np.sin(x),),
    np.tan: (lambda f, x: 1 + f**2,),
    np.arcsin: (lambda f, x: 1 / np.sqrt(1 - x**2),),
    np.arccos: (lambda f, x: -1 / np.sqrt(1 - x**2),),
    np.arctan: (lambda f, x: 1 / (1 + x**2),),
    np.sinh: (lambda f, x: np.cosh(x),),
    np.cosh: (lambda f, x: np.sinh(x),),
    np.tanh: (lambda f, x: 1 - f**2,),
    np.arcsinh: (lambda f, x: 1 / np.hypot(1, x),),
    np.arctanh: (lambda f, x: 1 / (1 - x**2),),
    special.expit: (lambda f, x: f * (1 - f),),
    special.log_expit: (lambda f, x: special.expit(-x),),
    special.logit: (lambda f, x: 1 / (x * (1 - x)),),
    special.ndtr: (lambda f, x: normal_density(x),),
    special.log_ndtr: (lambda f, x: np.exp(-x * x / 2 - f) / _ROOT_TWO_PI,),
    special.ndtri: (lambda f, x: 1 / normal_density(f),),
    special.erf: (lambda f, x: 2 / np.sqrt(np.pi) * np.exp(-x * x),),
    special.gammaln: (lambda f, x: special.digamma(x),),
    special.digamma: (lambda f, x: special.polygamma(1, x),),
    special.boxcox: (
        lambda f, x, power: x ** (power - 1),
        lambda f, x, power: np.log(x) ** 2 * special.hyp1f1(2, 3, power * np.log(x)) / 2,
    ),
}
"""For each function, its derivative in each operand, from its value f and the operands."""
