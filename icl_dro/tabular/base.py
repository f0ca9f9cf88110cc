"""What the regressor and the classifier share: scikit-learn's conventions, and the encoding."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from icl_dro.core.errors import UsageError
from icl_dro.tabular.arrays import Matrix, Vector
from icl_dro.tabular.encode.encoding import Encoding, encoded
from icl_dro.tabular.read.limits import check_size
from icl_dro.tabular.read.values import Values, unmasked


class Training(NamedTuple):
    """The rows that have any weight."""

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
        """What messages call it, and its values."""
        if y is None:
            raise UsageError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        name = "the target y" + (f" ({y.name!r})" if getattr(y, "name", None) is not None else "")
        return name, column_or_1d(unmasked(y), warn=True)

    def _training(self, X: Any, target: Vector, sample_weight: Any) -> Training:
        table = columns_of(X, fewest_rows=2)
        check_consistent_length(table[0], target)
        check_size(len(target), len(table))
        used = (weights := _weights(sample_weight, len(target))) > 0
        labels = X.columns if isinstance(X, pd.DataFrame) else range(len(table))
        names, table = [f"column {label!r}" for label in labels], [values[used] for values in table]
        encoding, x, stray = encoded(names, table, target[used])
        return Training(used, encoding, x, target[used], weights[used], stray)

    def _keep(self, X: Any, training: Training) -> Matrix:
        """Called once a fit has succeeded. It returns the rows that had no weight."""
        validate_data(
            self, _for_validation(X, len(training.encoding.columns)), skip_check_array=True
        )
        self._labels = list(X.columns) if isinstance(X, pd.DataFrame) else None
        self._encoding = training.encoding
        if training.used.all():
            return training.x[:0]
        return self._encoding.encode([values[~training.used] for values in columns_of(X, 1)])

    def _matrix(self, X: Any) -> Matrix:
        check_is_fitted(self)
        if isinstance(X, pd.DataFrame) and self._labels and list(X.columns) != self._labels:
            _check_labels(list(X.columns), self._labels)
            X = X[self._labels]
        table = columns_of(X, fewest_rows=1)
        validate_data(self, _for_validation(X, len(table)), skip_check_array=True, reset=False)
        return self._encoding.encode(table)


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


def _for_validation(X: Any, columns: int) -> Any:
    """scikit-learn notes the number of columns, and their names if all are text."""
    named = hasattr(X, "columns") and all(isinstance(label, str) for label in X.columns)
    return X if named else np.empty((1, columns))


def columns_of(X: Any, fewest_rows: int) -> list[Values]:
    if isinstance(X, pd.DataFrame) and len(X) >= fewest_rows and X.shape[1]:
        return [values for _, values in X.items()]
    X = check_array(
        unmasked(X), dtype=None, ensure_all_finite=False, ensure_min_samples=fewest_rows
    )
    return list(X.T)


def _check_labels(given: list[Any], wanted: list[Any]) -> None:
    lacking = [f"lacks column {label!r}" for label in wanted if label not in given]
    extra = [
        f"has column {label!r}, which training did not" for label in given if label not in wanted
    ]
    if lacking or extra:
        raise UsageError(f"X {'; and '.join(lacking[:3] + extra[:3])}")
