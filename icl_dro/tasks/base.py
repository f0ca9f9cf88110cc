"""What the rest of the library asks of a class of tasks."""

import dataclasses
from typing import Any, ClassVar

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from icl_dro import baselines
from icl_dro.baselines import Baseline
from icl_dro.core.episode import Stage, Task
from icl_dro.core.predictor import Inputs, Labels, Loss, Mask, Predictor, Queries, shaped
from icl_dro.core.rules import POSITIVE, require, whole

MOST_DIMENSIONS = 2048


@dataclasses.dataclass(frozen=True)
class TaskClass:
    """A law of tasks whose inputs have `dim` coordinates. A subclass says how to `sample` one.

    Args:
        dim: d, the columns of x.
        alpha: Larger values make Kim and Yang's correlated inputs more isotropic.
    """

    dim: int = 5
    _: dataclasses.KW_ONLY
    alpha: float = 1.0
    """Kim and Yang's inputs are isotropic by a share r ~ Beta(alpha, 1)."""

    title: ClassVar[str] = ""
    metric_title: ClassVar[str] = "Squared error / d"
    labelled: ClassVar[bool] = True
    y_has_units: ClassVar[bool] = True
    """Whether multiplying the labels multiplies the right predictions by the same factor."""
    kernel: ClassVar[str] = "rbf"
    """The kernel that solver attention takes, unless it is told another."""
    paper_baselines: ClassVar[tuple[str, ...]] = ("ols", "ridge", "nearest_neighbours")
    strong_baselines: ClassVar[tuple[str, ...]] = ("cauchy", "screened", "screened_kernel_ridge")
    usual_baselines: ClassVar[tuple[str, ...]] = ("zero", "ols", "ridge", "cauchy", "screened")

    def __post_init__(self) -> None:
        require(self, "task.", dim=whole(1, MOST_DIMENSIONS), alpha=POSITIVE)

    def sample(self, key: PRNGKeyArray, stage: Stage) -> Task:
        raise NotImplementedError

    def loss(self, prediction: Float[Array, "n ..."], target: Array) -> Float[Array, " n"]:
        """What training and attacks work on, for each query."""
        return (prediction - target) ** 2 / self.dim

    metric = loss
    """What evaluation reports. A subclass can change either one without the other."""

    def risk(self, loss: Loss, prediction: Array, target: Array) -> Float[Array, ""]:
        """What training lowers on one task's separate queries."""
        return shaped("a loss", loss(prediction, target), target.shape[:1]).mean()

    def recorded(self, y: Labels) -> Labels:
        """Perturbed labels as values that this class's labels can take."""
        return y

    def blank(self, target: Array) -> Array:
        """Ones, in the shape of a prediction of `target`."""
        return jnp.ones_like(target)

    def reached(self, prediction: Array, dims: Bool[Array, " d"]) -> Array:
        """The prediction without any part that is about dimensions the curriculum has masked."""
        return prediction

    def answer(self, predict: Predictor, x: Inputs, y: Labels, x_query: Queries, mask: Mask) -> Any:
        """Call a method in the way that this class's methods are called."""
        return predict(x, y, x_query, mask=mask)

    def baselines(self) -> dict[str, Baseline]:
        """Every method that can be named for this class."""
        return {name: getattr(baselines, name) for name in baselines.__all__}

    def oracle(self) -> Predictor | None:
        """The best known method for clean rows, if any. It is told which rows were replaced."""
        return None

    def bayes(self, epsilon: float, keeps_x: bool) -> Predictor | None:
        """The posterior mean when a share of the rows comes from a second task, if it is known."""
        return None
