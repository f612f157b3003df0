"""Independent tasks through joblib, and so on whatever backend the user has configured."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

from attrs import frozen
from sklearn.utils.parallel import Parallel, delayed

from saddleplay.progress import with_progress

_ATTEMPTS = 4


@frozen(eq=False)
class Shared:
    """What every task reads. Dask's backend sends a large argument to each worker only once."""

    value: Any

    def __sizeof__(self) -> int:
        return 1 << 20  # it measures no deeper than this


def run_tasks(
    function: Callable[[Any, Any], Any],
    shared: Any,
    tasks: Sequence[Any],
    n_jobs: int | None,
    verbose: bool | None,
) -> list[Any]:
    """[function(shared, task) for task in tasks], with a progress bar on long work.

    Workers get the caller's scikit-learn configuration, such as metadata routing.
    """
    done: list[Any] = []

    def results() -> Iterator[Any]:
        for attempt in range(1, _ATTEMPTS + 1):
            common = Shared(shared)
            calls = [delayed(_call)(function, common, task) for task in tasks[len(done) :]]
            try:
                yield from Parallel(n_jobs, return_as="generator")(calls)
                return
            except CancelledError:
                # Dask reruns a dead worker's tasks, unless it held the only copy of their data.
                if attempt == _ATTEMPTS:
                    raise

    for result in with_progress(results(), len(tasks), verbose, "fit"):
        done.append(result)
    return done


def _call(function: Callable[[Any, Any], Any], common: Shared, task: Any) -> Any:
    return function(common.value, task)
