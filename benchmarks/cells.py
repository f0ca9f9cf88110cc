"""Score `check` on a folder of real tables, with mistakes that it has a name for and others.

    python -m benchmarks.cells FOLDER [--out FILE.json]

Each CSV file holds numbers under a header. Tables of under 50 rows or 4 columns are passed over.
"""

import argparse
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import HuberRegressor
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import RobustScaler

from icl_dro import check
from icl_dro.core import formats
from icl_dro.core.provenance import provenance

SHARE, SEEDS = 0.02, 5

Mistake = Callable[[np.ndarray, np.random.Generator], np.ndarray]
MISTAKES: dict[str, Mistake] = {
    "listed": lambda x, rng: x * rng.choice([10, 0.1, 2.54, 1 / 2.54], x.shape),
    "factor": lambda x, rng: x * rng.uniform(1.3, 6, x.shape) ** rng.choice([-1, 1], x.shape),
    "shift": lambda x, rng: (
        x + x.std(0) * rng.uniform(1, 4, x.shape) * rng.choice([-1, 1], x.shape)
    ),
}


def spoiled(x: np.ndarray, mistake: Mistake, rng: np.random.Generator) -> np.ndarray:
    """A wrong value is at least an sd from the right one. It is rounded as its column is."""
    wrong = mistake(x, rng)
    for column, true in zip(wrong.T, x.T, strict=True):
        column[:] = column.round(next((n for n in range(6) if np.allclose(true.round(n), true)), 6))
    far = abs(wrong - x) >= x.std(0)
    return np.where(far & (rng.random(x.shape) < SHARE / far.mean()), wrong, x)


def residuals(x: np.ndarray) -> np.ndarray:
    """The rival: each column by Huber regression on the others, whose far values are drawn in."""
    z, found = RobustScaler().fit_transform(x), []
    for index, column in enumerate(z.T):
        others = np.delete(z, index, 1).clip(-3, 3)
        left = abs(column - HuberRegressor().fit(others, column).predict(others))
        found.append(left / (np.quantile(left, 0.8) + 1e-9))
    return np.column_stack(found)


def scores(true: np.ndarray, seen: np.ndarray) -> dict[str, float]:
    wrong, chances = (seen != true).ravel(), check(seen).probability.to_numpy().ravel()
    return {
        "check": average_precision_score(wrong, chances),
        "huber": average_precision_score(wrong, residuals(seen).ravel()),
        "found": (chances[wrong] > 0.5).mean(),
        "false_alarms": (chances[~wrong] > 0.5).mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.cells", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path)
    arguments = parser.parse_args()
    read = {p.stem: pd.read_csv(p).dropna().to_numpy(float) for p in arguments.folder.glob("*.csv")}
    tables = {name: x for name, x in sorted(read.items()) if len(x) >= 50 and x.shape[1] >= 4}
    if not tables:
        parser.error(f"{arguments.folder} holds no CSV file with 50 rows and 4 columns")
    parts = {}
    for kind, mistake in MISTAKES.items():
        runs = [
            pd.DataFrame(scores(x, spoiled(x, mistake, rng)) for x in tables.values()).mean()
            for rng in map(np.random.default_rng, range(SEEDS))
        ]
        mean, reach = pd.DataFrame(runs).mean(), 2.13 * pd.DataFrame(runs).sem()  # Student's 90%.
        ends = {"mean": mean, "low": mean - reach, "high": mean + reach}
        parts[kind] = {name: {end: [v[name]] for end, v in ends.items()} for name in mean.index}
        print(kind, mean.round(3).to_dict(), flush=True)
    if arguments.out:
        origin = provenance(command=f"{parser.prog} FOLDER")
        formats.write("results", arguments.out, {"parts": parts, "tables": list(tables)} | origin)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main()
