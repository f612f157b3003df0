"""Studies and folds through joblib, on one process, on several, and on a Dask cluster."""

import importlib
import os
import signal
import sys
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pytest
import sklearn
from distributed import Client, LocalCluster

import iv
from saddleplay.tasks import run_tasks

z, hidden = np.random.default_rng(0).normal(size=(2, 1500))
DATA = {"X": z + hidden, "y": np.abs(z + hidden) + hidden, "instruments": z}


def draw(strength, seed):
    z, hidden = np.random.default_rng(seed).normal(size=(2, 300))
    return {"X": strength * z + hidden, "y": strength * z + 2 * hidden, "instruments": z}


DESIGNS = {"strong": partial(draw, 2), "fair": partial(draw, 1)}
ESTIMATORS = {"2SLS": iv.LinearIV(), "forest": iv.EnsembleIV()}


def slope(estimator, data):
    return {"slope": np.diff(estimator.fit(**data).predict([0, 1]))[0]}


def logged(log, estimator, data):
    with open(log, "a") as file:
        file.write("x")
    if Path(log).stat().st_size == 5:
        raise KeyboardInterrupt
    return slope(estimator, data)


def test_an_interrupted_study_goes_on_from_its_cache(tmp_path):
    study = partial(
        iv.monte_carlo, DESIGNS, ESTIMATORS, partial(logged, tmp_path / "log"), 3, cache=tmp_path
    )
    with pytest.raises(KeyboardInterrupt):
        study()
    table = study()
    assert (tmp_path / "log").stat().st_size == 12 + 1
    assert table.equals(iv.monte_carlo(DESIGNS, ESTIMATORS, slope, 3))
    assert table.iloc[4, :3].tolist() == ["strong", "forest", 1]


@pytest.mark.parametrize("estimator", [iv.MinimaxIV, iv.EnsembleIV])
def test_worker_processes_give_the_serial_interval(estimator):
    one, two = (
        iv.average_derivative(estimator(random_state=1), **DATA, n_repeats=1, n_jobs=jobs)
        for jobs in (1, 2)
    )
    assert one.conf_int() == two.conf_int()


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as local, Client(local) as client:
        yield client


@pytest.mark.usefixtures("cluster")
def test_a_cluster_gives_the_serial_results():
    def both(n_jobs):
        effect = iv.average_derivative(iv.MinimaxIV(), **DATA, n_repeats=1, n_jobs=n_jobs)
        return effect.conf_int(), iv.monte_carlo(
            DESIGNS, ESTIMATORS, slope, 2, n_jobs=n_jobs
        ).to_dict()

    with joblib.parallel_config(backend="dask"):
        remote = both(-1)
    assert remote == both(1)


@pytest.mark.parametrize("victim", [None, 0, 12], ids=["none", "at the start", "midway"])
def test_data_reach_each_worker_once_and_a_killed_worker_loses_nothing(cluster, tmp_path, victim):
    def arrive(folder):
        with open(folder / f"arrivals-{os.getpid()}", "a") as file:
            file.write("x")
        return Tracked(folder)

    class Tracked:
        def __init__(self, folder):
            self.folder = folder

        def __reduce__(self):
            return arrive, (self.folder,)

    def work(data, task):
        import time

        time.sleep(0.1)
        if task == victim and not (data.folder / "killed").exists():
            (data.folder / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return task**2

    cluster.wait_for_workers(2)
    with joblib.parallel_config(backend="dask"):
        assert run_tasks(work, Tracked(tmp_path), range(24), -1, False) == [k**2 for k in range(24)]
    assert (tmp_path / "killed").exists() is (victim is not None)
    arrivals = [
        path.read_text()
        for path in tmp_path.glob("arrivals-*")
        if str(os.getpid()) not in path.name
    ]
    assert arrivals
    # Data that are lost with their only holder are sent again.
    assert max(map(len, arrivals)) <= (1 if victim is None else 2)


def test_an_edit_to_a_design_is_not_answered_from_the_cache(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    values = []
    for value in 1, 20:
        (tmp_path / "edited.py").write_text(f"def design(seed):\n    return {value}\n")
        design = importlib.reload(importlib.import_module("edited")).design
        table = iv.monte_carlo({"one": design}, {"2SLS": iv.LinearIV()}, echo, 1, cache=tmp_path)
        values += table["data"].tolist()
    assert values == [1, 20]


def echo(estimator, data):
    return {"data": data, "routing": sklearn.get_config()["enable_metadata_routing"]}


def test_workers_get_scikit_learns_configuration():
    with sklearn.config_context(enable_metadata_routing=True):
        assert iv.monte_carlo({"seed": int}, ESTIMATORS, echo, 2, n_jobs=2)["routing"].all()
