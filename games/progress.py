"""The progress bar."""

import time
from collections.abc import Iterator

_QUIET_SECONDS = 2.0


def with_progress(numbers: range, show: bool | None, unit: str = "round") -> Iterator[int]:
    """Yield the numbers. None shows a bar on a terminal once the run proves long."""
    remaining = iter(numbers)
    if show is not None and not show:
        yield from remaining
        return
    done = 0
    if show is None:
        # Short runs should not pay for importing and building a bar that they never show.
        deadline = time.monotonic() + _QUIET_SECONDS
        for done, number in enumerate(remaining, 1):  # noqa: B007
            yield number
            if time.monotonic() > deadline:
                break
        else:
            return
    from tqdm import tqdm

    hidden = False if show else None
    yield from tqdm(remaining, total=len(numbers), initial=done, unit=unit, disable=hidden)
