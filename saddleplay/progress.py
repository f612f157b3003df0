"""The progress bar."""

import threading
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")
_QUIET_SECONDS = 2.0


class _Bar(tqdm):
    monitor_interval = 0  # a watcher thread would outlive the run


# tqdm's own lock would settle multiprocessing's start method, which is the user's to choose.
_Bar.set_lock(threading.RLock())


def with_progress(items: Iterable[T], total: int, show: bool | None, unit: str) -> Iterable[T]:
    """The items. None shows a bar on a terminal once the work proves long."""
    if show is None:
        return _Bar(items, total=total, unit=unit, delay=_QUIET_SECONDS, disable=None)
    return _Bar(items, total=total, unit=unit, disable=not show)
