"""The pretrained model as a scikit-learn regressor."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.special import ndtri
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from icl_dro.core.errors import UsageError
from icl_dro.tabular.arrays import Matrix, Vector
from icl_dro.tabular.base import TableEstimator
from icl_dro.tabular.encode.codes import target_codes
from icl_dro.tabular.encode.encoding import LevelFeatures, NumberFeatures, numbers_in, warn_of_codes
from icl_dro.tabular.fit import regression
from icl_dro.tabular.network.layers import KNOTS
from icl_dro.tabular.read.columns import Column
from icl_dro.tabular.read.kinds import Dialect, Numbers

SLOPE_ROWS, LEVELS_TRIED = 512, 24

Predictions = Float[np.ndarray, " queries"]


class InContextRegressor(RegressorMixin, TableEstimator):
    """Regression on a small table in which some rows may be wrong. There is nothing to tune.

    See `docs/tables.md` for the rules by which a table is read, and `docs/model-card.md` for its
    errors and limits.

    Attributes:
        outlier_probability_: The probability that each training row is wrong, as float64 [rows].
        loo_prediction_: Each training row's prediction from the other rows [rows].
        slopes_: The mean change in the prediction for one unit of each column, over the trusted
            rows [columns]. It is NaN for categories, and 0 for a column that was left out.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "InContextRegressor":
        """Read a table, and decide which of its rows to trust.

        Args:
            X: An array, or a frame of pandas, polars or Arrow [rows, columns], of up to 100,000
                rows and 100 columns. It may hold missing values, text, categories and dates.
            y: The targets [rows], none of them missing.
            sample_weight: How closely to follow each row [rows]. A row of weight zero is left out.

        Returns:
            This estimator.
        """
        rows = self._training(X, _numbers(*self._target(y)), sample_weight)
        warn_of_codes("the target", rows.y[np.isin(rows.y, target_codes(rows.y))])
        fit = regression.fit(rows.x, rows.y, rows.weights)
        probability = np.where(rows.stray, 1.0, fit.probability)
        fit = dataclasses.replace(fit, probability=probability)
        self.outlier_probability_, self.loo_prediction_ = self._keep(X, rows, fit)
        trusted = rows.x[probability <= max(0.5, probability.min())]
        self._typical = trusted[np.lexsort(trusted.T)[:: -(-len(trusted) // SLOPE_ROWS)]]
        return self

    def predict(self, X: Any) -> Predictions:
        """Predict the mean of the uncorrupted target.

        Args:
            X: New rows [queries, columns]. The columns of a frame are matched by name.

        Returns:
            The predictions [queries].
        """
        x = self._matrix(X)
        return self._fit.mean(x)

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Predictions, Predictions]:
        """Predict an interval for each new, uncorrupted target.

        Args:
            X: New rows [queries, columns]. The columns of a frame are matched by name.
            level: The share of the targets that the intervals should hold.

        Returns:
            The lower ends [queries] and the upper ends [queries].
        """
        if not 0 < level < 1:
            raise UsageError(f"level must lie between 0 and 1, such as 0.9, not {level!r}")
        x, score = self._matrix(X), float(ndtri((1 + level) / 2))
        mean, (below, above) = self._fit.mean(x), self._reaches(x, score)
        return (mean - below).clip(*self._fit.limits), (mean + above).clip(*self._fit.limits)

    def _reaches(self, x: Matrix, score: float) -> Float[np.ndarray, "2 queries"]:
        """How far the interval reaches below and above the mean.

        A new level is like one drawn from those seen, so their spread adds to a known level's.
        """
        known, spread = x.copy(), np.zeros(len(x))
        for place, levels in self._encoding.categories():
            if (new := np.isnan(x[:, place.start])).any():
                levels = levels[:: -(-len(levels) // LEVELS_TRIED)]
                tried = np.repeat(x[new], len(levels), 0)
                tried[:, place] = np.tile(levels, (new.sum(), 1))
                means = self._fit.mean(tried).reshape(-1, len(levels))
                spread[new] += means.var(1, ddof=1) * (1 + 1 / len(levels))
                known[new, place] = levels[means.argsort(1)[:, len(levels) // 2]]
        mean, quantiles = self._fit.answer(known)
        lower, upper = _quantile(quantiles, -score), _quantile(quantiles, score)
        reaches = np.stack([mean - lower, upper - mean])
        return np.hypot(reaches.clip(0), score * np.sqrt(spread)[None])

    @property
    def slopes_(self) -> Float[np.ndarray, " columns"]:
        check_is_fitted(self)
        slopes = np.zeros(self.n_features_in_)
        for index, column in enumerate(self._encoding.columns):
            if isinstance(column, NumberFeatures):
                slopes[index] = self._slope(column, self._encoding.starts[index])
            elif isinstance(column, LevelFeatures):
                slopes[index] = np.nan
        return slopes

    def _slope(self, column: NumberFeatures, feature: int) -> float:
        """The mean slope over a step each way within the column's range, or across a flag."""
        scaling, values = self._fit.frame.columns, self._typical[:, feature]
        step = np.inf if scaling.distinct[feature] <= 2 else scaling.scale[feature] / 4
        values = np.where(np.isnan(values), scaling.centre[feature], values)
        ends = [np.clip(values + move, column.low, column.high) for move in (-step, step)]
        x = np.tile(self._typical, (2, 1))
        x[:, feature] = np.concatenate(ends)
        low, high = np.split(self._fit.mean(x), 2)
        return float(np.mean((high - low) / (ends[1] - ends[0])))


def _numbers(name: str, values: Any) -> Vector:
    column = Column(name, pd.Series(values))
    column.title = name
    if column.cells.dtype.kind in "mM":
        raise UsageError(f"{name} holds dates or durations; convert them to numbers")
    target, words = numbers_in(column, Numbers("" if column.has_dtype else column.unit), Dialect())
    if words:
        raise UsageError(f"{name} holds text such as {min(words)!r}")
    if np.isnan(target).any():
        raise UsageError(f"{name} holds NaN, at position {np.isnan(target).argmax()}")
    return target


def _quantile(quantiles: Float[np.ndarray, "queries knots"], score: float) -> Predictions:
    """Linear in the normal score, between the predicted quantiles and beyond them."""
    upper = int(np.clip(np.searchsorted(KNOTS, score), 1, len(KNOTS) - 1))
    share = (score - KNOTS[upper - 1]) / (KNOTS[upper] - KNOTS[upper - 1])
    return (1 - share) * quantiles[:, upper - 1] + share * quantiles[:, upper]
