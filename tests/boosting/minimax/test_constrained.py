import cvxpy as cp
import numpy as np
import pytest
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression, Ridge

import boosting as b
from benchmarks import minimax_designs as designs
from benchmarks.minimax import scored
from oracles import Features

pytestmark = pytest.mark.filterwarnings("error::boosting.ConstraintWarning")
X, Y, GROUPS = designs.hiring(0, 12_000)
TEST = designs.hiring(0, 60_000)


def fit(constraint, x=X, y=Y, groups=GROUPS, **options):
    return b.ConstrainedClassifier(constraint=constraint, random_state=0, **options).fit(
        x, y, subgroups=groups
    )


@pytest.mark.parametrize("learner", [None, Features(), Ridge(), LogisticRegression()], ids=repr)
@pytest.mark.parametrize("odds", [False, True])
def test_predict_keeps_the_bounds_on_new_rows(odds, learner):
    model = fit((b.EqualizedOdds if odds else b.DemographicParity)(0.02), learner=learner)
    error, gap = scored(model.predict(TEST[0]), *TEST[1:], odds)
    assert gap < 0.065  # the bound, and three standard errors
    assert error < 0.37 < TEST[1].mean()
    assert (
        scored(fit(b.DemographicParity(1), learner=learner).predict(TEST[0]), *TEST[1:], odds)[1]
        > 0.2
    )


def test_the_error_is_near_that_of_the_best_fair_rule():
    """With equal subgroups whose skills differ by a shift, that rule takes each one's better
    half."""
    rng = np.random.default_rng(0)
    groups, (skill, luck) = rng.integers(2, size=60_000), rng.normal(size=(2, 60_000))
    x, y = np.column_stack([skill, groups]), skill + groups - 0.5 + luck > 0
    model = fit(b.DemographicParity(0), x[:20_000], y[:20_000], groups[:20_000])
    assert np.mean((model.predict(x) != y)[20_000:]) == pytest.approx(
        np.mean(((skill > 0) != y)[20_000:]), abs=0.005
    )


def test_a_cap_on_false_positives_gives_neyman_and_pearsons_test():
    y = np.arange(20_000) % 2
    x = np.random.default_rng(0).normal(size=(20_000, 1)) + 2 * y[:, None]
    model, grid = (
        fit(b.FalsePositiveRate(0.02), x, y, None),
        norm.ppf(np.linspace(1e-4, 1 - 1e-4, 5000))[:, None],
    )
    assert model.predict(grid).mean() == pytest.approx(0.02, abs=0.004)
    assert model.predict(grid + 2).mean() == pytest.approx(norm.sf(norm.isf(0.02) - 2), abs=0.04)


def test_overlapping_subgroups():
    groups = np.column_stack([GROUPS, X[:, 3] > 0])
    chosen = fit(b.DemographicParity(0.02), groups=groups).predict(TEST[0])
    for column in TEST[2], 1 * (TEST[0][:, 3] > 0):
        assert scored(chosen, TEST[1], column, False)[1] < 0.05


def test_a_users_linear_constraint_in_its_own_units():
    def budget(rows):
        return [
            b.Rate("Spending", rows.weights > 0, high=200, times=1000 * np.exp(rows.X[:, 0] / 2))
        ]

    spent = fit(budget).predict(TEST[0]) * 1000 * np.exp(TEST[0][:, 0] / 2)
    assert spent.mean() == pytest.approx(200, rel=0.08)


def test_a_line_is_cvxpys_optimum_at_its_own_gap_in_mean_scores():
    x, y, groups = X[:2000], Y[:2000], GROUPS[:2000]
    scores = fit(b.DemographicParity(0.02), x, y, groups, learner=Features()).decision_function(x)
    contrast, f = (
        groups / groups.sum() - (1 - groups) / (1 - groups).sum(),
        x @ cp.Variable(14) + cp.Variable(),
    )
    problem = cp.Problem(
        cp.Minimize(cp.sum_squares(2 * y - 1 - f) / 2000), [contrast @ f <= contrast @ scores]
    )
    assert np.var(2 * y - 1 - scores) == pytest.approx(problem.solve(cp.CLARABEL), abs=1e-6)
    assert scored(scores > 0, y, groups, False)[1] <= 0.02


def test_columns_of_few_values_cannot_hide_a_violation():
    with pytest.warns(b.ConstraintWarning, match="one class for nearly every row"):
        model = fit(b.DemographicParity(0.02), GROUPS[:, None])
    assert len(set(model.predict([[0], [1]]))) == 1


def test_bounds_that_contradict_each_other_are_named():
    def eager(rows):
        return [b.Rate("Positive rate", np.ones(len(rows.y), bool), low=0.9)]

    with pytest.warns(b.ConstraintWarning, match="not met: .*ositive rate"):
        fit([eager, b.FalsePositiveRate(0.05)])


def test_a_subgroup_of_one_row_has_a_bound_with_no_rows():
    with pytest.warns(b.ConstraintWarning, match="no rows.*subgroup=7"):
        model = fit(b.EqualizedOdds(0.02), groups=np.where(np.arange(12_000), GROUPS, 7))
    error, gap = scored(model.predict(TEST[0]), *TEST[1:], True)
    assert error < 0.3
    assert gap < 0.06


def test_forgetting_the_subgroups_is_not_silent():
    with pytest.raises(ValueError, match="subgroups="):
        fit(b.DemographicParity(), groups=None)
    with pytest.warns(b.ConstraintWarning, match="No bound applies"):
        fit(None, groups=None)


def test_a_score_of_few_levels_still_gives_a_useful_classifier():
    rng = np.random.default_rng(0)
    groups, (skill, luck) = rng.integers(2, size=20_000), rng.normal(size=(2, 20_000))
    level = np.digitize(skill, norm.ppf(np.arange(1, 8) / 8))
    x, y = np.column_stack([level, groups]), skill + groups - 0.3 + luck > 0
    error, gap = scored(fit(b.DemographicParity(0.02), x, y, groups).predict(x), y, groups, False)
    assert error < 0.32
    assert gap <= 0.02


def test_oversampling_does_not_flatter_the_summary():
    rows = np.r_[np.arange(3000), np.flatnonzero(Y[:300]).repeat(10), 0]
    y = np.append(Y[rows[:-1]], ~Y[0])  # and one pair of equal rows disagrees
    model = fit(b.DemographicParity(1), X[rows], y, GROUPS[rows], max_depth=6)
    weights = np.where(TEST[1], y.mean() / TEST[1].mean(), (1 - y.mean()) / (1 - TEST[1].mean()))
    error = np.mean(weights * (model.predict(TEST[0]) != TEST[1]))
    assert model.summary().table["value"][1] == pytest.approx(error, abs=0.04)


def test_the_staged_scores_end_at_the_models():
    model = fit(b.DemographicParity(0.02))
    *_, last = model.staged_decision_function(TEST[0][:500])
    assert last == pytest.approx(model.decision_function(TEST[0][:500]))


def test_numbers_are_no_mask_and_a_line_takes_no_gaps():
    with pytest.raises(ValueError, match="boolean arrays"):
        fit(lambda rows: [b.Rate("False positives", 1 - rows.y, high=0.05)])
    with pytest.raises(ValueError, match="column 0 of X is missing"):
        fit(None, np.where(X > 3, np.nan, X), learner=Features())
