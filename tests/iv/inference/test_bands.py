import numpy as np
import pytest

import iv
from benchmarks import coverage

z, hidden, control = np.random.default_rng(0).normal(size=(3, 2000))
X = np.column_stack([z + hidden, control])


def test_a_linear_models_band_is_its_sandwich():
    data = {
        "X": X,
        "y": 1e4 * (X.sum(axis=1) + hidden * z),
        "instruments": z,
        "clusters": np.arange(2000) // 4,
    }
    model = iv.LinearIV(endogenous=[0]).fit(**data)
    band = iv.confidence_band(model, **data, at=[-1, 2])
    rows = np.array([[1, -1, control.mean()], [1, 2, control.mean()]])
    assert band.estimate == pytest.approx(model.predict(rows[:, 1:]))
    assert band.std_error == pytest.approx(
        np.sqrt(np.diag(rows @ model.covariance_ @ rows.T)), rel=1e-3
    )
    assert band.slope.std_error == pytest.approx(model.std_errors_[0], rel=1e-3)


@pytest.mark.parametrize("name", ["band-smooth-uneven", "band-smooth-shared"])
def test_uniform_bands_hold_the_curve_and_its_slope(name):
    design, estimator, measure = coverage.STUDIES[name]
    rows = [measure(estimator, design(seed)) for seed in range(60)]
    for target, widest in ("curve, uniform", 2.5), ("slope, uniform", 7):
        covered, widths, _ = np.transpose([row[target] for row in rows])
        assert covered.mean() >= 0.9
        assert np.median(widths) < widest


def test_controls_are_averaged_over():
    y = np.abs(X[:, 0]) + X[:, 0] * (control + 1) + control**2 + hidden
    band = iv.confidence_band(iv.MinimaxIV(endogenous=[0]), X, y, instruments=z)
    assert np.all(np.abs(band.estimate - np.abs(band.x) - band.x - 1) < 3.5 * band.std_error)


def test_a_noise_instrument_gives_no_band():
    with pytest.warns(iv.WeakInstrumentWarning):
        band = iv.confidence_band(iv.MinimaxIV(), X[:, 0], hidden, instruments=control)
    assert np.isinf(band.uniform).all()


def test_trees_are_refused():
    with pytest.raises(ValueError, match="smooth classes"):
        iv.confidence_band(iv.EnsembleIV(), X[:, 0], hidden, instruments=z)


@pytest.mark.parametrize("rows", [2000, 8000])
def test_a_slope_that_varies_with_a_control_is_averaged_over_the_sample(rows):
    z, hidden, control = np.random.default_rng(3).normal(size=(3, rows))
    x = z + 0.7 * hidden
    slope = iv.confidence_band(
        iv.MinimaxIV(endogenous=[0]),
        np.c_[x, control],
        x * control**2 + hidden,
        instruments=z,
        at=[1],
    ).slope
    assert abs(slope.estimate - np.mean(control**2)) < 3 * slope.std_error < 0.5


def test_rows_outside_the_condition_may_be_missing():
    class Subset(iv.MomentEstimator):
        def declare(self, X, y, z):
            return iv.Condition(y - iv.Unknown()(X), given=z, rows=~np.isnan(y))

    z, hidden = np.random.default_rng(0).normal(size=(2, 1000))
    x = np.where(np.arange(1000) < 700, z + hidden, np.nan)
    whole = iv.confidence_band(Subset(), x, x + hidden, z=z, at=[-1, 1])
    alone = iv.confidence_band(Subset(), x[:700], (x + hidden)[:700], z=z[:700], at=[-1, 1])
    assert whole.estimate == pytest.approx(alone.estimate)


def test_a_lines_pointwise_band_has_the_width_of_its_level():
    z, hidden = np.random.default_rng(0).normal(size=(2, 2000))
    data = {"X": z + hidden, "y": z + 2 * hidden, "instruments": z}
    lower, upper = iv.confidence_band(iv.LinearIV(), **data, level=0.8).slope.pointwise
    assert [lower[0], upper[0]] == pytest.approx(
        iv.LinearIV().fit(**data).conf_int(0.8)[0], rel=1e-4
    )
