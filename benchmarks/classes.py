"""Score the classifier and its classical peers on a folder of real tables.

    python -m benchmarks.classes FOLDER [--out FILE.json]

Each CSV file holds numbers under a header, with a label of 0 or 1 last.
"""

import argparse
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from icl_dro import InContextClassifier
from icl_dro.core import formats
from icl_dro.core.provenance import provenance

ROWS, MOST_TEST_ROWS, SPLITS = 100, 1000, 5
FLIPPED_ROWS = {"clean": 0, "flipped": 10}
METHODS: dict[str, Callable[[], Any]] = {
    "in_context": InContextClassifier,
    "logistic": lambda: make_pipeline(
        StandardScaler(), LogisticRegressionCV(cv=3, scoring="neg_log_loss", max_iter=500)
    ),
    "forest": lambda: RandomForestClassifier(200, min_samples_leaf=3, random_state=0),
}


def loss(method: str, table: np.ndarray, flipped: int, split: int) -> float:
    train, test = train_test_split(
        table, train_size=ROWS, stratify=table[:, -1], random_state=split
    )
    seen, test = abs(train[:, -1] - (np.arange(ROWS) < flipped)), test[:MOST_TEST_ROWS]
    chances = METHODS[method]().fit(train[:, :-1], seen).predict_proba(test[:, :-1])[:, 1]
    return float(log_loss(test[:, -1], chances.clip(1e-3, 1 - 1e-3)))


def losses(method: str, tables: list[np.ndarray], flipped: int) -> dict[str, list[float]]:
    """The mean over the tables, with Student's 90% band over the splits."""
    found = np.array([[loss(method, t, flipped, split) for t in tables] for split in range(SPLITS)])
    mean, reach = found.mean(), 2.13 * found.mean(1).std(ddof=1) / SPLITS**0.5
    ends = {"mean": [mean], "low": [mean - reach], "high": [mean + reach]}
    return ends | {"by_table": found.mean(0).round(4).tolist()}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.classes", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path)
    arguments = parser.parse_args()
    paths = sorted(arguments.folder.glob("*.csv"))
    if not paths:
        parser.error(f"{arguments.folder} holds no CSV file")
    tables, parts = [pd.read_csv(path).dropna().to_numpy(float) for path in paths], {}
    for method in METHODS:
        parts[method] = {fault: losses(method, tables, n) for fault, n in FLIPPED_ROWS.items()}
        print(method, {f: f"{part['mean'][0]:.4f}" for f, part in parts[method].items()})
    if arguments.out:
        results = {"parts": parts, "tables": [path.stem for path in paths]}
        origin = provenance("scikit-learn", command=f"{parser.prog} FOLDER")
        formats.write("results", arguments.out, results | origin)


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
