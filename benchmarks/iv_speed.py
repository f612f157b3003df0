"""Default fits against 100 rounds of the textbook loop on scikit-learn forests, on one thread.

Times are CPU seconds, and the forests are nnpiv's defaults.
Its rounds all cost the same, so ten are timed, and count ten times.
"""

import time
import warnings
from functools import partial
from itertools import islice, product

from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from threadpoolctl import threadpool_limits

import iv
from benchmarks.designs import Design, nested, single
from benchmarks.textbook import textbook_rounds
from benchmarks.timing import header, row, timed

SMALL = {"max_depth": 2, "min_samples_leaf": 40, "min_impurity_decrease": 0.001}
REGRESSOR = partial(RandomForestRegressor, 40, **SMALL)
CLASSIFIER = partial(RandomForestClassifier, 5, bootstrap=False, **SMALL)
HULL_FIT = partial(
    RandomForestRegressor, 5, bootstrap=False, **SMALL | {"min_impurity_decrease": 1e-4}
)
NAMES = ("EnsembleIV", "EnsembleIVStar", "EnsembleIVL2", "Ensemble2IV", "Ensemble2IVL2")


def play_textbook(name: str, design: Design) -> None:
    data = design.arguments
    regressors = [data[key] for key in ("bridge", "X") if key in data]
    instruments = [data[key] for key in ("bridge_instruments", "instruments") if key in data]
    if name.endswith("L2"):
        mu = (5 / len(data["y"]) ** 0.4) ** 2
        parts = {"learner": REGRESSOR, "adversary": REGRESSOR, "mu": [mu] * len(regressors)}
    elif name.endswith("Star"):
        shares = (0.1, 0.3, 0.5, 0.7, 0.9)
        parts = {"learner": CLASSIFIER, "adversary": HULL_FIT, "bound": 4, "shares": shares}
    else:
        parts = {"learner": CLASSIFIER, "adversary": REGRESSOR, "bound": 4}
    for _ in islice(textbook_rounds(data["y"], regressors, instruments, **parts), 10):
        pass


def main() -> None:
    warnings.simplefilter("ignore", iv.WeakInstrumentWarning)
    header("Estimator", "Rows", "Columns", "Textbook (s)", "saddleplay (s)", "Rounds", "Speed-up")
    for name, n, width in product(NAMES, (2000, 20_000), (1, 5, 20)):
        if name.startswith("Ensemble2"):
            design = nested("sigmoid", 7, n, width)
        else:
            design = single("5x", "abs", 7, n, width)
        fit = partial(getattr(iv, name)(random_state=0).fit, **design.arguments)
        fit()  # loads the compiled trees
        with threadpool_limits(1):
            ours, model = timed(fit, 0.5, clock=time.process_time)
            theirs = 10 * timed(partial(play_textbook, name, design), 0.5, time.process_time)[0]
        row(name, f"{n:,}", width, theirs, ours, model.result_.rounds, theirs / ours)


if __name__ == "__main__":
    main()
