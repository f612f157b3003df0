import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

import boosting as b
from benchmarks import minimax_designs as designs
from benchmarks.minimax import risk_ratio, worst_risk
from games import verify
from oracles import Box, CappedSimplex, Features, Splines

X, Y, GROUPS = designs.regression(0, 3000)
TEST = designs.regression(0, 30_000)
SETS = [
    b.WorstSubgroup(),
    b.WorstSubgroup(excess=True),
    b.WorstShare(0.7),
    b.ChiSquareBall(0.1),
    b.KLBall(0.05),
]


def direct(over, X, y, groups, weights):
    """The optimum, from each risk's textbook dual."""
    f = X @ cp.Variable(X.shape[1]) + cp.Variable()
    losses = cp.logistic(cp.multiply(1.0 - 2 * y, f)) if y.dtype == bool else (y - f) ** 2
    level, above, w = cp.Variable(), cp.Variable(len(y)), weights / weights.sum()
    limits = [above >= losses - level]
    if isinstance(over, b.WorstSubgroup):
        risks = [w * (groups == k) / w[groups == k].sum() @ losses for k in range(3)]
        least = [cp.Problem(cp.Minimize(each)).solve() if over.excess else 0 for each in risks]
        worst, limits = cp.maximum(*(a - c for a, c in zip(risks, least, strict=True))), []
    elif isinstance(over, b.WorstShare):
        worst = level + w @ cp.pos(above) / over.share
    elif isinstance(over, b.ChiSquareBall):
        worst, limits = (
            level + (1 + over.radius) ** 0.5 * cp.norm(cp.multiply(w**0.5, above)),
            [*limits, above >= 0],
        )
    else:
        heat, ratios = cp.Variable(), cp.Variable(len(y))
        limits += [cp.ExpCone(above, heat * np.ones(len(y)), ratios), w @ ratios <= heat]
        worst = level + heat * over.radius
    return cp.Problem(cp.Minimize(worst), limits).solve(cp.CLARABEL)


@pytest.mark.parametrize("over", SETS, ids=repr)
@pytest.mark.parametrize("kind", [b.WorstCaseRegressor, b.WorstCaseClassifier])
def test_a_line_reaches_cvxpys_optimum(kind, over):
    x, y, groups, weights = X[:400, :5], Y[:400], GROUPS[:400], 1.0 + np.arange(400) % 3
    y = y > 0 if kind is b.WorstCaseClassifier else y
    model = kind(over=over, learner=Features()).fit(x, y, weights, groups)
    assert (model.result_.certified, model.result_.converged) == (True, True)
    assert model.worst_risk_ == pytest.approx(
        direct(over, x, y, groups, weights), rel=1e-6, abs=1e-6
    )
    if kind is b.WorstCaseRegressor:
        assert verify(model.game_, model.result_)
        assert model.predict(x) == pytest.approx(model.result_.x.values)


@pytest.mark.parametrize(
    "name",
    ["3 subgroups in conflict", "3 in conflict, classes", "Worst tenth, skewed", "χ² ball, skewed"],
)
def test_trees_beat_a_plain_fit_on_new_rows(name):
    assert risk_ratio(name, 10_000, seeds=[0]) < 0.97


def test_trees_lose_little_where_nothing_conflicts():
    assert risk_ratio("3 alike, one noisy", 4000, seeds=range(3)) < 1.02


@pytest.mark.parametrize("copies", [1, 12])
def test_the_reported_risk_is_held_out_however_deep_the_trees(copies):
    rows = np.tile(np.arange(3000), copies)
    model = b.WorstCaseRegressor(max_depth=8, min_leaf=1, random_state=0).fit(
        X[rows], Y[rows], subgroups=GROUPS[rows]
    )
    assert 0.85 < model.worst_risk_ / worst_risk(model, b.WorstSubgroup(), *TEST) < 1.4


def test_excess_risk_ignores_a_subgroup_that_is_only_noisy():
    rng, noisy = np.random.default_rng(0), np.arange(20_000) % 2
    x, y = rng.normal(size=(20_000, 1)), 2 * noisy + (1 + 3 * noisy) * rng.normal(size=20_000)
    for excess, level in (False, 1.9), (True, 1):
        model = b.WorstCaseRegressor(over=b.WorstSubgroup(excess), random_state=0).fit(
            x, y, subgroups=noisy
        )
        assert model.predict(x).mean() == pytest.approx(level, abs=0.25)


