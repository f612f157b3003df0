"""The decorator of every kernel."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(**options: Any) -> Callable[[Any], Any]:
    """numba's `njit`, without the interpreter's lock, and cached wherever a folder is writable."""

    def decorate(function: Any) -> Any:
        try:
            return njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # numba's way to say that neither the install nor the home is writable
            return njit(nogil=True, **options)(function)

    return decorate
