"""Threads give the serial result wherever a fit runs."""

import os
import subprocess
import sys

import joblib
import pytest

from saddleplay.threads import thread_count

CROWDED = """
import multiprocessing
from concurrent.futures import ThreadPoolExecutor
import numpy as np
from oracles import Forest, Quadratic

X = np.random.default_rng(0).normal(size=(30_000, 8))
def grown(n_jobs):
    tree = Forest(max_depth=4, n_jobs=n_jobs).on(X)
    return [tree.minimize(Quadratic.around(X[:, k % 8] ** 2)).values.std() for k in range(40)]

serial = grown(1)
assert list(ThreadPoolExecutor(3).map(grown, [2, 2, 2])) == [serial] * 3
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(grown, [2]).get(30) == serial
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
@pytest.mark.parametrize("layer", ["default", "workqueue"])
def test_threaded_trees_survive_parallel_callers_and_a_fork(layer):
    settings = os.environ | {"NUMBA_THREADING_LAYER": layer, "OMP_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", CROWDED], check=True, timeout=120, env=settings)


@pytest.mark.parametrize(("share", "count"), [("1", 1), ("2,1", 2), ("", 8)])
def test_a_workers_share_of_the_cores_caps_the_threads(monkeypatch, share, count):
    monkeypatch.setenv("OMP_NUM_THREADS", share)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    assert thread_count(-1) == count


OVERLAPPING = """
import threading
from threadpoolctl import threadpool_info
from saddleplay.threads import one_blas_thread
import scipy.linalg

def counts():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

entered, leave = threading.Event(), threading.Event()
def second_fit():
    with one_blas_thread():
        entered.set()
        leave.wait()

before, thread = counts(), threading.Thread(target=second_fit)
with one_blas_thread():
    thread.start()
    entered.wait()
during = counts()
leave.set()
thread.join()
assert (during, counts()) == ({1}, before)
"""


def test_blas_gets_its_threads_back_when_the_first_fit_to_start_is_not_the_last_to_end():
    settings = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", OVERLAPPING], check=True, timeout=120, env=settings)
