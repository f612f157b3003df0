"""Threads that change how long a fit takes, and never its result."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")
_threads = ContextVar("threads", default=1)
_SHARE = 1 << 16
_lock = threading.Lock()
_holders: list[Any] = []


@cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401 - its BLAS must be loaded before the libraries are listed
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS rounds differently with each number of threads, and a worker process gets its own.

    The limit is the whole process's, so fits in parallel threads share it, and the last restores
    it.
    """
    with _lock:
        if _holders:
            _holders.append(_holders[0])
        else:
            with _in_control():
                _holders.append(_controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            limit = _holders.pop()
            if not _holders:
                with _in_control():
                    limit.restore_original_limits()


def _in_control() -> Any:
    """A `with` block that limits nothing. threadpoolctl obeys only the thread that first set a
    limit, until that thread leaves such a block, and the last fit to end may be in another."""
    return _controller().select(user_api=[]).limit()


@contextmanager
def using_threads(n_jobs: int | None) -> Iterator[None]:
    """Let `in_parallel` use so many threads, counted as scikit-learn does."""
    token = _threads.set(thread_count(n_jobs))
    try:
        yield
    finally:
        _threads.reset(token)


def thread_count(n_jobs: int | None) -> int:
    """At most this process's share of the cores, which joblib and Dask set in their workers."""
    if n_jobs is None or n_jobs == 1:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a whole number other than 0, but is {n_jobs!r}.")
    from joblib import cpu_count

    # OpenMP allows a list, with a count for each level of nesting.
    share = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    cores = min(cpu_count(), int(share or cpu_count()))
    return max(1, min(cores, n_jobs if n_jobs > 0 else cores + 1 + n_jobs))


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(threads)


def in_parallel(
    function: Callable[[T], R], items: Sequence[T], threads: int | None = None
) -> Iterator[R]:
    """map(function, items), in order, so that a sum of the results rounds the same way."""
    threads = threads or _threads.get()
    if threads == 1 or len(items) == 1:
        return map(function, items)
    return _pool(threads, os.getpid()).map(function, items)


def each_share(function: Callable[[slice], R], rows: int) -> list[R]:
    """The function of each long run of rows. The runs do not depend on the number of threads."""
    if rows <= _SHARE:
        return [function(slice(0, rows))]
    runs = [slice(start, min(start + _SHARE, rows)) for start in range(0, rows, _SHARE)]
    return list(in_parallel(function, runs))
