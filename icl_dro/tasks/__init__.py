"""Priors over tasks. A task is a pytree from which any number of rows can be drawn."""

from icl_dro.tasks.moments import Moments, MomentsTask
from icl_dro.tasks.regression import Regression, RegressionTask
from icl_dro.tasks.tables import Tables

Prior = Regression | Moments | Tables
Task = RegressionTask | MomentsTask
