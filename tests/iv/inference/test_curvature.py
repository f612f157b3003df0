import numpy as np

import iv
from benchmarks import realistic_designs
from iv.inference import curvature


def test_scaling_the_representer_keeps_a_skewed_treatments_interval_tight(monkeypatch):
    traits = {"treatment": "skewed", "controls": "jump", "sampling": "independent", "rows": 1000}
    cases = [
        realistic_designs.mixed(seed, **traits, strength=150, instrument="normal")
        for seed in range(16)
    ]
    models = [case.fit(iv.EnsembleIV(n_iter=1, tol=9)) for case in cases]

    def worst():
        errors = [each.average_derivative(n_repeats=1).std_error for each in models]
        return np.max(np.divide(errors, [case.reference()[1] for case in cases]))

    assert worst() < 4
    monkeypatch.setattr(curvature, "stretches", lambda remaining, added: np.ones(len(added)))
    assert worst() > 8


def test_curves_in_a_skewed_instrument_remove_the_bias_of_a_missed_bend(monkeypatch):
    traits = {"instrument": "skewed", "treatment": "normal", "curve": "bend", "controls": "lines"}
    traits |= {"sampling": "independent", "rows": 1000, "strength": 150}
    cases = [realistic_designs.mixed(seed, **traits) for seed in range(12)]
    models = [case.fit(iv.EnsembleIV(n_iter=1, tol=9)) for case in cases]

    def bias():
        estimates = [each.average_derivative(n_repeats=1).estimate for each in models]
        return np.mean(np.subtract(estimates, [case.slope for case in cases]))

    corrected = bias()
    monkeypatch.setattr(curvature, "multiples", lambda left, added, _: np.zeros(len(added)))
    assert abs(corrected) < 0.75 * bias()
