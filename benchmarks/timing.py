"""What the benchmarks share."""

import time
from collections.abc import Callable
from statistics import median
from typing import Any


def timed(
    call: Callable[[], Any], budget: float = 1.0, clock: Callable[[], float] = time.perf_counter
) -> tuple[float, Any]:
    """The median seconds of the calls that fit in `budget` (at least one), and the last result."""
    seconds: list[float] = []
    while sum(seconds) < budget and len(seconds) < 101:
        start = clock()
        result = call()
        seconds.append(clock() - start)
    return median(seconds), result


def row(*cells: Any) -> None:
    """Print one line of a Markdown table."""
    text = [f"{cell:,.0f}" if isinstance(cell, float) and cell >= 100 else cell for cell in cells]
    print(
        "|",
        " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in text),
        "|",
        flush=True,
    )


def header(*titles: str) -> None:
    """Begin a Markdown table."""
    print()
    row(*titles)
    row(*["---"] * len(titles))
