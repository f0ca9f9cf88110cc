"""Binary classification. Labels are -1 and 1, and targets and predictions are log odds."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from icl_dro.baselines import Baseline, logistic, zero
from icl_dro.core.episode import Stage
from icl_dro.core.predictor import Inputs, Labels, Predictor
from icl_dro.core.rules import POSITIVE, require
from icl_dro.tasks.base import TaskClass
from icl_dro.tasks.inputs import Correlated, Draw, InputLaw, for_task

_METHODS = (
    logistic.logistic,
    logistic.screened_logistic,
    logistic.bounded_logistic,
    logistic.wasserstein_logistic,
    logistic.averaged_logistic,
)
_BASELINES = {"zero": zero} | {method.__name__: Baseline(method) for method in _METHODS}


class LogisticTask(NamedTuple):
    inputs: Draw
    w: Float[Array, " d"]

    def draw(self, key: PRNGKeyArray, rows: int) -> tuple[Inputs, Labels]:
        input_key, label_key = jax.random.split(key)
        x = self.inputs(input_key, rows) * (self.w != 0)[None]
        return x, self.label(label_key, x)

    def label(self, key: PRNGKeyArray, x: Inputs) -> Labels:
        return jnp.where(jax.random.logistic(key, (len(x),)) < self.target(x), 1.0, -1.0)

    def target(self, x: Inputs) -> Labels:
        return x @ self.w


@dataclasses.dataclass(frozen=True, kw_only=True)
class Logistic(TaskClass):
    """Two classes whose log odds are w.x, with w ~ N(0, sharpness^2 I / d).

    Args:
        dim: d, the columns of x.
        inputs: The law of x: `Correlated()`, `Isotropic()`, or a function (key, rows, dim) -> x.
        sharpness: The larger it is, the less noisy the labels.
    """

    inputs: InputLaw = dataclasses.field(default_factory=Correlated)
    sharpness: float = 3.0

    y_has_units = False
    title = "Logistic classification"
    metric_title = "Log loss"
    kernel = "linear"
    usual_baselines = tuple(_BASELINES)
    paper_baselines, strong_baselines = usual_baselines[1:2], usual_baselines[2:]

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "task.options: ", sharpness=POSITIVE)

    def sample(self, key: PRNGKeyArray, stage: Stage) -> LogisticTask:
        input_key, weight_key = jax.random.split(key)
        w = self.sharpness * stage.gain * jax.random.normal(weight_key, (self.dim,)) / self.dim**0.5
        return LogisticTask(for_task(self.inputs, input_key, stage), w * stage.dims)

    def recorded(self, y: Labels) -> Labels:
        return jnp.where(y < 0, -1.0, 1.0)

    def metric(self, prediction: Float[Array, "n ..."], target: Array) -> Float[Array, " n"]:
        """The log loss, averaged over the label."""
        return jax.nn.softplus(prediction) - jax.nn.sigmoid(target) * prediction

    def loss(self, prediction: Float[Array, "n ..."], target: Array) -> Float[Array, " n"]:
        """The log loss less that of the true odds."""
        return jnp.maximum(self.metric(prediction, target) - self.metric(target, target), 0)

    def baselines(self) -> dict[str, Baseline]:
        return dict(_BASELINES)

    def oracle(self) -> Predictor:
        return logistic.averaged_logistic


def error_rate(prediction: Float[Array, " n"], target: Float[Array, " n"]) -> Float[Array, " n"]:
    """One less the accuracy, averaged over the label. It can stand as a problem's `metric`."""
    return jax.nn.sigmoid(jnp.where(prediction > 0, -target, target))
