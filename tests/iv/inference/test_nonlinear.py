"""Effects and bands of quantiles and counts."""

import numpy as np
import pytest
from scipy.special import ndtri
from scipy.stats import norm

import iv
from benchmarks import nonlinear_designs as designs
from oracles import Features


def test_several_quantiles_have_a_row_each():
    levels = np.array([0.2, 0.5, 0.8])
    model, data = iv.QuantileIV(quantile=levels, endogenous=["d"]), designs.treatment(0, 4000)
    effect = iv.contrast_effect(model, **data, n_repeats=1)
    assert effect.names[0] == "d: 1 vs 0, quantile 0.2"
    assert np.all(abs(effect.estimate - designs.treatment_quantile(levels)) < 3 * effect.std_error)
    assert effect.std_error.max() < 0.1
    assert effect.covariance[0, 1] > 0.2 * np.prod(effect.std_error[:2])
    with pytest.raises(ValueError, match="Pass unknown="):
        iv.confidence_band(model, **data)


def test_a_quantile_slope_has_its_asymptotic_error():
    z, hidden, shock = np.random.default_rng(0).normal(size=(3, 50_000))
    x, model = z + (hidden + shock) / 2, iv.QuantileIV(quantile=0.8, learner=Features())
    error = iv.average_derivative(model, x, x + hidden, instruments=z).std_error
    assert error == pytest.approx(np.sqrt(0.16 / 50_000) / norm.pdf(ndtri(0.8)), rel=0.1)


def test_a_poisson_slope_has_the_sandwich_error():
    data, model = designs.counts(0), iv.PoissonIV(learner=Features(), endogenous=["x"])
    ratio = data["y"] / model.fit(**data).predict(data["X"])
    X, Z = (
        np.column_stack([np.ones(1500), a, data["X"].w]) for a in (data["X"].x, data["instruments"])
    )
    influence = np.linalg.solve(Z.T * ratio @ X, Z.T * (ratio - 1))[1]
    effect = iv.average_derivative(model, **data)
    assert effect.estimate == pytest.approx(model.coef_[0], abs=1e-6)
    assert effect.std_error == pytest.approx(np.linalg.norm(influence), rel=0.02)
    assert "log of the mean" in effect.estimand


def test_a_band_holds_a_curved_quantile():
    band = iv.confidence_band(iv.QuantileIV(quantile=0.8), **designs.curved(0, 4000))
    (lower, upper), truth = band.uniform, designs.curved_quantile(band.x, 0.8)
    assert np.all((lower < truth) & (truth < upper))
    assert np.mean(upper - lower) < 0.6


def test_each_group_is_solved_on_its_own_rows():
    z, rank, shock = np.random.default_rng(0).normal(size=(3, 6000))
    x, group = z + (rank + shock) / 2, np.arange(6000) % 2
    y, model = x * (1 + 9 * group) + rank, iv.QuantileIV(learner=Features())
    effect = iv.average_derivative(model, x, y, instruments=z, by=group)
    assert effect.estimate == pytest.approx([1, 10], abs=0.07)
    with pytest.raises(ValueError, match="computed from the outcome"):
        iv.average_derivative(model, x, y, instruments=z, by=y > 0)


class Reversed(iv.MomentEstimator):
    def declare(self, X, y, instruments):
        return iv.Condition(iv.Unknown()(X) - y, given=iv.Instruments(instruments, [0]))


@pytest.mark.parametrize("model", [iv.QuantileIV(endogenous=[0]), Reversed()])
def test_an_effect_curve_follows_the_slope_of_any_residual(model):
    z, rank, shock, age = np.random.default_rng(0).normal(size=(4, 4000))
    x = z + (rank + shock) / 2
    data = {"X": np.column_stack([x, age]), "y": x * (1 + age / 10) + rank, "instruments": z}
    model = model.set_params(learner=Features(), adversary=Features())
    curve = iv.effect_curve(model, **data, along=age, at=[-1.5, 1.5], n_terms=2)
    assert curve.estimate == pytest.approx([0.85, 1.15], abs=0.08)


def offers(n=20_000):
    """Those who refuse an offer have far higher outcomes, and the odds of one follow a control."""
    w, offer, own, willing = np.random.default_rng(0).normal(size=(4, n))
    z, rank = offer + 1.5 * np.cos(2 * w) > 0, 0.6 * w + 0.8 * own + np.cos(2 * w)
    d, complies = z & (willing > -0.5), willing > -0.5
    arms = rank + 5 * ~complies, 1 + 1.5 * rank
    truth = np.subtract(*(np.quantile(y[complies], [0.25, 0.75]) for y in arms[::-1]))
    return {"treatment": d, "y": np.where(d, *arms[::-1]), "instrument": z, "controls": w}, truth


def test_local_quantile_effects_are_the_compliers():
    data, truth = offers()
    effect = iv.local_quantile_effect(**data, quantile=[0.25, 0.75])
    assert np.all(abs(effect.estimate - truth) < 3 * effect.std_error)
    assert effect.std_error.max() < 0.15
    unadjusted = iv.local_quantile_effect(**data | {"controls": None}, quantile=[0.25, 0.75])
    assert np.abs(unadjusted.estimate - truth).max() > 0.5


def test_a_local_effect_needs_zeros_and_ones():
    data, _ = offers(500)
    with pytest.raises(ValueError, match="instrument must hold both zeros and ones"):
        iv.local_quantile_effect(**data | {"instrument": 1 + data["instrument"]})


def test_an_outcome_that_is_zero_without_treatment_has_a_local_effect():
    data, _ = offers(4000)
    y = np.exp(data["y"]) * data["treatment"]
    with pytest.warns(UserWarning, match="mass point"):
        effect = iv.local_quantile_effect(**data | {"y": y, "controls": None})
    assert effect.estimate == pytest.approx(np.median(y[y > 0]), rel=0.1)
