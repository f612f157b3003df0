"""Input past a stated limit is refused before it costs much."""

import subprocess
import sys

import pytest

LIMITS = """
import resource, numpy as np, pandas as pd, pytest, games, iv, oracles, players
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
x, y, z = np.random.default_rng(0).normal(size=(3, 600_000))
z += x
def labelled(count):
    frame = pd.DataFrame({"x": x, "id": pd.Categorical(np.arange(len(x)) % count)})
    iv.LinearIV().fit(x, y, instruments=frame)
exact = iv.MinimaxIV(learner=oracles.Kernel(rank="exact"))
game = iv.EnsembleIV(n_iter=1, tol=9).play(x, y, instruments=z).game
for call, cause in [
    (lambda: labelled(50_000), "50000 categories, and the limit is 1000"),
    (lambda: labelled(1000), "1,000 indicators on 600,000 rows, and the limit"),
    (lambda: exact.fit(x, y, instruments=z), "dense features"),
    (lambda: iv.LinearIV().fit(x[:20], y[:20], instruments=np.ones((20, 50_000))), "dense"),
    (lambda: games.solve_exactly(game), "exact solve"),
]:
    with pytest.raises(ValueError, match=cause):
        call()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_input_past_a_limit_is_refused_within_two_gigabytes():
    subprocess.run([sys.executable, "-c", LIMITS], check=True, timeout=120)
