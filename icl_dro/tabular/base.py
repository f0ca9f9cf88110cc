"""What the regressor and the classifier share: scikit-learn's conventions, and the encoding."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from icl_dro.core.errors import UsageError
from icl_dro.tabular.arrays import Matrix, Vector
from icl_dro.tabular.encode.encoding import Encoding, encoded
from icl_dro.tabular.fit.horizon import horizons_of, within
from icl_dro.tabular.read.columns import columns_of
from icl_dro.tabular.read.frames import frame_of, is_frame, unmasked


class Training(NamedTuple):
    """The rows that have any weight."""

    table: pd.DataFrame
    """The whole table, with the rows of no weight too."""
    used: np.ndarray
    encoding: Encoding
    x: Matrix
    y: Vector
    weights: Vector
    stray: np.ndarray
    """Which of them hold a column's only code for a missing value."""


class TableEstimator(BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _target(self, y: Any) -> tuple[str, Any]:
        """The target's name in messages, and its values."""
        if y is None:
            raise UsageError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        name = "the target y" + (f" ({y.name!r})" if getattr(y, "name", None) is not None else "")
        return name, column_or_1d(unmasked(y), warn=True)

    def _training(self, X: Any, target: Vector, sample_weight: Any) -> Training:
        check_consistent_length(table := frame_of(X, fewest_rows=2, limited=True), target)
        used = (weights := _weights(sample_weight, len(target))) > 0
        encoding, x, stray = encoded(columns_of(table.iloc[used]), target[used])
        return Training(table, used, encoding, x, target[used], weights[used], stray)

    def _keep(self, X: Any, rows: Training, fit: Any) -> Float[np.ndarray, "2 rows"]:
        """Keep a fit. Return each row's probability of being wrong, and its held-out prediction."""
        validate_data(self, _for_validation(rows.table), skip_check_array=True)
        self._labels = list(rows.table.columns) if is_frame(X) else None
        self._fit, self._encoding = fit, rows.encoding
        self._horizons = horizons_of(rows.x, rows.y, rows.encoding.times)
        by_row = np.zeros((2, len(rows.used)))
        by_row[:, rows.used] = fit.probability, fit.held_out
        if not rows.used.all():
            by_row[1, ~rows.used] = fit.mean(self._matrix(rows.table.iloc[~rows.used]))
        return by_row

    def _matrix(self, X: Any) -> Matrix:
        check_is_fitted(self)
        table = frame_of(X)
        if is_frame(X) and self._labels and list(table.columns) != self._labels:
            _check_labels(list(table.columns), self._labels)
            table = table[self._labels]
        validate_data(self, _for_validation(table), skip_check_array=True, reset=False)
        return within(self._horizons, self._encoding.encode(columns_of(table)))


def _weights(given: Any, rows: int) -> Vector:
    if given is None:
        return np.ones(rows)
    weights = np.asarray(unmasked(given), float)
    weights = weights if weights.ndim else np.full(rows, weights)
    if weights.shape != (rows,):
        raise UsageError(f"sample_weight has the shape {weights.shape}, but there are {rows} rows")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise UsageError("sample_weight must be finite, and zero or more")
    if (weights > 0).sum() < 2:
        raise UsageError("sample_weight is zero for all rows, or for all but one sample")
    return weights / weights.max()


def _for_validation(table: pd.DataFrame) -> Any:
    """scikit-learn notes the number of columns, and their names if all are text."""
    named = all(isinstance(label, str) for label in table.columns)
    return table if named else np.empty((1, table.shape[1]))


def _check_labels(given: list[Any], wanted: list[Any]) -> None:
    lacking = [f"lacks column {label!r}" for label in wanted if label not in given]
    extra = [
        f"has column {label!r}, which training did not" for label in given if label not in wanted
    ]
    if lacking or extra:
        raise UsageError(f"X {'; and '.join(lacking[:3] + extra[:3])}")
