"""Test errors of 400 stages beside scikit-learn's, on the nested spheres and optionally on spam.

For spam, pass a CSV of the Spambase data (Hopkins, Reeber, Forman and Suermondt) whose first column
marks the test rows with 1 and whose last is the label.
"""

import sys

import numpy as np
from sklearn.datasets import make_hastie_10_2
from sklearn.ensemble import AdaBoostClassifier, GradientBoostingClassifier

from benchmarks.timing import header, row
from boosting import AdaBoostM1, StagewiseClassifier


def compare(name, X, y, test, ours, peer):
    models = (model.set_params(n_estimators=400, random_state=0) for model in (ours, peer))
    errors = (1 - model.fit(X[~test], y[~test]).score(X[test], y[test]) for model in models)
    row(name, *(f"{error:.2%}" for error in errors))


def main(paths: list[str]) -> None:
    header("Data and model", "saddleplay", "scikit-learn")
    spheres = *make_hastie_10_2(12_000, random_state=1), np.arange(12_000) >= 2000
    compare("Spheres, AdaBoost on stumps", *spheres, AdaBoostM1(), AdaBoostClassifier())
    stumps = {"loss": "exponential", "max_depth": 1, "learning_rate": 1}
    pair = StagewiseClassifier(**stumps), GradientBoostingClassifier(**stumps)
    compare("Spheres, exponential loss on stumps", *spheres, *pair)
    for path in paths:
        table = np.loadtxt(path, delimiter=",", skiprows=1)
        spam = table[:, 1:-1], table[:, -1], table[:, 0] == 1
        compare("Spam, AdaBoost on stumps", *spam, AdaBoostM1(), AdaBoostClassifier())
        ours = StagewiseClassifier(max_depth=None, max_leaves=5)
        peer = GradientBoostingClassifier(max_depth=None, max_leaf_nodes=5)
        compare("Spam, deviance on five-leaf trees", *spam, ours, peer)


if __name__ == "__main__":
    main(sys.argv[1:])
