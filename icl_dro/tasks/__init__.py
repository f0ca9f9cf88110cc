"""Task classes: laws of tasks, each with its loss, its metric, its baselines and its oracle."""

from icl_dro.core.actions import Arms, ContextVector, Number, Shares, Vector
from icl_dro.core.episode import Episode
from icl_dro.tasks.arrays import Arrays
from icl_dro.tasks.bandit import Bandit
from icl_dro.tasks.base import TaskClass
from icl_dro.tasks.broad import Broad
from icl_dro.tasks.inputs import Correlated, Isotropic
from icl_dro.tasks.linear import Linear
from icl_dro.tasks.logistic import Logistic
from icl_dro.tasks.moments import Moments
from icl_dro.tasks.newsvendor import Newsvendor
from icl_dro.tasks.portfolio import Portfolio
from icl_dro.tasks.rbf import RBF
from icl_dro.tasks.regression import Regression
from icl_dro.tasks.relu import ReLU
from icl_dro.tasks.sparse import Sparse
from icl_dro.tasks.subpopulations import Subpopulations
from icl_dro.tasks.trees import Trees

__all__ = [
    "RBF",
    "Arms",
    "Arrays",
    "Bandit",
    "Broad",
    "ContextVector",
    "Correlated",
    "Episode",
    "Isotropic",
    "Linear",
    "Logistic",
    "Moments",
    "Newsvendor",
    "Number",
    "Portfolio",
    "ReLU",
    "Regression",
    "Shares",
    "Sparse",
    "Subpopulations",
    "TaskClass",
    "Trees",
    "Vector",
]
