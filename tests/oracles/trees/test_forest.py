import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from oracles import Forest, Gini, Linear, PairingError, Quadratic, SoftVote, SquaredError


def sample(seed, n=300, columns=6):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 40, (n, columns)).astype(float)
    return X, np.sin(X[:, 0] / 5) + X[:, 1] / 20 + rng.normal(size=n), rng.random(n) + 0.1


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("depth", "leaves"), [(1, None), (4, None), (10, None), (None, 9), (3, 6)])
def test_regression_tree_equals_scikit_learns(seed, depth, leaves):
    X, y, weights = sample(seed)
    ours = Forest(max_depth=depth, max_leaves=leaves).on(X).minimize(Quadratic.around(y, weights))
    peer = DecisionTreeRegressor(max_depth=depth, max_leaf_nodes=leaves).fit(X, y, weights)
    assert ours.values == pytest.approx(peer.predict(X))
    assert ours.predict(X) == pytest.approx(ours.values)


@pytest.mark.parametrize("seed", range(4))
def test_gini_tree_equals_scikit_learns(seed):
    X, y, _ = sample(seed)
    ours = Forest(max_depth=3, criterion=Gini()).on(X, bound=2).minimize(Linear(1 - y))
    peer = DecisionTreeClassifier(max_depth=3).fit(X, np.sign(y - 1), np.abs(y - 1))
    assert ours.values == pytest.approx(2 * peer.predict(X))


@pytest.mark.parametrize("seed", range(4))
def test_linear_gain_finds_the_best_of_all_stumps(seed):
    X, y, _ = sample(seed)
    slopes = y - y.mean()
    sides = (X[:, :, None] > np.arange(-1, 40)).reshape(len(X), -1)
    best = -(np.abs(slopes @ sides) + np.abs(slopes @ ~sides)).max()
    stump = Forest(max_depth=1).on(X, bound=1).minimize(Linear(slopes))
    assert slopes @ stump.values == pytest.approx(best)


def test_soft_votes_are_the_regression_tree_with_the_surest_row_at_the_bound():
    X, y, _ = sample(0)
    fit = DecisionTreeRegressor(max_depth=2).fit(X, y).predict(X)
    votes = Forest(criterion=SoftVote()).on(X, bound=3).minimize(Linear(-y)).values
    assert votes == pytest.approx(3 * fit / np.abs(y).max())


def test_leaves_respect_min_leaf():
    X, y, _ = sample(0)
    ours = Forest(max_depth=5, min_leaf=25).on(X).minimize(Quadratic.around(y))
    peer = DecisionTreeRegressor(max_depth=5, min_samples_leaf=25).fit(X, y)
    assert ours.values == pytest.approx(peer.predict(X))


@pytest.mark.parametrize("missing_like", [-1.0, 1.0, 5.0])
def test_missing_values_go_to_the_side_that_suits_them(missing_like):
    X = np.array([0, 1, 2, 3, np.nan, np.nan])[:, None]
    y = np.array([-1, -1, 1, 1, missing_like, missing_like])
    tree = Forest(max_depth=1 + (missing_like == 5)).on(X).minimize(Quadratic.around(y))
    assert tree.predict(X) == pytest.approx(y)


def test_rows_of_zero_curvature_pull_on_their_leaf_but_never_stand_alone():
    X = np.arange(4.0)[:, None]
    objective = Quadratic(np.array([1.0, 0, 0, 1]), np.array([0.0, -3, 0, 1]))
    assert Forest().on(X).minimize(objective).values[[0, 1, 3]] == pytest.approx([3, 3, -1])


def test_a_forest_ignores_threads_units_and_the_order_of_rows_and_columns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 7))
    y, order = np.abs(X[:, 0]) + rng.normal(size=len(X)), rng.permutation(len(X))

    def values(X, y, **options):
        oracle = Forest(n_trees=5, max_depth=4, **options).on(X)
        return oracle.minimize(Quadratic.around(y), rng=np.random.default_rng(1)).values

    plain = values(X, y)
    assert np.array_equal(values(X, y, n_jobs=2), plain)
    assert values(X[order, ::-1] * 1e6 + 3, y[order] * 1e-6) * 1e6 == pytest.approx(plain[order])
    assert np.corrcoef(plain, np.abs(X[:, 0]))[0, 1] > 0.9


def test_bad_settings_are_named():
    with pytest.raises(ValueError, match="at most 4096 leaves"):
        Forest(max_depth=None)
    with pytest.raises(ValueError, match="max_bins"):
        Forest(max_bins=256)
    with pytest.raises(PairingError, match=r"SquaredError.*Linear"):
        Forest(criterion=SquaredError()).on(np.eye(2), bound=1).minimize(Linear(np.ones(2)))
