"""Validation against classical methods, where the held-out targets may be wrong too."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import HuberRegressor, LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler, StandardScaler

from icl_dro.tabular.arrays import Matrix, Vector
from icl_dro.tabular.command.folds import Folds
from icl_dro.tabular.fit import classification, regression
from icl_dro.tabular.fit.horizon import horizons_of, within

OURS = "in-context"
FEWEST_ROWS, MOST_ROWS = 10, 2000
LEAST_TRIMMED = 0.1


class Comparison(NamedTuple):
    title: str
    rows: int
    remark: str
    scores: dict[str, dict[str, float]]
    """The errors, by measure and by method. The first measure decides which method is best."""


class Regression(NamedTuple):
    suspect_share: float

    def ours(self, x: Matrix, y: Vector, new: Matrix) -> np.ndarray:
        return regression.fit(x, y).mean(new)

    def rivals(self, rows: int) -> dict[str, Any]:
        huber = TransformedTargetRegressor(
            HuberRegressor(alpha=1.0, max_iter=500), transformer=RobustScaler(), check_inverse=False
        )
        loss = "absolute_error" if self.suspect_share else "squared_error"
        trees = HistGradientBoostingRegressor(loss=loss, **_trees(rows))
        return {"ridge": RidgeCV(np.logspace(-3, 3, 25)), "Huber": huber, "boosting": trees}

    def predict(self, rival: Any, new: Matrix) -> np.ndarray:
        return rival.predict(new)

    def scores(self, prediction: np.ndarray, y: np.ndarray) -> dict[str, float]:
        """No method's suspicions choose the rows that count."""
        errors = np.sort(abs(prediction - y))
        kept = len(y) - int(np.ceil(self._trimmed * len(y) - 1e-9))
        trimmed, whole = (
            float(np.hypot.reduce(e) / len(e) ** 0.5) for e in (errors[:kept], errors)
        )
        return {"trimmed RMSE": trimmed, "RMSE": whole, "median error": float(np.median(errors))}

    @property
    def remark(self) -> str:
        return f" Trimming leaves out each method's worst {self._trimmed:.0%} of rows."

    @property
    def _trimmed(self) -> float:
        return min(max(LEAST_TRIMMED, self.suspect_share), 0.5)


class Classification:
    """The methods and the measures for a target that is 0 or 1."""

    remark = ""

    def ours(self, x: Matrix, y: Vector, new: Matrix) -> np.ndarray:
        return classification.fit(x, y).mean(new)

    def rivals(self, rows: int) -> dict[str, Any]:
        trees = HistGradientBoostingClassifier(l2_regularization=5.0, **_trees(rows))
        return {"logistic": LogisticRegression(max_iter=500), "boosting": trees}

    def predict(self, rival: Any, new: Matrix) -> np.ndarray:
        return rival.predict_proba(new)[:, 1]

    def scores(self, prediction: np.ndarray, y: np.ndarray) -> dict[str, float]:
        chance = np.clip(1 - abs(prediction - y), classification.SUREST, 1)
        return {
            "log loss": float(-np.log(chance).mean()),
            "error rate": float((chance < 0.5).mean()),
        }


def compare(
    x: Matrix,
    y: Vector,
    job: Regression | Classification,
    folds: Folds | None = None,
    times: dict[int, bool] | None = None,
) -> Comparison | None:
    """Validate each method, or return None for too few rows. See `horizons_of` for `times`."""
    folds = folds or Folds()
    chosen = np.sort(np.random.default_rng(0).permutation(len(y))[:MOST_ROWS])
    x, y = x[chosen], y[chosen]
    # The folds follow the sorted rows, so the columns are put in an order that their values fix.
    keyed = [(c[np.lexsort((c, y))].tobytes(), c.tobytes(), index) for index, c in enumerate(x.T)]
    order = [index for *_, index in sorted(keyed)]
    x = x[:, order]
    # Random folds ask of no time beyond the table.
    times = {order.index(i): dated for i, dated in (times or {}).items() if folds.forward}
    # Copies of a row share a fold.
    distinct, keys = np.unique(np.nan_to_num(np.column_stack([y, x])), axis=0, return_inverse=True)
    keys = keys if folds.keys is None else np.unique(folds.keys[chosen], return_inverse=True)[1]
    if len(distinct) < FEWEST_ROWS or not keys.any() or not (splits := folds.splits(keys)):
        return None

    by_fold = [_predictions(job, x[train], y[train], x[test], times) for train, test in splits]
    tested = np.concatenate([y[test] for _, test in splits])
    scores = {
        name: job.scores(np.concatenate([f[name] for f in by_fold]), tested) for name in by_fold[0]
    }
    by_measure = {m: {name: own[m] for name, own in scores.items()} for m in scores[OURS]}
    return Comparison(folds.title(len(splits)), len(y), job.remark, by_measure)


def _predictions(
    job: Regression | Classification, x: Matrix, y: Vector, new: Matrix, times: dict[int, bool]
) -> dict[str, np.ndarray]:
    rivals = job.rivals(len(y))
    if not np.ptp(y):
        return dict.fromkeys([OURS, *rivals], np.full(len(new), y[0]))
    by_method = {OURS: job.ours(x, y, within(horizons_of(x, y, times), new))}
    for name, model in rivals.items():
        rival = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), model)
        with warnings.catch_warnings(action="ignore"):
            try:
                by_method[name] = job.predict(rival.fit(x, y), new)
            except ValueError:  # Huber's optimiser gives up on some tables.
                by_method[name] = np.full(len(new), np.inf)
    return by_method


def _trees(rows: int) -> dict[str, Any]:
    """scikit-learn's own least leaf, of 20 rows, would leave a small table without a split."""
    return {"min_samples_leaf": int(np.clip(rows // 15, 3, 20)), "max_depth": 5, "random_state": 0}
