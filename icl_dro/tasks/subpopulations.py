"""Mixtures of groups that share a law of inputs, but differ in their functions and their sizes.

The first columns of x mark a row's group. A query is scored as a member of every group in turn,
so its own marks play no part, and no prediction can suit all the groups.
"""

import dataclasses
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from icl_dro.baselines import Baseline, zero
from icl_dro.baselines.groups import dro, group_blend
from icl_dro.core.episode import Stage
from icl_dro.core.predictor import Inputs, Labels, Loss, Predictions
from icl_dro.core.risk_measures import RISKS
from icl_dro.core.rules import NOT_NEGATIVE, one_of, require, whole
from icl_dro.tasks.base import TaskClass
from icl_dro.tasks.inputs import Correlated, Draw, InputLaw, for_task

Targets = Float[Array, "n 3 groups"]
"""At each row: the groups' values, their shares of the context, and their shares of the queries."""


class Mixture(NamedTuple):
    inputs: Draw
    weights: Float[Array, "groups features"]
    shares: Float[Array, "2 groups"]
    noise: float

    def draw(self, key: PRNGKeyArray, rows: int) -> tuple[Inputs, Labels]:
        (input_key, group_key, noise_key), count = jax.random.split(key, 3), len(self.weights)
        groups = jax.random.categorical(group_key, jnp.log(self.shares[0]), shape=(rows,))
        x = self.inputs(input_key, rows).at[:, :count].set(jax.nn.one_hot(groups, count))
        return x, self.label(noise_key, x)

    def label(self, key: PRNGKeyArray, x: Inputs) -> Labels:
        own = (self.target(x)[:, 0] * x[:, : len(self.weights)]).sum(1)
        return own + self.noise * jax.random.normal(key, own.shape)

    def target(self, x: Inputs) -> Targets:
        values = x[:, len(self.weights) :] @ self.weights.T
        return jnp.concatenate([values[:, None], jnp.tile(self.shares, (len(x), 1, 1))], 1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Subpopulations(TaskClass):
    """Linear functions that differ between groups of unequal size.

    A group's weights are (shared + own) / sqrt(2), both N(0, I). Shares are softmax(N(0, I)).

    Args:
        dim: The columns of x, of which the first `groups` mark a row's group.
        groups: How many groups a task has.
        ball: The risk that a model learns to lower, if it trains with `train.queries`.
        inputs: The law of x: `Correlated()`, `Isotropic()`, or a function (key, rows, dim) -> x.
        noise: The standard deviation of the noise.
    """

    groups: int = 3
    ball: str = "mean"
    inputs: InputLaw = dataclasses.field(default_factory=Correlated)
    noise: float = 0.5

    title = "Subpopulations"
    metric_title = "Squared error / features, in another mixture"
    kernel = "linear"
    usual_baselines = ("zero", *(f"dro_{name}" for name in RISKS), "group_blend")
    paper_baselines, strong_baselines = usual_baselines[1:2], usual_baselines[2:]

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "task.options: ", groups=whole(1, self.dim - 1), ball=one_of(RISKS))
        require(self, "task.", noise=NOT_NEGATIVE)

    def sample(self, key: PRNGKeyArray, stage: Stage) -> Mixture:
        input_key, weight_key, share_key = jax.random.split(key, 3)
        parts = jax.random.normal(weight_key, (1 + self.groups, self.dim - self.groups))
        weights = (parts[:1] + parts[1:]) * stage.dims[None, self.groups :] / 2**0.5
        shares = jax.nn.softmax(jax.random.normal(share_key, (2, self.groups)))
        return Mixture(for_task(self.inputs, input_key, stage), weights, shares, self.noise)

    def loss(self, prediction: Float[Array, "n ..."], target: Array) -> Float[Array, " n"]:
        return (self._errors(prediction, target) * target[:, 1]).sum(1)

    def metric(self, prediction: Float[Array, "n ..."], target: Array) -> Float[Array, " n"]:
        return (self._errors(prediction, target) * target[:, 2]).sum(1)

    def risk(self, loss: Loss, prediction: Predictions, target: Array) -> Float[Array, ""]:
        """Over the pairs of a query and a group, in a ball about the context's mixture."""
        alone = jnp.eye(self.groups)
        losses = jnp.concatenate([loss(prediction, target.at[:, 1].set(one)) for one in alone])
        mass = jnp.repeat(alone * target[:1, 1], len(target), 0) / len(target)
        return RISKS[self.ball](losses, mass)

    def baselines(self) -> dict[str, Baseline]:
        fitted = {f"dro_{n}": Baseline(partial(dro, self.groups, r)) for n, r in RISKS.items()}
        return {"zero": zero, **fitted, "group_blend": Baseline(partial(group_blend, self.groups))}

    def _errors(self, prediction: Predictions, target: Array) -> Float[Array, "q groups"]:
        return (prediction[:, None] - target[:, 0]) ** 2 / (self.dim - self.groups)
