"""What the command does with a target, which is either an amount or one of two classes."""

from typing import Any

import numpy as np
import pandas as pd

from icl_dro.tabular.cells import SUSPECT
from icl_dro.tabular.classifier import InContextClassifier
from icl_dro.tabular.command import comparison
from icl_dro.tabular.command.folds import Folds
from icl_dro.tabular.command.tables import Table
from icl_dro.tabular.fit.regression import plainly_wrong
from icl_dro.tabular.regressor import InContextRegressor


class Amount:
    further_columns: tuple[str, ...] = ()

    def __init__(self, table: Table) -> None:
        self.table = table

    def fit(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's expected target, and its probability of being wrong."""
        self.model: Any = InContextRegressor().fit(self.table.x, self.table.y)
        return self.model.loo_prediction_, self.model.outlier_probability_

    def compare(self, folds: Folds | None) -> comparison.Comparison | None:
        job = comparison.Regression(float((self.model.outlier_probability_ > SUSPECT).mean()))
        return comparison.compare(
            self.table.matrix, self.table.y.to_numpy(), job, folds, self.table.times
        )

    def predict(self, rows: pd.DataFrame, level: float) -> tuple[np.ndarray, ...]:
        return self.model.predict(rows), *self.model.predict_interval(rows, level)


class TwoClasses(Amount):
    """A prediction is still the target's mean, so between 0 and 1 it is a probability."""

    further_columns = ("predicted_class",)

    def fit(self) -> tuple[np.ndarray, np.ndarray]:
        self.second = 1.0 * (self.table.y == self.table.y.max()).to_numpy()
        self.model = InContextClassifier().fit(self.table.x, self.second)
        return self._value(self.model.loo_probability_), self.model.outlier_probability_

    def compare(self, folds: Folds | None) -> comparison.Comparison | None:
        job = comparison.Classification()
        return comparison.compare(self.table.matrix, self.second, job, folds, self.table.times)

    def predict(self, rows: pd.DataFrame, level: float) -> tuple[np.ndarray, ...]:
        """The interval leaves out a class only if the other has at least `level`."""
        chance, names = self.model.predict_proba(rows)[:, 1], [*self.table.classes.values()]
        sure = max(level, 0.5)
        numbers = map(self._value, (chance, chance >= sure, 1 - chance < sure))
        return *numbers, np.where(chance > 0.5, names[1], names[0])

    def _value(self, chance: np.ndarray) -> np.ndarray:
        low, high = self.table.classes
        return low + (high - low) * chance


def target_of(table: Table) -> Amount:
    two = table.classes and not plainly_wrong(table.y.to_numpy()).any()
    return TwoClasses(table) if two else Amount(table)
