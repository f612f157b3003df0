"""A network as an oracle."""

import pickle

import numpy as np
import pytest

from oracles import Linear, Network, PairingError, Quadratic, UnboundedError

torch = pytest.importorskip("torch")
X = np.random.default_rng(0).uniform(-2, 2, (600, 2))
WAVE = np.sin(2 * X[:, 0]) * X[:, 1]


def fitted(network, rows=X, target=WAVE, previous=None):
    return network.on(rows).minimize(Quadratic.around(target), previous, np.random.default_rng(0))


@pytest.fixture(scope="module")
def wave():
    return fitted(Network(width=32), X * [1e6, 1e-6] + 5, WAVE * 1e4)


def test_it_fits_in_any_units_and_pickles(wave):
    assert np.mean((wave.values / 1e4 - WAVE) ** 2) < 0.002
    copy = pickle.loads(pickle.dumps(wave))
    assert copy.predict(X * [1e6, 1e-6] + 5) == pytest.approx(wave.values, abs=5)


def test_it_goes_on_from_its_last_weights_and_leaves_them_alone(wave):
    rows, still = X * [1e6, 1e-6] + 5, Network(width=32, learning_rate=1e-12)
    before = wave.predict(rows)
    warm, cold = (fitted(still, rows, WAVE * 1e4, last).values / 1e4 for last in (wave, None))
    assert np.mean((warm - WAVE) ** 2) < 0.002 < np.mean((cold - WAVE) ** 2) / 20
    fitted(Network(width=32), rows, 0 * WAVE + X[:, 0], wave)
    assert np.array_equal(wave.predict(rows), before)


def test_held_out_rows_stop_it_from_learning_noise():
    rows, noise = np.hsplit(np.random.default_rng(0).normal(size=(600, 21)), [20])
    assert np.var(fitted(Network(width=16), rows, noise[:, 0]).values) < 0.1


def test_a_seed_repeats_it_and_pytorch_is_left_as_it_was():
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    first, second = (fitted(Network(width=4, depth=1), target=X[:, 0] > 0).values for _ in range(2))
    assert np.array_equal(first, second)
    assert torch.equal(state, torch.get_rng_state())
    assert torch.get_num_threads() == threads


def test_a_linear_objective_needs_a_bound():
    objective, network = Linear(-np.sign(X[:, 0])), Network(width=8, depth=1)
    values = network.on(X, bound=2).minimize(objective, rng=np.random.default_rng(0)).values
    assert np.abs(values).max() <= 2
    assert objective.value(values) < -0.85 * 2 * len(X)
    with pytest.raises(UnboundedError):
        network.on(X).minimize(objective)


def test_a_module_of_another_size_is_named():
    with pytest.raises(PairingError, match=r"inputs of shape \(2,\)"):
        fitted(Network(torch.nn.Linear(3, 4)))
