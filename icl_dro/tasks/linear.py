"""Linear functions."""

import jax
from jaxtyping import PRNGKeyArray

from icl_dro.baselines import ridge
from icl_dro.baselines.bayes import Gibbs
from icl_dro.core.predictor import Predictor
from icl_dro.tasks.inputs import Correlated
from icl_dro.tasks.regression import Function, Regression


class Linear(Regression):
    """Linear functions f(x) = w.x, with w ~ N(0, I).

    Args:
        dim: d, the columns of x.

    The other arguments are those of `Regression`.
    """

    title = "Linear functions"
    kernel = "linear"
    paper_baselines = ("ols", "ridge", "lasso", "wassdro", "averaging", "nearest_neighbours")
    strong_baselines = ("huber", "cauchy", "lts", "outlier_wdro", "screened")

    def function(self, key: PRNGKeyArray) -> Function:
        w = jax.random.normal(key, (self.dim,))
        return lambda x: x @ w

    def oracle(self) -> Predictor:
        return ridge

    def bayes(self, epsilon: float, keeps_x: bool) -> Predictor | None:
        known_inputs = keeps_x or self.inputs == Correlated()
        usable = known_inputs and not self.most_noise and self.noise_law == "gaussian"
        return Gibbs(epsilon, self.noise, input_evidence=not keeps_x) if usable else None
