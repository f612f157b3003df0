"""Time everything that users call: python -m benchmarks [section ...]."""

import sys
from functools import partial

from benchmarks import (
    boosting_speed,
    extensive,
    interfaces,
    iv_speed,
    matrix_speed,
    runner_overhead,
    scaling,
)

SECTIONS = {
    "startup": interfaces.startup,
    "fits": interfaces.fits,
    "predictions": interfaces.predictions,
    "workflows": interfaces.workflows,
    "textbook": iv_speed.main,
    "rows": scaling.rows,
    "memory": scaling.memory,
    "threads": scaling.threads,
    "kernel": scaling.kernel,
    "dense": matrix_speed.dense,
    "sparse": matrix_speed.sparse,
    "trees": extensive.speed,
    "runner": runner_overhead.main,
    "boosting": partial(boosting_speed.main, boosting_speed.ROWS),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or SECTIONS:
        print(f"\n## {name}")
        SECTIONS[name]()
