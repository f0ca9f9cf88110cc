"""What the rest of the library asks of a class of tasks."""

import dataclasses
import math
from typing import Any, ClassVar

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from icl_dro import baselines
from icl_dro.baselines import Baseline
from icl_dro.core.actions import KINDS, Action, Number
from icl_dro.core.episode import Stage, Task
from icl_dro.core.errors import UsageError
from icl_dro.core.keys import Stream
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
    has_function: ClassVar[bool] = True
    """Whether a task knows its target at any x. If not, queries are never perturbed."""
    joint_queries: ClassVar[int] = 0
    """If positive, evaluation gives the metric this many fresh clean queries at once."""
    kernel: ClassVar[str] = "rbf"
    """The kernel that solver attention takes, unless it is told another."""
    paper_baselines: ClassVar[tuple[str, ...]] = ("ols", "ridge", "nearest_neighbours")
    strong_baselines: ClassVar[tuple[str, ...]] = ("cauchy", "screened", "screened_kernel_ridge")
    usual_baselines: ClassVar[tuple[str, ...]] = ("zero", "ols", "ridge", "cauchy", "screened")

    def __post_init__(self) -> None:
        require(self, "task.", dim=whole(1, MOST_DIMENSIONS), alpha=POSITIVE)
        if type(self.action) not in KINDS.values():
            raise UsageError(f"an action must be one of {', '.join(KINDS)}, not {self.action!r}")
        if self.action.per_query and not self.labelled:
            raise UsageError("tasks without labels need an action for the whole context")

    @property
    def action(self) -> Action:
        """What a method answers with."""
        return Number()

    @property
    def most_rows(self) -> float:
        """The most rows that one task can give."""
        return math.inf

    def resized(self, dim: int) -> "TaskClass":
        return dataclasses.replace(self, dim=dim)

    def for_stream(self, stream: Stream) -> "TaskClass":
        """The class from which training, tuning or evaluation draws, if those are kept apart."""
        return self

    def sample(self, key: PRNGKeyArray, stage: Stage) -> Task:
        raise NotImplementedError

    def loss(self, prediction: Float[Array, "n ..."], target: Array) -> Float[Array, " n"]:
        """What training and attacks work on, for each query.

        A subclass's may also name any of the keywords `x`, `label` and `task`. It is then given the
        queries, their realised clean labels, and what `sample` returned.
        """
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
        """Some action for each of the targets."""
        example = self.action.example(self.dim)
        return jnp.broadcast_to(example[None], (len(target), *example.shape))

    def reached(self, prediction: Array, dims: Bool[Array, " d"]) -> Array:
        """The prediction without any part that is about dimensions the curriculum has masked."""
        return prediction

    def answer(self, predict: Predictor, x: Inputs, y: Labels, x_query: Queries, mask: Mask) -> Any:
        """Call a method in the way that this class's methods are called."""
        return self.action.ask(predict, (x, y) if self.labelled else (x,), x_query, mask)

    def baselines(self) -> dict[str, Baseline]:
        """Every method that can be named for this class."""
        regression = baselines.__all__ if self.action == Number() else ()
        return {name: getattr(baselines, name) for name in regression}

    def oracle(self) -> Predictor | None:
        """The best known method for clean rows, if any. It is told which rows were replaced."""
        return None

    def bayes(self, epsilon: float, keeps_x: bool) -> Predictor | None:
        """The posterior mean when a share of the rows comes from a second task, if it is known."""
        return None
