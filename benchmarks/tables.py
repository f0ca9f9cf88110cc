"""Score the regressor and its classical peers on a folder of real tables.

    python -m benchmarks.tables FOLDER [--rows 20 40 150] [--out FILE.json]

Each CSV file holds numbers under a header, with the target last. An optional `index.json` may give
a table `known_outlier_rows`, counted from 1; that table then only tests whether they rank first.
`docs/model-card.md` gives the method.
"""

import argparse
import collections
import json
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.table_peers import PEERS
from icl_dro import InContextRegressor
from icl_dro.store import formats
from icl_dro.store.provenance import provenance

Table = tuple[np.ndarray, np.ndarray]

OURS = "in_context"
METHODS: dict[str, Callable[[], Any]] = {OURS: InContextRegressor, **PEERS}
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


def one_split(
    table: Table, rows: int, fault: str, split: int, names: list[str]
) -> dict[str, float]:
    """Each method's log of MSE / variance, and the coverage of our 90% intervals."""
    (x, y), rng, found = table, np.random.default_rng([split, rows]), {}
    train, test = np.split(rng.permutation(len(y))[: rows + MOST_TEST_ROWS], [rows])
    (seen_x, seen_y), wrong = spoiled((x[train], y[train]), fault, rng)
    for name in names:
        shown = ~wrong if name == "oracle" else np.ones(rows, bool)
        model = METHODS[name]().fit(seen_x[shown], seen_y[shown])
        found[name] = float(np.log(np.mean((model.predict(x[test]) - y[test]) ** 2) / y.var()))
        if name == OURS:
            lower, upper = model.predict_interval(x[test])
            found["coverage"] = float(np.mean((lower <= y[test]) & (y[test] <= upper)))
    return found


def errors(tables: dict[str, Table], rows: int, splits: int, names: list[str]) -> dict[str, Any]:
    """Geometric means. A band is 90%, over the splits of these very tables."""
    large = {n: table for n, table in tables.items() if len(table[1]) >= rows + FEWEST_TEST_ROWS}
    found: dict[str, Any] = collections.defaultdict(dict)
    for fault in FAULTS if large else ():
        runs = {
            (name, split): one_split(table, rows, fault, split, names)
            for name, table in large.items()
            for split in range(splits)
        }
        frame = pd.DataFrame(runs).T
        by_table, by_split = (frame.groupby(level=level).mean() for level in (0, 1))
        for name, values in by_split.items():
            mean, margin = values.mean(), 1.645 * values.sem()
            band = np.array([mean, mean - margin, mean + margin])
            band = band if name == "coverage" else np.exp(band)
            found[fault][name] = dict(
                zip(("mean", "low", "high"), band.round(4).tolist(), strict=True)
            )
        found[fault]["by_table"] = np.exp(by_table[names]).round(4).T.to_dict()
    return found


def ranks_first(name: str, table: Table, known: list[int]) -> bool:
    """By the probability where a method gives one, and otherwise by the size of the residual."""
    model = METHODS[name]().fit(*table)
    doubt = model.outlier_probability_ if name == OURS else abs(table[1] - model.predict(table[0]))
    is_known = np.isin(np.arange(len(doubt)) + 1, known)
    return bool(doubt[is_known].min() > doubt[~is_known].max())


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.tables", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[40], help="to train on")
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--out", type=Path, help="also write the figures here")
    arguments = parser.parse_args()
    names, index = [OURS, *arguments.peers], arguments.folder / "index.json"
    entries = json.loads(index.read_bytes()) if index.exists() else {}
    known = {n: e["known_outlier_rows"] for n, e in entries.items() if "known_outlier_rows" in e}
    tables = {}
    for path in sorted(arguments.folder.glob("*.csv")):
        try:
            values = pd.read_csv(path).dropna().to_numpy(float)
        except ValueError as error:
            parser.error(f"{path} must hold numbers alone: {error}")
        tables[path.stem] = (values[:, :-1], values[:, -1])
    if not tables:
        parser.error(f"{arguments.folder} holds no CSV file")
    ordinary = {name: table for name, table in tables.items() if name not in known}

    results: dict[str, Any] = {"splits": arguments.splits, "rows": {}}
    for rows in arguments.rows:
        results["rows"][str(rows)] = found = errors(ordinary, rows, arguments.splits, names)
        means = {f: {n: found[f][n]["mean"] for n in (*names, "coverage")} for f in found}
        print(f"{rows} rows: MSE / variance\n{pd.DataFrame(means).round(3)}\n", flush=True)
    results["flagged_share"] = {
        name: float(np.mean(InContextRegressor().fit(*table).outlier_probability_ > 0.5))
        for name, table in ordinary.items()
    }
    results["known_outliers_first"] = {
        method: [name for name in known if ranks_first(method, tables[name], known[name])]
        for method in names
        if known and method != "oracle"
    }
    for part in ("flagged_share", "known_outliers_first"):
        print(part, json.dumps(results[part]))
    if arguments.out:
        flags = [word for word in sys.argv[1:] if Path(word) != arguments.folder]
        command = {"command": " ".join([parser.prog, "FOLDER", *flags])}
        formats.write("results", arguments.out, results | provenance("scikit-learn") | command)


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
