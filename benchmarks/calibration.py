"""Whether the regressor's intervals, probabilities and means are right, on synthetic tables.

python -m benchmarks.calibration [--out FILE.json]
"""

import argparse
import itertools
import warnings
from pathlib import Path
from typing import Any

import jax
import numpy as np
from scipy.stats import binomtest

from icl_dro import InContextRegressor
from icl_dro.core import formats
from icl_dro.core.provenance import provenance
from icl_dro.runs import build
from icl_dro.runs.store import exports
from icl_dro.tabular.fit.contexts import PRETRAINED

TABLES_BY_ROWS = {20: 300, 150: 40, 512: 12, 513: 12, 5000: 3}
NEW_ROWS = 1000
PRIOR_TABLES, PRIOR_SEED = 3000, 20_240_229
EDGES = (0.0, 0.1, 0.3, 0.7, 0.9, 1.0)
SMALL_TABLES = 400


def band(mean: float, low: float, high: float) -> dict[str, list[float]]:
    return {"mean": [float(mean)], "low": [float(low)], "high": [float(high)]}


def mean_band(values: list[float]) -> dict[str, list[float]]:
    mean, reach = float(np.mean(values)), 1.645 * np.std(values, ddof=1) / len(values) ** 0.5
    return band(mean, mean - reach, mean + reach)


def coverage(rows: int, tables: int) -> dict[str, list[float]]:
    """On a law that the prior does not have, with a twentieth of the targets moved."""
    covered = []
    for seed in range(tables):
        rng = np.random.default_rng([rows, seed])
        x = rng.normal(size=(rows + NEW_ROWS, 5))
        y = x.sum(1) + np.sin(2 * x[:, 0]) + 0.5 * rng.standard_t(8, len(x))
        seen = y[:rows] + 15 * (np.arange(rows) < rows // 20)
        lower, upper = InContextRegressor().fit(x[:rows], seen).predict_interval(x[rows:])
        covered.append(np.mean((lower <= y[rows:]) & (y[rows:] <= upper)))
    return mean_band(covered)


def lone_rows_missed(rows: int) -> dict[str, list[float]]:
    """On a plane in three columns, with one target moved by six times the noise."""
    missed = []
    for seed in range(SMALL_TABLES):
        rng = np.random.default_rng([rows, seed, 1])
        x = rng.normal(size=(rows, 3))
        y = x.sum(1) + 0.5 * (rng.normal(size=rows) + 6 * (-1) ** seed * (np.arange(rows) == 0))
        missed.append(InContextRegressor().fit(x, y).outlier_probability_[0] <= 0.5)
    return mean_band(missed)


def shortfall(rows: int) -> dict[str, list[float]]:
    """The share of the true mean that predictions lack, under log-normal noise of sd 1."""
    lacking = []
    for seed in range(SMALL_TABLES):
        rng = np.random.default_rng([rows, seed, 2])
        x = rng.normal(size=(2 * rows, 3))
        median = np.exp(0.3 * x.sum(1))
        fit = InContextRegressor().fit(x[:rows], median[:rows] * rng.lognormal(size=rows))
        lacking.append(1 - fit.predict(x[rows:]).sum() / (np.exp(0.5) * median[rows:].sum()))
    return mean_band(lacking)


def reliability() -> dict[str, Any]:
    """Of the rows given about some probability, the share that are wrong, on new prior tables."""
    problem = build.problem(exports.read(PRETRAINED).settings)
    drawn = jax.device_get(problem.sample(jax.random.key(PRIOR_SEED), PRIOR_TABLES))
    fits = (InContextRegressor().fit(x, y) for x, y in zip(drawn.x, drawn.y, strict=True))
    given, wrong = np.ravel([fit.outlier_probability_ for fit in fits]), np.ravel(drawn.replaced)
    found = {}
    for low, high in itertools.pairwise(EDGES):
        rows = (low <= given) & (given <= high)
        test = binomtest(int(wrong[rows].sum()), int(rows.sum()))
        share = band(test.statistic, *test.proportion_ci(0.9))
        mean = float(given[rows].mean())
        found[f"{low}-{high}"] = {"rows": test.n, "given": mean, "wrong": share}
    return found


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.calibration", description=__doc__)
    parser.add_argument("--out", type=Path)
    arguments = parser.parse_args()
    parts = {
        "coverage": {str(rows): coverage(rows, count) for rows, count in TABLES_BY_ROWS.items()},
        "reliability": reliability(),
        "lone_rows_missed": {str(rows): lone_rows_missed(rows) for rows in (20, 60)},
        "shortfall": {"60": shortfall(60)},
    }
    for name, part in parts.items():
        print(name, *(f"{key:>8} {value}" for key, value in part.items()), sep="\n")
    if arguments.out:
        about = provenance(command=parser.prog)
        formats.write("results", arguments.out, {"parts": parts} | about)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main()
