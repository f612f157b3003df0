"""The Riesz representer corrects a biased fit, and sets the standard error.

Each case is beyond what a last linear step could repair.
"""

import numpy as np
import pytest

import iv
from oracles import Features, Lipschitz, Splines

z, hidden, noise = np.random.default_rng(0).normal(size=(3, 6000))
x = 2 * z + hidden / 2
y = x**2 / 2 + hidden + noise / 2
DATA = {"X": x, "y": y, "instruments": z, "n_repeats": 1}
TOO_STIFF = [
    iv.MinimaxIV(learner=Features()),
    iv.MinimaxIV(learner=Splines(penalty=1.0)),
    iv.MinimaxIV(learner=Lipschitz(constant=0.5)),
    iv.EnsembleIV(n_iter=1, tol=9),
]
too_stiff = pytest.mark.parametrize("model", TOO_STIFF, ids=repr)


def second_difference(g, X):
    return g(X + 1) - 2 * g(X) + g(X - 1)


def outward(g, X):
    return g(1.2 * X) - g(X)


@too_stiff
@pytest.mark.parametrize(("functional", "truth"), [(second_difference, 1), (outward, 0.935)])
def test_an_effect_removes_most_of_a_stiff_fits_error(model, functional, truth):
    plain = functional(model.fit(x, y, instruments=z).predict, x).mean()
    effect = iv.linear_functional(model, **DATA, functional=functional)
    assert abs(plain - truth) > truth / 4
    assert abs(effect.estimate - truth) < abs(plain - truth) / 2.5


def test_a_curvatures_standard_error_is_that_of_its_known_representer():
    effect = iv.linear_functional(iv.MinimaxIV(), **DATA, functional=second_difference)
    # Of a quadratic, the second difference is twice the leading coefficient.
    quadratic = iv.LinearIV().fit(np.c_[x, x**2], y, instruments=np.c_[z, z**2])
    assert effect.std_error == pytest.approx(2 * quadratic.std_errors_[1], rel=0.2)
