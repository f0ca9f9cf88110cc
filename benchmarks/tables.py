"""Score the regressor and its classical peers on a folder of real tables.

    python -m benchmarks.tables FOLDER [--rows 20 40 150] [--out FILE.json]

Each CSV file holds numbers under a header, with the target last. An optional `index.json` may give
a table `known_outlier_rows`, counted from 1; that table then only tests whether they rank first.
`docs/model-card.md` gives the method.
"""

import argparse
import functools
import json
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import icl_dro
from benchmarks.table_peers import PEERS
from icl_dro import InContextRegressor
from icl_dro.core import formats
from icl_dro.core.provenance import provenance

Table = tuple[np.ndarray, np.ndarray]


class Pretrained:
    """`icl_dro.pretrained()` as an estimator. Its context is the training rows, as they are."""

    model = staticmethod(functools.cache(icl_dro.pretrained))

    def fit(self, x: np.ndarray, y: np.ndarray) -> "Pretrained":
        self.context = x, y
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(self.model()(*self.context, x), float)

    def predict_interval(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(self.model().quantiles(*self.context, x), float).T

    @property
    def outlier_probability_(self) -> np.ndarray:
        return np.asarray(self.model().corruption_probability(*self.context))


REGRESSOR = "in_context"
OURS = {REGRESSOR: InContextRegressor, "pretrained": Pretrained}
METHODS: dict[str, Callable[[], Any]] = {**OURS, **PEERS}
FAULTS = ("clean", "gross", "subtle", "leverage")
SIZE_OF_FAULT = {"gross": (5, 10), "subtle": (2, 3), "leverage": (5, 10)}
MOST_TEST_ROWS, FEWEST_TEST_ROWS = 100, 50


def spoiled(table: Table, fault: str, rng: np.random.Generator) -> tuple[Table, np.ndarray]:
    """The table with a tenth of its rows made wrong, and which rows those are."""
    (x, y), wrong = table, rng.permutation(len(table[1])) < len(table[1]) // 10
    if fault == "clean":
        return table, np.zeros_like(wrong)
    errors = y.std() * rng.uniform(*SIZE_OF_FAULT[fault], len(y))
    if fault == "leverage":
        x, bad = x + 4 * np.outer(wrong, x.std(0)), y.mean() + rng.choice([-1, 1]) * errors
    else:
        bad = y + rng.choice([-1, 1], len(y)) * errors
    return (x, np.where(wrong, bad, y)), wrong


def one_split(method: str, table: Table, rows: int, fault: str, split: int) -> dict[str, float]:
    """The log of MSE / variance and, for our own methods, the coverage of their 90% intervals."""
    (x, y), rng = table, np.random.default_rng([split, rows])
    train, test = np.split(rng.permutation(len(y))[: rows + MOST_TEST_ROWS], [rows])
    (seen_x, seen_y), wrong = spoiled((x[train], y[train]), fault, rng)
    shown = ~wrong if method == "oracle" else np.ones(rows, bool)
    model = METHODS[method]().fit(seen_x[shown], seen_y[shown])
    found = {"error": np.log(np.mean((model.predict(x[test]) - y[test]) ** 2) / y.var())}
    if method in OURS:
        lower, upper = model.predict_interval(x[test])
        found["coverage"] = np.mean((lower <= y[test]) & (y[test] <= upper))
    return found


def errors(
    method: str, tables: dict[str, Table], rows: int, fault: str, splits: int
) -> dict[str, Any]:
    """Geometric means, each with the ends of a 90% band over the splits of these very tables."""
    runs = {
        (name, split): one_split(method, table, rows, fault, split)
        for name, table in tables.items()
        for split in range(splits)
    }
    frame, found = pd.DataFrame(runs).T, {}
    for part, values in frame.groupby(level=1).mean().items():
        band = values.mean() + 1.645 * values.sem() * np.array([0, -1, 1])
        found[part] = (np.exp(band) if part == "error" else band).round(4).tolist()
    return found | {"by_table": np.exp(frame["error"].groupby(level=0).mean()).round(4).tolist()}


def ranks_first(name: str, table: Table, known: list[int]) -> bool:
    """By the probability where a method gives one, and otherwise by the size of the residual."""
    model = METHODS[name]().fit(*table)
    doubt = model.outlier_probability_ if name in OURS else abs(table[1] - model.predict(table[0]))
    is_known = np.isin(np.arange(len(doubt)) + 1, known)
    return bool(doubt[is_known].min() > doubt[~is_known].max())


def measure(
    method: str,
    tables: dict[str, Table],
    known: dict[str, list[int]],
    sizes: list[int],
    splits: int,
) -> dict[str, Any]:
    ordinary = {name: table for name, table in tables.items() if name not in known}
    found: dict[str, Any] = {"splits": splits, "rows": {}}
    for rows in sizes:
        if large := {n: t for n, t in ordinary.items() if len(t[1]) >= rows + FEWEST_TEST_ROWS}:
            by_fault = {fault: errors(method, large, rows, fault, splits) for fault in FAULTS}
            found["rows"][str(rows)] = {"tables": list(large), **by_fault}
            figures = (f"{fault} {by_fault[fault]['error'][0]:.3f}" for fault in FAULTS)
            print(f"{method:11} {rows:4} rows:", *figures, sep="  ", flush=True)
    if method == REGRESSOR:
        fits = {name: InContextRegressor().fit(*table) for name, table in ordinary.items()}
        found["flagged_of_rows"] = {
            name: [int((fit.outlier_probability_ > 0.5).sum()), len(fit.outlier_probability_)]
            for name, fit in fits.items()
        }
    if known and method != "oracle":
        first = [name for name in known if ranks_first(method, tables[name], known[name])]
        print(f"{method:11} ranks the known outliers first in {len(first)} of {len(known)} tables")
        found["known_outliers_first"] = first
    return found


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.tables", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[40], help="to train on")
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--out", type=Path, help="a JSON file; its other methods' entries stay")
    arguments = parser.parse_args()
    index, out, tables = arguments.folder / "index.json", arguments.out, {}
    entries = json.loads(index.read_bytes()) if index.exists() else {}
    known = {n: e["known_outlier_rows"] for n, e in entries.items() if "known_outlier_rows" in e}
    for path in sorted(arguments.folder.glob("*.csv")):
        try:
            values = pd.read_csv(path).dropna().to_numpy(float)
        except ValueError as error:
            parser.error(f"{path} must hold numbers alone: {error}")
        tables[path.stem] = (values[:, :-1], values[:, -1])
    if not tables:
        parser.error(f"{arguments.folder} holds no CSV file")

    for method in arguments.methods:
        found = measure(method, tables, known, arguments.rows, arguments.splits)
        if out:
            flags = ["--rows", *arguments.rows, "--splits", arguments.splits, "--methods", method]
            command = " ".join(map(str, [parser.prog, "FOLDER", *flags]))
            earlier = formats.read("results", out)["parts"] if out.exists() else {}
            entry = found | provenance("scikit-learn", command=command)
            formats.write("results", out, {"parts": earlier | {method: entry}})


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
