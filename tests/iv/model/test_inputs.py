"""Data as users hold it gives the clean result, or an error that names the cause."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

import iv
from oracles import PairingError, Simplex

N = 600
NESTED = [iv.Ensemble2IV, iv.Ensemble2IVL2, iv.NestedMinimaxIV]
ESTIMATORS = [iv.LinearIV, iv.EnsembleIV, iv.EnsembleIVStar, iv.EnsembleIVL2, iv.MinimaxIV, *NESTED]
rng = np.random.default_rng(0)
z, z2, age, hidden = rng.normal(size=(4, N))
region = rng.choice(["east", "north", "west"], N)
X = pd.DataFrame(
    {
        "price": z + hidden,
        "age": (10 * age).round(),
        "urban": (rng.random(N) < 0.5) * 1.0,
        "north": (region == "north") * 1.0,
        "west": (region == "west") * 1.0,
        "east": (region == "east") * 1.0,
    }
)
Z = pd.DataFrame({"cost": z})
BRIDGE = np.abs(X.price) + age + X.north + 2 * z2 + hidden
Y = (BRIDGE + hidden).rename("sales")


@pytest.fixture(params=ESTIMATORS)
def fit(request):
    def fit(X=X, y=Y, instruments=Z, rows=slice(None), options=None, **others):
        model = request.param(**{"endogenous": ["price"], "random_state": 0} | (options or {}))
        if request.param in NESTED:
            others |= {"bridge": BRIDGE.to_numpy()[rows] * 1.0, "bridge_instruments": z2[rows]}
        return model.fit(X, y, instruments=instruments, **others)

    return fit


def same(model, X_new, fit):
    assert model.predict(X_new) == pytest.approx(fit().predict(X), rel=1e-6, abs=1e-6)


def test_text_boolean_and_nullable_columns(fit):
    messy = X[["price"]].assign(age=X.age.astype("Int64"), urban=X.urban > 0, region=region)
    for frame in (
        messy,
        messy.astype({"region": pd.CategoricalDtype(["west", "east", "south", "north"])}),
        messy.astype({"age": object, "region": object, "urban": "boolean"}),
        pl.DataFrame({name: column.tolist() for name, column in messy.items()}),
    ):
        same(fit(frame), frame, fit)


def test_arrays_and_positions(fit):
    same(fit(X.to_numpy(), Y.tolist(), z, options={"endogenous": [0]}), X.to_numpy(), fit)


def test_column_order(fit):
    same(fit(), X.iloc[:, ::-1], fit)
    same(fit(X.iloc[:, ::-1]), X, fit)


def test_repeated_controls_and_instruments(fit):
    same(fit(instruments=X[["age", "urban"]].assign(cost=z, again=2 * z)), X, fit)
    padded = X.assign(one=0.1, total=X.age + X.urban)
    same(fit(padded), padded, fit)


@pytest.mark.parametrize(("scale", "shift"), [(3e4, 5e4), (1e-6, 0)])
def test_units(fit, scale, shift):
    rescaled = X * [1e5, 1e-4, 1, 7, 1, 1] + 3
    model = fit(rescaled, Y * scale + shift, Z * 1e-7)
    assert (model.predict(rescaled) - shift) / scale == pytest.approx(fit().predict(X), abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_any_mix_of_row_order_column_order_dtypes_and_units(fit, seed):
    rng = np.random.default_rng(seed)
    rows, scale = rng.permutation(N), 10 ** rng.uniform(-4, 4)
    mixed = X.assign(price=X.price * 10 ** rng.uniform(-4, 4))
    kinds = {"age": ["int16", "float32", "Int64"], "urban": [bool, "uint8", "boolean"]}
    mixed = mixed.astype({name: options[rng.integers(3)] for name, options in kinds.items()})
    mixed = mixed.iloc[:, rng.permutation(X.shape[1])]
    outcome = [Y.iloc[rows], Y.iloc[rows].to_frame(), Y.to_numpy()[rows, None]][seed]
    model = fit(mixed.iloc[rows], outcome * scale, Z.iloc[rows], rows)
    assert model.predict(mixed) / scale == pytest.approx(fit().predict(X), abs=1e-4)


def test_inputs_are_never_modified(fit):
    arrays = [X.to_numpy().copy(), Y.to_numpy().copy(), z.copy(), np.linspace(1, 2, N)]
    for array in arrays:
        array.flags.writeable = False
    model = fit(*arrays[:3], sample_weight=arrays[3], options={"endogenous": [0]})
    assert np.isfinite(model.predict(arrays[0])).all()


def test_fits_in_parallel_threads_do_not_interfere(fit):
    outcomes = [Y + k * X.age for k in range(4)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda y: fit(y=y).predict(X), outcomes))
    assert np.array_equal(together, [fit(y=y).predict(X) for y in outcomes])


def test_a_row_of_zero_weight_has_no_effect(fit):
    weights = np.arange(N) >= 50
    spoiled = fit(
        X.mask(~X.index.to_frame()[0].ge(50), axis=0), Y.where(weights, 1e12), sample_weight=weights
    )
    assert spoiled.predict(X) == pytest.approx(
        fit(X[50:], Y[50:], Z[50:], slice(50, None)).predict(X)
    )


def test_seeds_clones_and_pickles_reproduce_the_fit(fit):
    model = fit()
    assert np.array_equal(fit().predict(X), model.predict(X))
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    assert clone(model).get_params() == model.get_params()


@pytest.mark.filterwarnings("ignore::iv.WeakInstrumentWarning")
def test_48_rows_give_a_usable_fit(fit):
    fitted = fit(X[:48], Y[:48], Z[:48], slice(48)).predict(X)
    assert np.mean((fitted - fit().predict(X)) ** 2) < Y.var()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"y": Y[:-1]}, "y has 599 rows, but X has 600"),
        ({"y": Y[::-1]}, "index of y does not match that of X"),
        ({"X": X.assign(age=X.age.where(X.index > 2))}, "'age' of X is missing.* 3 of the rows"),
        (
            {"instruments": Z.assign(cost=np.where(X.index > 0, z, np.inf))},
            "'cost' of instruments.*infinite in 1",
        ),
        ({"y": np.ma.masked_less(Y.to_numpy(), Y.min() + 1e-9)}, "y is missing.* 1 of"),
        (
            {"X": X.assign(region=np.where(X.index > 1, region, None))},
            "'region' of X is missing.* 2 of",
        ),
        ({"instruments": None}, "fit needs instruments="),
        ({"instruments": np.full(N, 0.1)}, "instruments are constant"),
        ({"instruments": Z.assign(other=3 * X.price)}, "'price' of X is among.*endogenous="),
        ({"options": {"endogenous": ["prize"]}}, "lists 'prize', but X has"),
        ({"X": X.assign(price=1.0)}, "'price' of X is constant"),
        ({"X": X.assign(age=X.age.astype(str))}, "'age' of X holds numbers as text"),
        ({"X": X.assign(day=pd.Timestamp("2020-01-01"))}, "'day' of X has the type Datetime"),
        ({"X": X.assign(day=["2020-01-01", "2020-01-02"] * 300)}, "'day' of X holds dates as text"),
        ({"X": X.assign(person=[f"p{i}" for i in range(N)])}, "600 rows are too few"),
        ({"y": X[["age", "urban"]]}, "y must be one column"),
        ({"sample_weight": -np.ones(N)}, "sample_weight is negative in 600"),
    ],
)
def test_bad_input_names_its_cause(fit, changes, cause):
    with pytest.raises(ValueError, match=cause):
        fit(**changes)


def test_bad_input_to_predict_names_its_cause(fit):
    frame = X[["price"]].assign(region=region)
    model = fit(frame)
    with pytest.raises(ValueError, match=r"lacks the columns \['region'\]"):
        model.predict(X)
    with pytest.raises(ValueError, match="'region' of X has the category 'south'"):
        model.predict(frame.assign(region="south"))


def test_a_noise_instrument_warns_with_the_statistic(fit):
    with pytest.warns(iv.WeakInstrumentWarning, match=r"F is \d"):
        fit(instruments=np.random.default_rng(1).normal(size=N))


@pytest.mark.parametrize("estimator", ESTIMATORS[:5])
def test_binary_treatment_and_instrument_give_the_wald_ratio(estimator):
    offered = z > 0
    treated = offered + hidden > 0.5
    y = 2 * treated + hidden
    wald = np.cov(y, offered)[0, 1] / np.cov(treated, offered)[0, 1]
    model = estimator(random_state=0).fit(treated, y, instruments=offered)
    assert np.diff(model.predict([0, 1])) == pytest.approx(wald, rel=1e-5)


@pytest.mark.parametrize("estimator", NESTED)
def test_cells_that_no_moment_reads_may_be_missing(estimator):
    p, q = np.arange(N) < 400, np.arange(N) >= 200

    def fitted(y, cost, outer):
        model = estimator(endogenous=["price"], random_state=0)
        model.fit(X, y, instruments=cost, bridge=BRIDGE, bridge_instruments=outer, subsets=(p, q))
        return model.predict(X)

    gaps = fitted(Y.where(p), np.where(q, z, np.nan), np.where(p, z2, np.nan))
    assert np.array_equal(gaps, fitted(Y, z, z2))
    with pytest.raises(ValueError, match="'sales' of y is missing"):
        fitted(Y.where(q), z, z2)


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"learner": LinearRegression()}, PairingError, "needs a classifier"),
        ({"adversary": Simplex(3)}, PairingError, "adversary must be a function class"),
        ({"bound": -1}, ValueError, "bound must be a positive"),
        ({"dynamics": "fast"}, ValueError, "dynamics must be one of"),
        ({"n_iter": 0}, ValueError, "n_iter"),
    ],
)
def test_bad_parameters_name_their_cause(options, error, cause):
    with pytest.raises(error, match=cause):
        iv.EnsembleIV(**options).fit(X.price, Y, instruments=Z)


@pytest.mark.parametrize("estimator", [iv.EnsembleIV, iv.EnsembleIVL2])
def test_the_spelling_of_a_level_does_not_matter(estimator):
    group = np.random.default_rng(0).choice(list("bcdefghij"), N)
    y = X.price * np.where(group == "j", 6, 1) + hidden
    fits = []
    for name in "aj":
        frame = X[["price"]].assign(group=np.where(group == "j", name, group))
        fits.append(
            estimator(endogenous="price", random_state=0)
            .fit(frame, y, instruments=Z)
            .predict(frame)
        )
    assert fits[0] == pytest.approx(fits[1], abs=1e-6)


@pytest.mark.parametrize("estimator", [iv.LinearIV, iv.EnsembleIV, iv.MinimaxIV])
def test_an_endogenous_text_column(estimator):
    rng = np.random.default_rng(0)
    offered, noise = rng.integers(0, 3, 5000), rng.normal(size=5000)
    taken, names = np.where(noise > 1, 2, offered), np.array(["a", "b", "c"])
    model = estimator(random_state=0)
    model.fit(
        pd.DataFrame({"arm": names[taken]}),
        3 * (taken == 1) + noise,
        instruments=pd.Series(names[offered]),
    )
    assert model.predict(pd.DataFrame({"arm": names})) == pytest.approx([0, 3, 0], abs=0.15)


def test_a_control_that_is_dropped_as_nearly_collinear_is_named():
    year = 2000.0 + np.arange(N) % 20
    powers = X[["price"]].assign(**{f"year{k}": year**k for k in range(1, 5)})
    with pytest.warns(UserWarning, match="'year4' of X, which is all but a linear"):
        iv.LinearIV(endogenous="price").fit(powers, Y, instruments=Z)


def test_a_bridge_level_outside_its_subset_is_named():
    p = np.arange(N) < 400
    bridge = pd.DataFrame({"a": BRIDGE, "site": np.where(p, region, "abroad")})
    model = iv.Ensemble2IV(endogenous="price", bridge_endogenous="a", random_state=0)
    with pytest.warns(UserWarning, match="'site' of bridge, which has a value"):
        model.fit(X, Y, instruments=Z, bridge=bridge, bridge_instruments=z2, subsets=(p, p | ~p))


@pytest.mark.filterwarnings("error")
def test_an_instrument_that_acts_through_a_control_is_not_weak():
    price = z * age + 0.5 * hidden
    iv.EnsembleIV(endogenous=[0], random_state=0).fit(
        np.c_[price, age], price + hidden, instruments=z
    )
