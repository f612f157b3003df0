"""Residuals of any form: their values, their derivatives, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import iv
from iv.model.derivatives import DERIVATIVES
from iv.model.nonlinear import Place, degree_in, evaluate, tree_of
from iv.model.smoothing import Smoothing

G, ROWS = iv.Unknown("g"), np.linspace(0.2, 0.8, 7)
AT = Place("g", 0)


def tree(residual):
    def product(factors):
        return np.prod(np.broadcast_arrays(*(np.asarray(each, float) for each in factors)), axis=0)

    return tree_of(residual, product, lambda term: Place(term.unknown.name, 0))


@pytest.mark.parametrize("function", DERIVATIVES, ids=lambda function: function.__name__)
def test_each_derivative_is_a_difference_quotient(function):
    other = ROWS[::-1] + 0.03
    for place in range(function.nin):

        def call(x, place=place):
            return function(*[x if k == place else other for k in range(function.nin)])

        value, slopes = evaluate(tree(call(G(ROWS))), {AT: ROWS})
        assert value == pytest.approx(call(ROWS))
        assert slopes[AT] == pytest.approx((call(ROWS + 1e-6) - call(ROWS - 1e-6)) / 2e-6, abs=1e-6)


FORMS = [
    lambda g, y: y - 1 / (1 + np.exp(-g)),
    lambda g, y: y**-g * g - g / y + y / g,
    lambda g, y: 2**g - abs(g - y) + (+g) ** 2,
    lambda g, y: (y <= g) + 2 * (y < g) + 4 * (y >= g) + 8 * (y > g),
    lambda g, y: (g <= y) + 2 * (g < y) + 4 * (g >= 0.5) + 8 * (g * g > g - 0.2),
    lambda g, y: np.where(y > 0.5, g, 2) + np.where(g > y, y, g) + np.clip(g, 0.3, 0.6),
    lambda g, y: np.subtract(y, g) * np.float64(2) + np.power(y, g) + np.negative(g),
]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("column", [np.array, pd.Series])
def test_a_residual_means_what_numpy_would_compute(form, column):
    y = ROWS[[6, 5, 4, 3, 2, 1, 0]]  # which ties with the function in the middle
    assert evaluate(tree(form(G(ROWS), column(y))), {AT: ROWS})[0] == pytest.approx(form(ROWS, y))


def test_only_sums_and_known_multiples_are_linear():
    g, theta = G(ROWS), iv.Parameter("theta")
    forms = ROWS - g / np.exp(theta) * theta, theta**2, g * g, theta / g, np.exp(g), g <= 1
    assert [min(degree_in(tree(each), "g"), 2) for each in forms] == [1, 0, 2, 2, 2, 2]


def test_a_smoothed_step_has_less_bias_than_a_normal_one():
    noise, weights = stats.norm.ppf(np.linspace(0, 1, 1002)[1:-1]), np.full(1000, 1e-3)
    smoothing = Smoothing(weights)
    values, slopes = smoothing.step(0, special.ndtri(0.9) - noise, lambda: noise)
    plain = special.ndtr((special.ndtri(0.9) - noise) / smoothing.bandwidths[0])
    assert abs(values.mean() - 0.9) < abs(plain.mean() - 0.9) / 5
    assert slopes.mean() == pytest.approx(stats.norm.pdf(special.ndtri(0.9)), rel=0.06)


def test_the_bandwidth_follows_the_spread():
    wide = np.arange(4000) % 2
    difference = np.random.default_rng(0).normal(size=4000) * (1 + 4 * wide)
    smoothing = Smoothing(np.full(4000, 1 / 4000), np.column_stack([0 * wide + 1, 2 * wide - 1]))
    smoothing.step(0, difference, lambda: difference)
    assert 3 < smoothing.bandwidths[0][1] / smoothing.bandwidths[0][0] < 5


def fit(declare):
    X, y = np.random.default_rng(0).random((2, 300)) + 0.5
    model = type("Model", (iv.MomentEstimator,), {"declare": lambda self, X, y: declare(X, y)})
    return model().fit(X, y)


A, B, C = iv.Parameter("a"), iv.Parameter("b"), iv.Condition


@pytest.mark.parametrize(
    ("declare", "error", "message"),
    [
        (lambda X, y: C(y - np.floor(G(X)), X), TypeError, "cannot apply floor"),
        (lambda X, y: C((y == G(X)) - 0.5, X), TypeError, "cannot apply equal"),
        (lambda X, y: C(y - np.mean(G(X)), X), TypeError, "row by row"),
        (lambda X, y: C(y - max(G(X), 0), X), TypeError, "np.maximum"),
        (lambda X, y: C(y - stats.norm.cdf(G(X)), X), TypeError, "ndtr"),
        (lambda X, y: C(y - G(X - A), X), TypeError, "must be data"),
        (lambda X, y: C(y - A, iv.Instruments(X)), TypeError, "one plain table"),
        (lambda X, y: C(y - np.log(-(A**2) - 1), X), ValueError, "not finite at the start"),
        (lambda X, y: C(0.95 * y * G(y) - G(X), X), ValueError, "multiple of g .* normalisation"),
        (lambda X, y: C(A * y * G(y) / G(X) - 1, X), ValueError, "multiple of g .* normalisation"),
        (lambda X, y: C(A * y - B * X, X), ValueError, "multiple of a and b"),
        (lambda X, y: C(np.exp(A) * (y - B * X), X), ValueError, "multiple of a"),
        (lambda X, y: C(y - A * B * X, X), ValueError, "do not identify a, b"),
        (lambda X, y: C(y - A - G(X), X), ValueError, "do not identify a"),
        (lambda X, y: C(y - A - B * X), ValueError, "do not identify"),
        (lambda X, y: C(y - A - iv.Parameter("a") * X, X), ValueError, "a name of its own"),
        (lambda X, y: C(y - iv.Parameter("a", "1"), X), ValueError, "must be one number"),
        (lambda X, y: C(-A * G(X), X, functional=lambda f: f(X)), TypeError, "linear conditions"),
    ],
)
def test_a_faulty_residual_names_its_cause(declare, error, message):
    with pytest.raises(error, match=message):
        fit(declare)
