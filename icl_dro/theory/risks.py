"""Losses, and the risks of Equations 1, 7, 8 and 11."""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from icl_dro.core.errors import UsageError
from icl_dro.core.predictor import Predictor, as_predictor, in_parts
from icl_dro.theory.samples import TASKS_PER_CALL, Sample, points

LOSSES = ("squared", "absolute", "huber")


@dataclasses.dataclass(frozen=True)
class Loss:
    """phi(y - prediction), after both are clipped to [-limit, limit].

    Clipping keeps every Lipschitz constant, and gives the loss a largest value to compare with.

    Args:
        name: Which function phi is: "absolute", "squared" or "huber".
        limit: The size to which labels and predictions are clipped.
        delta: Where Huber's loss turns from squared to linear.
    """

    name: str = "absolute"
    limit: float = math.inf
    delta: float = 1.0

    def __post_init__(self) -> None:
        if self.name not in LOSSES:
            raise UsageError(f"the loss must be one of {', '.join(LOSSES)}, not {self.name!r}")
        if not (self.limit > 0 and self.delta > 0):
            raise UsageError("a loss's limit and delta must be positive")

    def __call__(self, y: Any, prediction: Any) -> Array:
        y, prediction = (jnp.clip(v, -self.limit, self.limit) for v in (y, prediction))
        error = abs(y - prediction)
        near = jnp.minimum(error, self.delta)
        return {"squared": error**2, "absolute": error, "huber": near * (error - near / 2)}[
            self.name
        ]

    @property
    def slope(self) -> float:
        """phi's Lipschitz constant l. The paper's L_V is sqrt(2) l."""
        widest = 2 * self.limit
        return {"squared": 2 * widest, "absolute": 1.0, "huber": min(self.delta, widest)}[self.name]

    @property
    def largest(self) -> float:
        return float(self(self.limit, -self.limit))


class Risk(NamedTuple):
    mean: float
    standard_error: float
    """Over tasks."""
    by_task: Float[np.ndarray, " m"]


def few_shot_risk(predict: Predictor, sample: Sample, loss: Loss) -> Risk:
    """The mean loss at the queries, from contexts of k rows.

    Equation 11. On tasks that the predictor was not trained on, it estimates Equation 8.

    Args:
        predict: A predictor: a function of x [k, d], y [k] and x_query [q, d] that gives [q].
        sample: A `Sample` of tasks.
        loss: A `Loss`.
    """
    return _risk(predict, sample.contexts, sample.queries, loss)


def lifted_risk(predict: Predictor, sample: Sample, loss: Loss) -> Risk:
    """The mean loss at the queries, from an ideal context.

    Equation 1, with the reference rows standing for the task in the context.

    Args:
        predict: A predictor: a function of x [k, d], y [k] and x_query [q, d] that gives [q].
        sample: A `Sample` of tasks.
        loss: A `Loss`.
    """
    return _risk(predict, sample.reference[:, None], sample.queries, loss)


def empirical_risk(predict: Predictor, tasks: Any, loss: Loss) -> Risk:
    """The mean loss when a task's rows are both its context and its queries.

    Equation 7, on tasks [m, n, D]. Each query is in its own context, so copying scores 0.

    Args:
        predict: A predictor: a function of x [k, d], y [k] and x_query [q, d] that gives [q].
        tasks: Rows (x, y), as [m, n, d + 1].
        loss: A `Loss`.
    """
    tasks = points("tasks", tasks, 3)
    return _risk(predict, tasks[:, None], tasks, loss)


def _risk(predict: Predictor, contexts: np.ndarray, queries: np.ndarray, loss: Loss) -> Risk:
    by_task = np.asarray(_losses(as_predictor(predict), contexts, queries, loss), np.float64)
    if (failed := np.flatnonzero(~np.isfinite(by_task))).size:
        raise UsageError(
            f"the loss on task {failed[0]} is {by_task[failed[0]]}: the predictor fails there, or "
            "the rows are too large"
        )
    error = by_task.std(ddof=1) / len(by_task) ** 0.5 if len(by_task) > 1 else math.nan
    return Risk(float(by_task.mean()), float(error), by_task)


@functools.partial(jax.jit, static_argnums=3)
@jax.default_matmul_precision("highest")
def _losses(
    predict: Any, contexts: Float[Array, "m B k D"], queries: Float[Array, "m n D"], loss: Loss
) -> Float[Array, " m"]:
    def of_task(rows: tuple[Array, Array]) -> Array:
        batches, asked = rows
        answers = jax.vmap(lambda z: predict(z[:, :-1], z[:, -1], asked[:, :-1]))(batches)
        if answers.shape[1:] != asked.shape[:1]:
            raise UsageError(f"the predictor must give one number a query, not {answers.shape[1:]}")
        return loss(asked[None, :, -1], answers).mean()

    return in_parts(of_task, (contexts, queries), TASKS_PER_CALL)
