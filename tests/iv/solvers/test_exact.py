"""With exact oracles, every estimator reaches the optimum that cvxpy finds on its own."""

import cvxpy as cp
import numpy as np
import pytest
from sklearn.preprocessing import SplineTransformer

import iv
from benchmarks.designs import nested, single
from oracles import Ball, Box, Features

N, RADIUS = 150, 0.6
pytestmark = pytest.mark.filterwarnings("ignore::iv.WeakInstrumentWarning")
SPLINES = SplineTransformer(n_knots=3, degree=2)
CRITIC_SPLINES = SplineTransformer(n_knots=5, degree=2)
CASES = [
    (iv.EnsembleIV, {"bound": 0.4}, False),
    (iv.EnsembleIVStar, {"bound": 0.4}, False),
    *[(iv.EnsembleIVL2, {"mu": mu}, False) for mu in (0.1, 0.001)],
    *[(iv.Ensemble2IV, {"bound": 0.4}, subsetted) for subsetted in (False, True)],
    *[(iv.Ensemble2IVL2, {"mu": (0.01, 0.001)}, subsetted) for subsetted in (False, True)],
]


def violation(residual, features, weights, constrained):
    """max over f = features @ θ of Σ w·(2·residual·f − f²), by duality, as a cvxpy expression."""
    root = np.linalg.cholesky(features.T * weights @ features)
    moments = (features.T * weights) @ residual
    if not constrained:
        return cp.sum_squares(np.linalg.inv(root) @ moments)
    excess = cp.Variable(features.shape[1])
    return cp.sum_squares(np.linalg.inv(root) @ (moments - excess)) + 2 * RADIUS * cp.norm2(excess)


def stated_objective(functions, data, masks, weights, mu, constrained):
    total, left = 0, data["y"]
    instruments = [data[name] for name in ("bridge_instruments", "instruments") if name in data]
    for g, Z, mask, ridge in zip(
        functions, instruments, masks, np.broadcast_to(mu, len(masks)), strict=True
    ):
        features = CRITIC_SPLINES.fit(Z[mask]).transform(Z)
        total += violation(left - g, features, weights * mask / (weights @ mask), constrained)
        total += ridge * weights @ cp.square(g) / weights.sum()
        left = g
    return total


@pytest.mark.parametrize("constrained", [False, True], ids=["span critic", "ball critic"])
@pytest.mark.parametrize(("estimator", "limit", "subsetted"), CASES)
def test_default_dynamics_reach_the_optimum(estimator, limit, subsetted, constrained):
    is_nested = estimator.__name__.startswith("Ensemble2")
    data = (nested("linear", 1, N, 1) if is_nested else single("1z", "abs", 1, N)).arguments
    regressors = [data[name] for name in ("bridge", "X") if name in data]
    everything = np.ones(N, bool)
    masks = (
        [np.arange(N) < 100, np.arange(N) >= 40] if subsetted else [everything] * len(regressors)
    )
    weights, mu = np.random.default_rng(0).random(N) + 0.5, limit.get("mu", 0)

    read = [everything, everything if mu else masks[-1]][-len(regressors) :]
    bases = [SPLINES.fit(X[rows]).transform(X) for X, rows in zip(regressors, read, strict=True)]
    functions = [basis @ cp.Variable(basis.shape[1]) for basis in bases]
    within = [] if mu else [cp.abs(g[rows]) <= 0.4 for g, rows in zip(functions, read, strict=True)]
    objective = stated_objective(functions, data, masks, weights, mu, constrained)
    optimum = cp.Problem(cp.Minimize(objective), within).solve(cp.CLARABEL)

    critic = Features(CRITIC_SPLINES, (lambda k: Ball(k, RADIUS)) if constrained else None)
    model = estimator(learner=Features(SPLINES), adversary=critic, baseline="zero", **limit)
    model.fit(**data, sample_weight=weights, **({"subsets": masks} if subsetted else {}))
    fitted = [model.predict_bridge(data["bridge"])] if is_nested else []
    fitted = [cp.Constant(values) for values in [*fitted, model.predict(data["X"])]]
    reached = cp.Problem(
        cp.Minimize(stated_objective(fitted, data, masks, weights, mu, constrained))
    )
    assert reached.solve(cp.CLARABEL) == pytest.approx(optimum, abs=1e-6)
    assert model.result_.upper * model.scale_**2 == pytest.approx(optimum, abs=1e-6)
    assert model.result_.certified
    assert model.result_.converged
    if not mu:
        assert all(
            np.abs(g.value[rows]).max() <= 0.4 + 1e-6 for g, rows in zip(fitted, read, strict=True)
        )


def test_a_users_own_constraint_is_in_the_units_of_y():
    data = single("1z", "abs", 0, 500).arguments
    learner = Features(SPLINES, lambda k: Box(k, 50, 150))
    model = iv.EnsembleIV(learner=learner, adversary=Features(CRITIC_SPLINES))
    fitted = model.fit(**data | {"y": 100 + 500 * data["y"]}).predict(data["X"])
    assert 50 - 1e-6 <= fitted.min() < fitted.max() <= 150 + 1e-6
    assert model.result_.converged


def test_integer_weights_repeat_rows():
    data = single("1z", "sin", 0, 300).arguments
    counts = np.random.default_rng(0).integers(0, 4, 300)
    model = iv.EnsembleIVL2(learner=Features(SPLINES), adversary=Features(CRITIC_SPLINES), mu=0.01)
    weighted = model.fit(**data, sample_weight=counts).predict(data["X"])
    repeated = {name: values.repeat(counts, axis=0) for name, values in data.items()}
    assert model.fit(**repeated).predict(data["X"]) == pytest.approx(weighted)
