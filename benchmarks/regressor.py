"""The table regressor's time and memory, from its first call to its largest table."""

import json
import subprocess
import sys
from typing import Any

from benchmarks.timing import spread

# Each size is measured in a process of its own, which has imported nothing yet.
_SCRIPT = """
import json, resource, sys, time, timeit
started = time.perf_counter()
import numpy as np
from icl_dro import InContextRegressor

rows, columns, repeats = map(int, sys.argv[1:])
rng = np.random.default_rng(0)
x, new = rng.normal(size=(rows, columns)), rng.normal(size=(min(rows, 1000), columns))
y = x.sum(1) + rng.normal(size=rows)
predicted = InContextRegressor().fit(x, y).predict(new)
first = time.perf_counter() - started
later = timeit.repeat(lambda: InContextRegressor().fit(x, y).predict(new), number=1, repeat=repeats)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
from sklearn.linear_model import RidgeCV
both = (predicted, RidgeCV().fit(x, y).predict(new))
ours, ridge = (np.linalg.norm(p - new.sum(1)) for p in both)
print(json.dumps({"first": first, "later": later, "megabytes": peak, "over_ridge": ours / ridge}))
"""


def _run(rows: int, columns: int, repeats: int = 0) -> dict[str, Any]:
    command = [sys.executable, "-c", _SCRIPT, *map(str, (rows, columns, repeats))]
    return json.loads(subprocess.check_output(command))


def measure() -> dict[str, Any]:
    small = [_run(100, 10, 30) for _ in range(3)]
    sizes = ((1000, 10), (10_000, 100), (100_000, 100))
    return {
        "first_call_seconds": spread([run["first"] for run in small]),
        "later_call_seconds": spread([seconds for run in small for seconds in run["later"]]),
        "sizes": {f"{rows}x{columns}": _run(rows, columns) for rows, columns in sizes},
    }
