"""Random networks with one hidden layer."""

import jax
from jaxtyping import PRNGKeyArray

from icl_dro.baselines import arc_cosine_ridge
from icl_dro.core.predictor import Predictor
from icl_dro.tasks.regression import Function, Regression

UNITS = 100
_IN_ITS_KERNEL = (
    "arc_cosine_ridge",
    "robust_arc_cosine_ridge",
    "screened_arc_cosine_ridge",
    "pulled_arc_cosine_ridge",
)


class ReLU(Regression):
    """Random networks f(x) = sum_i a_i relu(w_i.x + b_i) / 10.

    Here w_i ~ N(0, I), b_i ~ N(0, 1) and a_i ~ N(0, 2).

    Args:
        dim: d, the columns of x.

    The other arguments are those of `Regression`.
    """

    title = "ReLU networks"
    bias_sd = 1.0
    kernel = "relu"
    paper_baselines = ("nearest_neighbours",)
    strong_baselines = ("ridge", *_IN_ITS_KERNEL, "network")
    usual_baselines = ("zero", "nearest_neighbours", *_IN_ITS_KERNEL)

    def function(self, key: PRNGKeyArray) -> Function:
        normal = jax.random.normal(key, (self.dim + 2, UNITS))
        output = normal[0] * (2 / UNITS) ** 0.5
        return lambda x: jax.nn.relu(x @ normal[2:] + self.bias_sd * normal[1:2]) @ output

    def oracle(self) -> Predictor:
        return arc_cosine_ridge


class UnbiasedReLU(ReLU):
    """The networks of Garg et al. (2022), whose units have no bias."""

    title = "ReLU networks without biases"
    bias_sd = 0.0
