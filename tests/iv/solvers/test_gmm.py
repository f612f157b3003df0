"""Parameters against the generalised method of moments, computed directly."""

import numpy as np
import pytest
from linearmodels.iv import IVGMM
from scipy.optimize import least_squares
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

import iv
from benchmarks.nonlinear_designs import Euler, consumption
from iv import Condition, MomentEstimator, Parameter, Unknown
from oracles import Forest, PairingError, Splines


def two_step(moments, start, first, labels):
    """`moments` maps parameters to what each row adds, and `first` is the first weight matrix."""

    def solve(weight):
        root = np.linalg.cholesky(weight).T
        root /= np.abs(root).max()
        limits = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15}
        return least_squares(
            lambda at: root @ moments(at).sum(axis=0), start, "3-point", **limits
        ).x

    def covariance(at):
        sums = np.array([np.bincount(labels, column) for column in moments(at).T])
        return sums @ sums.T

    weight = np.linalg.inv(covariance(solve(first)))
    at = solve(weight)
    steps = 1e-6 * np.eye(len(at))
    slopes = np.transpose([(moments(at + h) - moments(at - h)).sum(axis=0) / 2e-6 for h in steps])
    solver, total = (
        np.linalg.solve(slopes.T @ weight @ slopes, slopes.T @ weight),
        moments(at).sum(axis=0),
    )
    return at, np.sqrt(np.diag(solver @ covariance(at) @ solver.T)), total @ weight @ total


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_an_euler_equation_is_two_step_gmm(clustered, weighted):
    data = consumption(0, clustered=clustered)
    Z = np.column_stack([np.ones(1500), data["X"]])
    weights = np.random.default_rng(1).uniform(1, 1 + 4 * weighted, 1500)

    def moments(at):
        return Z * (weights * (at[0] * data["returns"] * data["y"] ** -at[1] - 1))[:, None]

    first, labels = np.linalg.inv(Z.T * weights @ Z), data.get("clusters", np.arange(1500))
    estimates, errors, statistic = two_step(moments, [1, 0], first, labels)
    model = Euler().fit(**data, sample_weight=weights)
    assert list(model.parameters_.values()) == pytest.approx(estimates, rel=1e-6)
    assert list(model.std_errors_.values()) == pytest.approx(errors, rel=1e-5)
    assert model.overidentification_[:2] == pytest.approx((statistic, 2), rel=1e-4)
    assert model.result_.converged
    assert not model.result_.certified


class Line(MomentEstimator):
    def declare(self, X, y, Z):
        return Condition(y - Parameter("level") - Parameter("slope") * X, given=Z)


def line(strength=1.0, flaw=0.0, seed=0):
    *Z, hidden, noise = np.random.default_rng(seed).normal(size=(5, 2000))
    x = strength * sum(Z) + hidden
    y = 1 + 2 * x + hidden + noise * np.exp(Z[0] / 2) + flaw * Z[1]
    return {"X": x, "y": y, "Z": np.transpose(Z)}


def test_a_line_is_that_of_linearmodels_in_any_units():
    data = line()
    peer = IVGMM(data["y"], np.ones(2000), data["X"], data["Z"]).fit()
    model = Line().fit(data["X"] * 1e-6, data["y"] * 1e7, Z=data["Z"] * [1e5, 1, 1e-5] + 3)
    units = np.array([1e7, 1e13])
    assert list(model.parameters_.values()) / units == pytest.approx(peer.params.to_numpy(), 1e-6)
    assert list(model.std_errors_.values()) / units == pytest.approx(
        peer.std_errors.to_numpy(), 1e-6
    )
    assert model.overidentification_.statistic == pytest.approx(peer.j_stat.stat, 1e-5)


def test_an_invalid_instrument_fails_the_test():
    assert Line().fit(**line(flaw=0.3)).overidentification_.p_value < 1e-4


def test_a_weak_parameter_warns_and_has_no_bound():
    with pytest.warns(iv.WeakInstrumentWarning):
        model = Line().fit(**line(strength=0.0))
    assert np.isinf(model.conf_int()["slope"]).any()


