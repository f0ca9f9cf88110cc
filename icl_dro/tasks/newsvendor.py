"""How much to order, when demand depends on features and its noise is unknown."""

import dataclasses
import functools
from typing import Any

from jax.scipy.stats import norm
from jaxtyping import Array, Float

from icl_dro.baselines import Baseline, newsvendor
from icl_dro.core.predictor import Predictions
from icl_dro.core.rules import POSITIVE, one_of, require
from icl_dro.tasks.linear import Linear


@dataclasses.dataclass(frozen=True, kw_only=True)
class Newsvendor(Linear):
    """The label is a demand, and the action is an order quantity for each query.

    A unit short costs `level`, and a unit over 1 - `level`. So the best order meets the demand with
    the probability `level`. The loss is the regret: the expected cost, less that of the best order.

    Args:
        dim: d, the columns of x.
        level: The cost of a unit short, in (0, 1).

    The other arguments are those of `Regression`. The noise must be Gaussian.
    """

    level: float = 0.9
    noise: float = 0.25
    most_noise: float = 2.0
    title, metric_title = "Newsvendor", "Regret"
    usual_baselines = (
        "ridge_order",
        "quantile_regression",
        "wasserstein_quantile",
        "screened_order",
        "posterior_order",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "task.", noise=POSITIVE, noise_law=one_of(["gaussian"]))
        require(self, "task.options: ", level=(lambda value: 0 < value < 1, "in (0, 1)"))

    def loss(self, prediction: Predictions, target: Array, task: Any = None) -> Float[Array, " q"]:
        z = (prediction - target) / task.noise
        cost = norm.pdf(z) + z * (norm.cdf(z) - self.level)
        return task.noise * (cost - norm.pdf(norm.ppf(self.level)))

    metric = loss

    def baselines(self) -> dict[str, Baseline]:
        names = set(self.usual_baselines) - {"quantile_regression"}
        own = {n: Baseline(functools.partial(getattr(newsvendor, n), self.level)) for n in names}
        return own | {"quantile_regression": own["wasserstein_quantile"].fix(radius=0.0)}

    def oracle(self) -> Any:
        return None

    def bayes(self, epsilon: float, keeps_x: bool) -> None:
        return None


def service_level(order: Predictions, target: Array, task: Any) -> Float[Array, " q"]:
    """The probability that an order meets the demand."""
    return norm.cdf((order - target) / task.noise)
