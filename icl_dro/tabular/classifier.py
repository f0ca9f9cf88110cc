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

    X is as for `InContextRegressor`. See `docs/tables.md` and `docs/model-card.md`.

    Attributes
    ----------
    classes_ : array of the two labels, in order
    outlier_probability_ : array, one for each training row
        The probability that the row's label is wrong.
    loo_probability_ : array, one for each training row
        Its probability of the second class, from the other rows.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "InContextClassifier":
        """A row's weight says how closely to follow it. A row of weight zero is left out."""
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
        """The probabilities of the true class, free of wrong labels."""
        x = self._matrix(X)
        return np.column_stack([1 - (second := self._fit.mean(x)), second])

    def predict(self, X: Any) -> np.ndarray:
        likelier = self.predict_proba(X).argmax(1)
        return self.classes_[likelier]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
