"""Monte Carlo studies."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import product
from os import PathLike
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import joblib
import narwhals.stable.v2 as nw
from sklearn.base import clone

from saddleplay.tasks import run_tasks

_PACKAGES = ("saddleplay", "oracles", "players", "games", "iv", "boosting")


def monte_carlo(
    designs: Mapping[str, Callable[[int], Any]],
    estimators: Mapping[str, Any],
    measure: Callable[[Any, Any], Mapping[str, Any]],
    seeds: int | Iterable[int],
    *,
    cache: str | PathLike[str] | None = None,
    n_jobs: int | None = None,
    verbose: bool | None = None,
    backend: Any = "pandas",
) -> Any:
    """Run measure(estimator, design(seed)) for every design, estimator and seed.

    Returns a data frame of the `backend`, with one row for each: the columns design, estimator and
    seed, and then the keys that `measure` returns. It gets a fresh clone, whose `random_state` is
    the seed unless you set one.

    With a `cache` folder each finished row is kept, so an interrupted study goes on where it
    stopped. A row is run again if the library changes, or the code of its design, of
    `measure` or of its estimator's class. An edit to what those call goes unnoticed. The cache
    takes no lambda.

    >>> import numpy as np
    >>> from iv import LinearIV
    >>> def draw(seed):
    ...     z, confounder = np.random.default_rng(seed).normal(size=(2, 500))
    ...     return {"X": z + confounder, "y": z + 2 * confounder, "instruments": z}
    >>> def slope(estimator, data):
    ...     return {"slope": estimator.fit(**data).coef_[0]}
    >>> table = monte_carlo({"plain": draw}, {"2SLS": LinearIV()}, slope, seeds=20)
    >>> list(table.columns), float(table["slope"].mean().round(1))
    (['design', 'estimator', 'seed', 'slope'], 1.0)
    """
    numbers = range(seeds) if isinstance(seeds, int) else [int(seed) for seed in seeds]
    cells = list(product(designs, estimators, numbers))
    if not cells:
        raise ValueError("A study needs at least one design, one estimator and one seed.")
    # A worker could not hash a function of the user's script, so the keys are made here.
    pairs = product(designs, estimators) if cache is not None else ()
    keys = {(d, e): _key(designs[d], clone(estimators[e]), measure) for d, e in pairs}
    cached = joblib.Memory(cache, verbose=0).cache(_measured, ignore=["parts"])
    shared = dict(designs), dict(estimators), measure, cached, keys
    rows = run_tasks(_row, shared, cells, n_jobs, verbose)
    names = dict.fromkeys(name for row in rows for name in row)
    columns = {name: [row.get(name) for row in rows] for name in names}
    return nw.from_dict(columns, backend=backend).to_native()


def _key(*parts: Any) -> str:
    """A pickle holds only a function's name, so the key takes in its code too. The library counts
    by its files, since the version of a checkout does not follow its edits."""
    root = Path(__file__).parents[1]
    library = [
        path.read_bytes() for name in _PACKAGES for path in sorted((root / name).rglob("*.py"))
    ]
    return joblib.hash((library, parts, [_code(part) for part in parts]))


def _code(part: Any) -> Any:
    """The code that is loaded, which the file on disk may no longer be."""
    match part:
        case partial():
            return _code(part.func)
        case FunctionType():
            return _code(part.__code__), part.__defaults__, part.__kwdefaults__
        case CodeType():
            constants = [_code(c) if isinstance(c, CodeType) else c for c in part.co_consts]
            return part.co_code, part.co_names, constants
    members = vars(type(part)).items()
    return {name: _code(f.__code__) for name, f in members if isinstance(f, FunctionType)}


def _row(shared: Any, cell: tuple[str, str, int]) -> dict[str, Any]:
    (designs, estimators, measure, cached, keys), (design, estimator, seed) = shared, cell
    labels = {"design": design, "estimator": estimator, "seed": seed}
    try:
        parts = designs[design], clone(estimators[estimator]), measure
        measured = cached(keys.get((design, estimator)), seed, parts)
    except Exception as error:
        error.add_note(f"This was in the study's row {labels}.")
        raise
    if clashes := labels.keys() & measured.keys():
        raise ValueError(f"measure returns {sorted(clashes)}, which the table uses for its labels.")
    return labels | measured


def _measured(key: str | None, seed: int, parts: Any) -> dict[str, Any]:
    design, estimator, measure = parts
    if estimator.get_params().get("random_state", 0) is None:
        estimator.set_params(random_state=seed)
    return dict(measure(estimator, design(seed)))
