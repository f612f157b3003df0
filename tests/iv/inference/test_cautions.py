import numpy as np
import pandas as pd
import pytest

import iv

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
z, u, w = np.random.default_rng(0).normal(size=(3, 2000))
x = 2 * z + u
ONCE = {"n_repeats": 1}


def test_a_question_beyond_the_data_is_not_silent():
    data = {"X": x, "y": np.tanh(x) + u, "instruments": z} | ONCE
    assert not iv.shift_effect(iv.MinimaxIV(), **data, shift=1).notes
    with pytest.warns(iv.OverlapWarning, match="beyond the range"):
        iv.shift_effect(iv.MinimaxIV(), **data, shift=10)
    with pytest.raises(ValueError, match="runs from"):
        iv.contrast_effect(iv.MinimaxIV(), **data, values=(0, 20))


@pytest.mark.parametrize(
    "other", [x**2, x.clip(min=0), 1 / (x + 20), x * (w > 0), (x - 3) * (w > 0)]
)
def test_a_column_computed_from_the_moved_one_is_named(other):
    X = pd.DataFrame({"x": x, "built": other, "female": w > 0})
    data = {"y": x + u, "instruments": np.c_[z, z**2, z * (w > 0)], "column": "x"}
    with pytest.warns(UserWarning, match="built is a function of x"):
        iv.average_derivative(iv.LinearIV(endogenous=["x", "built"]), X, **data)
    assert not iv.average_derivative(iv.LinearIV(endogenous="x"), X[["x", "female"]], **data).notes


def test_an_effect_says_when_the_instrument_cannot_see_a_curve():
    for instrument, blind in (z > 0, True), (z, False):
        moved = 2 * instrument + u / 2
        data = {"X": moved, "y": moved + u, "instruments": instrument} | ONCE
        effect = iv.shift_effect(iv.MinimaxIV(), **data, shift=0.5 + blind / 2)
        assert ("cannot tell every curve" in str(effect)) == blind
