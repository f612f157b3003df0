"""Networks as learners and critics."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

import iv
from benchmarks import networks
from benchmarks import nonlinear_designs as designs
from games import verify
from oracles import Features, Network

torch = pytest.importorskip("torch")
SMALL = Network(width=16, depth=2, learning_rate=0.01)
GRID = np.linspace(-1.5, 1.5, 30)


def bent():
    z, hidden = np.random.default_rng(0).normal(size=(2, 1500))
    return {"X": z + hidden / 2, "y": np.abs(z + hidden / 2) + hidden, "instruments": z}


def test_two_networks_undo_the_confounding_and_end_in_an_exact_game():
    solution = iv.MinimaxIV(learner=SMALL, adversary=SMALL).play(**bent())
    assert np.mean((solution.curves[0](GRID) - np.abs(GRID)) ** 2) < 0.03
    assert verify(solution.game, solution.result)


def test_a_frozen_network_has_effects():
    effect = iv.shift_effect(iv.MinimaxIV(learner=SMALL), **bent(), shift=0.5, n_repeats=1)
    x = bent()["X"]
    assert abs(effect.estimate - np.mean(abs(x + 0.5) - abs(x))) < 3 * effect.std_error < 0.1


def test_a_network_learns_a_quantile():
    model = iv.QuantileIV(quantile=0.9, learner=SMALL).fit(**designs.curved(0, 1500))
    assert np.mean((model.predict(GRID) - designs.curved_quantile(GRID, 0.9)) ** 2) < 0.04


def test_a_network_tests_parameters():
    model = designs.Euler(adversary=SMALL).fit(**designs.consumption(0))
    assert model.parameters_ == pytest.approx(designs.PREFERENCES, rel=0.1)


class Convolution(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.filters, self.head = torch.nn.Conv2d(1, 2, 3), torch.nn.Linear(72, 1)

    def forward(self, images):
        assert images.shape[1:] == (1, 8, 8)
        return self.head(self.filters(images).relu().flatten(1))


def test_a_module_gets_whole_images_beside_controls():
    """Some pixels are always blank, and a table would lose them."""
    digits, (hidden, w) = load_digits(), np.random.default_rng(0).normal(size=(2, 1797))
    x, module = digits.target / 3 + hidden, Convolution()
    weights = module.filters.weight.clone()
    model = iv.MinimaxIV(learner=Features(), adversary=Network(module), endogenous=[0])
    model.fit(np.column_stack([x, w]), 2 * x + w + hidden, instruments=digits.images[:, None])
    assert np.diff(model.predict([[0, 0], [1, 0]])) == pytest.approx(2, abs=0.12)
    assert torch.equal(module.filters.weight, weights)


def test_an_image_can_be_the_regressor():
    digits, (hidden, blur) = load_digits(), np.random.default_rng(0).normal(size=(2, 1797))
    model = iv.MinimaxIV(learner=SMALL)
    model.fit(digits.images, digits.target + hidden, instruments=digits.target + blur / 4)
    assert np.corrcoef(model.predict(digits.images), digits.target)[0, 1] > 0.9


def test_images_of_nothing_are_weak_instruments():
    """A network that had seen each row would predict its x from any image."""
    rng = np.random.default_rng(0)
    x, images = rng.normal(size=600), rng.normal(size=(600, 8, 8))
    with pytest.warns(iv.WeakInstrumentWarning):
        iv.MinimaxIV(adversary=SMALL).fit(x, x, instruments=images)


def test_a_network_sees_what_no_line_in_the_pixels_does():
    data = networks.digits(0, lambda x: x, negatives=True)
    effect = iv.average_derivative(iv.MinimaxIV(adversary=Network()), **data, n_repeats=1)
    assert abs(effect.estimate - 1) < 3 * effect.std_error < 0.2