def test_conditions_are_weighted_jointly():
    """A second outcome that shares the noise, and has a known mean, sharpens the first's."""

    class Mean(MomentEstimator):
        def declare(self, X, y):
            mean = Parameter("mean")
            return [Condition(y - mean), Condition(X + 0 * mean)]

    shared, own = np.random.default_rng(0).normal(size=(2, 10_000))
    model = Mean().fit(shared, 5 + shared + own / 10)
    assert model.std_errors_["mean"] == pytest.approx(0.001, rel=0.05)
    assert model.parameters_["mean"] == pytest.approx(5, abs=0.003)
    with pytest.raises(ValueError, match="no unknown function"):
        model.predict(shared)


def test_too_few_instruments_become_curves():
    class Growth(MomentEstimator):
        def declare(self, X, y):
            top, rate, middle = map(Parameter, ["top", "rate", "middle"])
            return Condition(y - top * expit(rate * (X - middle)), given=X)

    x, noise = np.random.default_rng(0).normal(size=(2, 4000))
    data = {"X": x, "y": 5 * expit(2 * (x - 0.5)) + noise / 4}
    model = Growth().fit(**data)
    assert list(model.parameters_.values()) == pytest.approx([5, 2, 0.5], rel=0.05)
    assert model.score(**data) == pytest.approx(0, abs=1e-3)


class PartlyLinear(MomentEstimator):
    def declare(self, X, y, d, z):
        return Condition(y - Parameter("effect") * d - Unknown()(X), given=np.column_stack([z, X]))


def partly_linear(seed):
    w, own, hidden = np.random.default_rng(seed).normal(size=(3, 1000))
    z = own + np.cos(2 * w)
    return {"X": w, "y": 2 * (z + hidden) + np.cos(2 * w) + hidden, "d": z + hidden, "z": z}


def test_a_parameter_beside_a_function_has_honest_errors():
    fits = [PartlyLinear().fit(**partly_linear(seed)) for seed in range(60)]
    ratios = [(fit.parameters_["effect"] - 2) / fit.std_errors_["effect"] for fit in fits]
    assert abs(np.mean(ratios)) < 0.6
    assert 0.6 < np.std(ratios) < 1.4
    assert fits[0].predict([0.0, 1.5]) == pytest.approx([1, -1], abs=0.25)
    with pytest.raises(PairingError, match="Leaves"):
        PartlyLinear(learner=Forest()).fit(**partly_linear(0))


def test_a_normalised_eigenfunction_is_found():
    """For this autoregression E[exp(X′)·g(X′) | X] = λ·g(X) at g = exp(X) and λ = exp(0.18)."""

    class Eigenfunction(MomentEstimator):
        def declare(self, X, y):
            g = Unknown(learner=Splines())
            return [Condition(np.exp(y) * g(y) - Parameter("value") * g(X), X), Condition(g(X) - 1)]

    x, shock = np.random.default_rng(0).normal(size=(2, 20_000)) * [[0.35], [0.3]]
    model = Eigenfunction().fit(x, x / 2 + shock)
    assert model.parameters_["value"] == pytest.approx(np.exp(0.18), abs=0.03)
    assert model.predict([-0.4, 0.4]) == pytest.approx(np.exp([-0.46, 0.34]), rel=0.06)


def test_a_fit_that_does_not_settle_says_so():
    with pytest.warns(ConvergenceWarning, match="did not settle"):
        model = Euler(n_iter=1).fit(**consumption(0))
    assert not model.result_.converged
    assert "Did not settle" in str(model.summary())


def test_a_step_is_shortened_where_newton_would_diverge():
    class Angle(MomentEstimator):
        def declare(self, X, y):
            return Condition(np.arctan(Parameter("centre", start=30) - y))

    y = np.linspace(1, 3, 101)
    assert Angle().fit(y, y).parameters_["centre"] == pytest.approx(2)


def declared(conditions, **data):
    def declare(self, X, y, Z=None):
        return conditions(X, y, Z)

    return type("Model", (MomentEstimator,), {"declare": declare})().fit(**data)


@pytest.mark.parametrize("term", [lambda x: np.sin(2 * x), np.square])
def test_a_parameter_that_a_function_could_replace_has_no_interval(term):
    x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    with pytest.warns(iv.WeakInstrumentWarning, match="could take its place"):
        model = declared(
            lambda X, y, _: Condition(y - Parameter("b") * term(X) - Unknown()(X), X),
            X=x,
            y=2 * term(x) + noise,
        )
    assert model.conf_int()["b"] == (-np.inf, np.inf)


