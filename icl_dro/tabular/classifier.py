"""The pretrained model as a scikit-learn classifier."""

from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets

from icl_dro.core.errors import UsageError
from icl_dro.tabular.base import TableEstimator
from icl_dro.tabular.fit import classification


class InContextClassifier(ClassifierMixin, TableEstimator):
    """Two classes, on a table in which some labels may be wrong. There is nothing to tune.

    See `docs/tables.md` for the rules by which a table is read, and `docs/model-card.md` for its
    errors and limits.

    Attributes:
        classes_: The two labels, in order.
        outlier_probability_: The probability that each training row's label is wrong [rows].
        loo_probability_: Each training row's chance of the second class, from the others [rows].
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "InContextClassifier":
        """Read a table, and decide which of its labels to trust.

        Args:
            X: An array, or a frame of pandas, polars or Arrow [rows, columns], of up to 100,000
                rows and 100 columns. It may hold missing values, text, categories and dates.
            y: The labels [rows], of two classes and none of them missing.
            sample_weight: How closely to follow each row [rows]. A row of weight zero is left out.

        Returns:
            This estimator.
        """
        name, labels = self._target(y)
        if pd.isna(labels).any():
            raise UsageError(f"{name} holds NaN, at position {pd.isna(labels).argmax()}")
        check_classification_targets(labels)
        names, target = np.unique(labels, return_inverse=True)
        if len(names) > 2:
            raise UsageError(
                f"Only binary classification is supported. {name} has {len(names)} classes"
            )
        rows = self._training(X, 1.0 * target, sample_weight)
        if not np.ptp(rows.y):
            raise UsageError(
                f"{name} has only one class among the rows that count, and two are needed"
            )
        fit = classification.fit(rows.x, rows.y, rows.weights)
        self.outlier_probability_, self.loo_probability_ = self._keep(X, rows, fit)
        self.classes_ = names
        return self

    def predict_proba(self, X: Any) -> Float[np.ndarray, "queries 2"]:
        """Predict the probabilities of the true class, free of wrong labels.

        Args:
            X: New rows [queries, columns]. The columns of a frame are matched by name.

        Returns:
            The probabilities [queries, 2], in the order of `classes_`.
        """
        x = self._matrix(X)
        return np.column_stack([1 - (second := self._fit.mean(x)), second])

    def predict(self, X: Any) -> np.ndarray:
        """Predict the likelier class.

        Args:
            X: New rows [queries, columns]. The columns of a frame are matched by name.

        Returns:
            The labels [queries].
        """
        likelier = self.predict_proba(X).argmax(1)
        return self.classes_[likelier]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