@pytest.mark.parametrize("learner", [Ridge(), Splines(), LogisticRegression()], ids=repr)
def test_other_learners_beat_a_plain_fit_too(learner):
    is_classifier = isinstance(learner, LogisticRegression)
    y, test = (Y > 0, (TEST[0], TEST[1] > 0, TEST[2])) if is_classifier else (Y, TEST)
    kind = b.WorstCaseClassifier if is_classifier else b.WorstCaseRegressor
    fits = (
        kind(over=over, learner=learner, random_state=0).fit(X, y, subgroups=GROUPS)
        for over in (None, b.WorstShare(1))
    )
    ours, plain = (worst_risk(each, b.WorstSubgroup(), *test) for each in fits)
    assert ours < 0.95 * plain


def test_a_users_set_acts_as_the_built_in_one():
    x, y, _ = designs.skewed(0, 10_000)
    sets = (
        b.WorstShare(0.3),
        lambda rows: CappedSimplex(len(rows.y), rows.weights / 0.3),
        b.WorstShare(1),
    )
    fits = [b.WorstCaseRegressor(over=each, random_state=0).fit(x, y) for each in sets]
    built_in, own, plain = (worst_risk(each, sets[0], *designs.skewed(0, 50_000)) for each in fits)
    assert own == pytest.approx(built_in, rel=0.03)
    assert own < plain


def test_a_subgroup_of_one_row_does_not_take_over():
    groups, y = np.where(np.arange(3000), GROUPS, 9), np.where(np.arange(3000), Y, 15)
    with pytest.warns(UserWarning, match="under 20 rows.*subgroup=9"):
        model = b.WorstCaseRegressor(random_state=0).fit(X, y, subgroups=groups)
    without = b.WorstCaseRegressor(random_state=0).fit(X, Y, subgroups=GROUPS)
    risks = [worst_risk(each, b.WorstSubgroup(), *TEST) for each in (model, without)]
    assert risks[0] < 1.1 * risks[1]
    with pytest.raises(ValueError, match="subgroup=9 has 1 rows"):
        b.WorstCaseRegressor(over=b.WorstSubgroup(True)).fit(X, y, subgroups=groups)


@pytest.mark.parametrize("excess", [False, True])
def test_three_classes_and_a_subgroup_with_only_one(excess):
    y = np.where(GROUPS == 2, 0, np.digitize(Y, [-1, 1]))
    model = b.WorstCaseClassifier(over=b.WorstSubgroup(excess), random_state=0).fit(
        X, y, subgroups=GROUPS
    )
    assert model.predict_proba(X).shape == (3000, 3)
    assert model.worst_risk_ < np.log(3)


def test_the_summary_keeps_names_as_text_and_the_model_pickles():
    groups = pd.DataFrame({"<b>": np.array(["$a$", "b", "c"])[GROUPS], "tall": X[:, 0] > 0})
    model = pickle.loads(pickle.dumps(b.WorstCaseRegressor().fit(X, Y, subgroups=groups)))
    table = model.summary().to_frame()
    assert table.name[1] == "Risk: <b>=$a$"
    assert table.rows[1:].sum() == 6000
    assert table.value[1:].max() == model.worst_risk_
    assert "&lt;b&gt;" in model.summary()._repr_html_()
    assert model.plot().get_yticklabels()[1].get_text() == table.name[1]


def test_a_classifier_that_cannot_beat_a_guess_says_so():
    with pytest.warns(UserWarning, match="below that of a guess"):
        b.WorstCaseClassifier(over=b.WorstShare(0.05)).fit(X, Y > 0)


@pytest.mark.parametrize(
    ("over", "groups", "cause"),
    [
        (b.WorstSubgroup(), None, "subgroups="),
        (None, Y, "limit is 200"),
        (None, np.where(Y > 0, 1, np.nan), "missing"),
        (None, GROUPS[1:], "2999 rows"),
        (b.WorstShare, None, "over must be a set"),
        (lambda rows: Box(len(rows.y), 0, 1), None, "sum to 1"),
    ],
)
def test_bad_input_names_the_cause(over, groups, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        b.WorstCaseRegressor(over=over).fit(X, Y, subgroups=groups)


def test_the_small_levels_of_a_lone_category_are_learned():
    rng, level = np.random.default_rng(0), np.arange(160) % 20
    x, effects = pd.DataFrame({"level": pd.Categorical(level)}), 2 * rng.normal(size=20)
    model = b.WorstCaseRegressor(random_state=0).fit(x, effects[level] + rng.normal(size=160) / 2)
    assert np.mean((model.predict(x) - effects[level]) ** 2) < 0.2 * effects.var()