def test_a_curve_in_a_comparison_is_not_biased_by_smoothing():
    y, (a, b) = np.random.default_rng(0).normal(size=5000), map(Parameter, "ab")
    model = declared(
        lambda X, y, _: [
            Condition(abs(0.9 - (y <= a)) * (y - a)),
            Condition(((y <= a) - 0.5) * ((y <= a) - 0.5) - b),
        ],
        X=y,
        y=y,
    )
    (exact,) = least_squares(lambda at: np.mean(abs(0.9 - (y <= at)) * (y - at)), [0.0]).x
    assert model.parameters_ == pytest.approx({"a": exact, "b": 0.25}, abs=2e-3)


@pytest.mark.filterwarnings("error")
def test_a_restriction_holds_and_a_derived_parameter_has_the_delta_method_error():
    a, b, c = Parameter("a"), Parameter("b"), Parameter("c")
    free, data = Line().fit(**line()), line()
    ratio = declared(lambda X, y, Z: [Condition(y - a - b * X, Z), Condition(c - a / b)], **data)
    level, slope = free.parameters_.values()
    gradient = np.array([1 / slope, -level / slope**2])
    assert ratio.parameters_["c"] == pytest.approx(level / slope, rel=1e-5)
    assert ratio.std_errors_["c"] ** 2 == pytest.approx(
        gradient @ free.covariance_ @ gradient, rel=1e-3
    )
    tied = declared(lambda X, y, Z: [Condition(y - a - b * X, Z), Condition(a + b - 3)], **data)
    direct = declared(lambda X, y, Z: Condition(y - (3 - b) - b * X, Z), **data)
    assert tied.parameters_["b"] == pytest.approx(direct.parameters_["b"], rel=1e-5)
    assert tied.std_errors_["a"] == pytest.approx(direct.std_errors_["b"], rel=1e-3)
    assert tied.overidentification_ == pytest.approx(direct.overidentification_, rel=1e-3)


class Restricted(iv.MomentEstimator):
    def declare(self, X, y, k, m, further):
        a, b = iv.Parameter("a"), iv.Parameter("b")
        residual = y - a * k - b * m - iv.Unknown("g")(X)
        ties = [iv.Condition(each) for each in FURTHER[further](a, b)]
        return [iv.Condition(residual, given=np.column_stack([k, m, X])), *ties]


FURTHER = [
    lambda a, b: [iv.Parameter("ratio") - a / b],
    lambda a, b: [a + b - 1],
    lambda a, b: [iv.Parameter("growth") - np.exp(a)],
    lambda a, b: [a - 1, a - 2],
]


def restricted(further, b=0.7, trend=0.0):
    k, m, w, noise = np.random.default_rng(0).normal(size=(4, 2000))
    return Restricted().fit(
        w, 0.3 * k + b * m + trend * w + np.sin(w) + noise, k=k, m=m, further=further
    )


@pytest.mark.parametrize("further", range(3))
def test_a_restriction_beside_a_function_leaves_the_data_their_say(further):
    model = restricted(further)
    assert [model.parameters_[name] for name in "ab"] == pytest.approx([0.3, 0.7], abs=0.05)
    assert model.std_errors_["a"] == pytest.approx(0.016 if further == 1 else 0.022, rel=0.15)


@pytest.mark.parametrize("b", [-0.7, 70])
def test_a_ratio_follows_its_denominator_anywhere(b):
    found = restricted(0, b).parameters_
    assert found["ratio"] == pytest.approx(found["a"] / found["b"], rel=1e-2)
    assert found["b"] == pytest.approx(b, abs=0.05)


def test_a_restriction_holds_beside_a_trend_that_dwarfs_the_noise():
    found = restricted(1, b=1.7, trend=1e4).parameters_
    assert found["a"] + found["b"] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("trend", [0, 1e4])
def test_restrictions_that_contradict_each_other_are_refused(trend):
    with pytest.raises(ValueError, match="contradict"):
        restricted(3, trend=trend)


def test_a_scale_that_two_parameters_share_needs_a_normalisation():
    class Scaled(iv.MomentEstimator):
        def declare(self, X, y):
            b, c, d = map(iv.Parameter, "bcd")
            return iv.Condition(np.exp(c) * y - np.exp(d + b * X), given=X)

    x = np.linspace(0, 1, 200)
    with pytest.raises(ValueError, match="shift of c and d"):
        Scaled().fit(x, np.exp(x))
