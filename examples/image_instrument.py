"""The instrument is a picture of a digit. This needs the extra `networks`."""

import numpy as np
from sklearn.datasets import load_digits

from iv import MinimaxIV
from oracles import Network

digits = load_digits()
confounder = np.random.default_rng(0).normal(size=len(digits.target))
x = digits.target - 4.5 + confounder
model = MinimaxIV(adversary=Network()).fit(x, np.abs(x) + confounder, instruments=digits.images)
print(model.predict([-3, 2, 4]).round(1), "is close to 3, 2 and 4.")
