"""Sparse linear functions, as in Garg et al. (2022)."""

import dataclasses
import functools

import jax
from jaxtyping import PRNGKeyArray

from icl_dro.baselines import Baseline
from icl_dro.baselines.sparse import reweighted_lasso, subset_average
from icl_dro.core.order import ranks
from icl_dro.core.predictor import Predictor
from icl_dro.core.rules import require, whole
from icl_dro.tasks.regression import Function, Regression


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sparse(Regression):
    """Linear functions with few nonzero weights, scaled so that y varies as for dense ones.

    Args:
        dim: d, the columns of x.
        active: The nonzero weights. If d is less, all are nonzero.

    The other arguments are those of `Regression`.
    """

    active: int = 3
    title = "Sparse linear functions"
    kernel = "linear"
    usual_baselines = ("zero", "lasso", "screened", "reweighted_lasso", "subset_average")

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "task.options: ", active=whole(1))

    def function(self, key: PRNGKeyArray) -> Function:
        w, order = jax.random.normal(key, (2, self.dim))
        w *= (ranks(order) < self.active) * max(self.dim / self.active, 1) ** 0.5
        return lambda x: x @ w

    def baselines(self) -> dict[str, Baseline]:
        own = {"reweighted_lasso": reweighted_lasso, "subset_average": self.oracle()}
        return super().baselines() | {name: Baseline(method) for name, method in own.items()}

    def oracle(self) -> Predictor:
        return functools.partial(subset_average, min(self.active, self.dim))
