"""The textbook dynamics against a transcription of the published formulas."""

from functools import partial
from itertools import islice

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import iv
from benchmarks.designs import nested, single
from benchmarks.textbook import textbook_rounds
from oracles import Forest, Gini

ROUNDS = 12
REGRESSOR = partial(DecisionTreeRegressor, max_depth=2, random_state=0)
CLASSIFIER = partial(DecisionTreeClassifier, max_depth=2, random_state=0)
CASES = [
    (iv.EnsembleIV, {"bound": 2.0}, False),
    (iv.EnsembleIVStar, {"bound": 2.0}, False),
    (iv.EnsembleIVL2, {"mu": 0.5}, False),
    *[(iv.Ensemble2IV, {"bound": 2.0}, subsetted) for subsetted in (False, True)],
    *[(iv.Ensemble2IVL2, {"mu": (0.7, 0.9)}, subsetted) for subsetted in (False, True)],
]


@pytest.mark.filterwarnings("ignore::iv.WeakInstrumentWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(("estimator", "limit", "subsetted"), CASES)
def test_every_round_equals_the_formulas(estimator, limit, subsetted, compiled):
    is_nested = estimator.__name__.startswith("Ensemble2")
    data = (nested("linear", 0, 400, 2) if is_nested else single("5x", "abs", 0, 400, 2)).arguments
    # On a coarse grid every value has its own bin, so both kinds of tree see the same splits.
    data = {
        name: values * 3 + 1 if name == "y" else (4 * values).round().clip(-6, 6)
        for name, values in data.items()
    }
    regressors = [data[name] for name in ("bridge", "X") if name in data]
    instruments = [data[name] for name in ("bridge_instruments", "instruments") if name in data]
    masks = [np.arange(400) < 250, np.arange(400) >= 100] if subsetted else None
    learner = REGRESSOR if "mu" in limit else CLASSIFIER
    expected = textbook_rounds(
        data["y"],
        regressors,
        instruments,
        learner,
        REGRESSOR,
        bound=limit.get("bound"),
        mu=list(np.broadcast_to(limit["mu"], len(regressors))) if "mu" in limit else None,
        masks=masks,
        shares=(0.1, 0.3, 0.5, 0.7, 0.9) if estimator is iv.EnsembleIVStar else (),
    )
    learners, critics = map(np.array, zip(*islice(expected, ROUNDS), strict=True))

    parts = {"learner": learner(), "adversary": REGRESSOR()}
    if compiled:
        parts = {
            "learner": Forest(criterion=None if "mu" in limit else Gini()),
            "adversary": Forest(),
        }
    read = np.ones_like(critics[0], bool) if masks is None else np.array(masks)
    for rounds in range(1, ROUNDS + 1):
        model = estimator(dynamics="textbook", n_iter=rounds, **parts, **limit)
        arguments = data | ({"subsets": masks} if subsetted else {})
        critic = model.fit(**arguments).play(**arguments).result.y
        mean_learners, mean_critics = learners[:rounds].mean(axis=0), critics[:rounds].mean(axis=0)
        assert model.predict(data["X"]) == pytest.approx(mean_learners[-1], abs=1e-9)
        assert critic.values[read.ravel()] == pytest.approx(mean_critics[read], abs=1e-9)
        if is_nested:
            assert model.predict_bridge(data["bridge"]) == pytest.approx(mean_learners[0], abs=1e-9)


def test_a_textbook_run_that_blows_up_says_so():
    with pytest.warns(ConvergenceWarning, match="worse than g = 0"):
        iv.EnsembleIVL2(dynamics="textbook", mu=1e-3, n_iter=20).fit(
            **single("1z", "abs", 0).arguments
        )
