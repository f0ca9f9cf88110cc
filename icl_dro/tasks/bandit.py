"""Which arm to take, from the log of another policy: the problem of Si et al. (2020)."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from icl_dro.baselines import Baseline, bandit
from icl_dro.baselines.bandit import Policy
from icl_dro.core.actions import Arms
from icl_dro.core.episode import Stage
from icl_dro.core.predictor import Inputs, Labels
from icl_dro.core.rules import NOT_NEGATIVE, require, whole
from icl_dro.tasks.base import TaskClass

LEAST_NOISE, MOST_NOISE = 0.1, 1.0
TEMPERATURES = 96
NO_SCALE = 1e9


class Rewards(NamedTuple):
    weights: Float[Array, "features arms"]
    noise: Float[Array, " arms"]
    beliefs: Float[Array, "features arms"]
    """The weights of the softmax policy that made the log."""

    def draw(self, key: PRNGKeyArray, rows: int) -> tuple[Inputs, Labels]:
        feature_key, arm_key, reward_key = jax.random.split(key, 3)
        features = jax.random.normal(feature_key, (rows, len(self.weights)))
        arm = jax.random.categorical(arm_key, logits := features @ self.beliefs)
        x = jnp.column_stack([arm, jax.nn.softmax(logits)[jnp.arange(rows), arm], features])
        return x, self.label(reward_key, x)

    def label(self, key: PRNGKeyArray, x: Inputs) -> Labels:
        rewards = self.target(x) + self.noise[None] * jax.random.normal(key, (len(x), 1))
        return rewards.sum(1, where=Arms(len(self.noise)).taken(x))

    def target(self, x: Inputs) -> Float[Array, "k arms"]:
        """Every arm's mean reward."""
        return x[:, Arms.LOGGED :] @ self.weights


@dataclasses.dataclass(frozen=True)
class Bandit(TaskClass):
    """Each arm has a mean reward that is linear in the features, and a noise sd of its own.

    A row of x is the arm that a partly wrong policy took, the probability with which it did, and
    the features; y is the reward. The action is the arms' probabilities for each query. The loss is
    the regret in the policy's value, over all the queries together.

    Args:
        dim: The columns of x, which are the features and two more.
        arms: How many there are.
        radius: At 0 the value is the mean reward. Otherwise it is the worst mean reward within this
            KL divergence of the task's law of features and rewards.
    """

    dim: int = 7
    arms: int = 5
    radius: float = 0.0
    title, joint_queries = "Contextual bandit", 128
    usual_baselines = (
        "greedy_ridge",
        "pessimistic_ridge",
        "greedy_cauchy",
        "pessimistic_cauchy",
        "weighted_policy",
        "kl_policy",
        "posterior_policy",
    )
    metric_title = "Regret"

    def __post_init__(self) -> None:
        require(self, "task.options: ", arms=whole(2, 1024), radius=NOT_NEGATIVE)
        super().__post_init__()
        require(self, "task.", dim=whole(Arms.LOGGED + 1))

    @property
    def action(self) -> Arms:
        return Arms(self.arms)

    def sample(self, key: PRNGKeyArray, stage: Stage) -> Rewards:
        (weight_key, noise_key), features = jax.random.split(key), stage.dims[Arms.LOGGED :, None]
        weights, mistakes = jax.random.normal(weight_key, (2, len(features), self.arms))
        unit = features / jnp.sqrt(jnp.maximum(features.sum(), 1))
        noise = jax.random.uniform(noise_key, (self.arms,), minval=LEAST_NOISE, maxval=MOST_NOISE)
        return Rewards(unit * weights, noise, unit * (weights + mistakes) / 2**0.5)

    def loss(self, prediction: Policy, target: Array, task: Any = None) -> Float[Array, " q"]:
        if not self.radius:
            return target.max(1) - (prediction * target).sum(1)
        # In the dual, the worst value is the largest over t of -t (log E exp(-r / t) + radius).
        t = jnp.geomspace(0.03, 10, TEMPERATURES)[:, None, None] / self.radius**0.5
        tilts = (task.noise[None, None] ** 2 / (2 * t) - target[None]) / t
        ours = jax.nn.logsumexp(tilts + jnp.log(jnp.maximum(prediction, 1e-30))[None], (1, 2))
        logs = jnp.stack([jax.nn.logsumexp(tilts.min(2), 1), ours]) - jnp.log(len(target))
        best, value = (-t[None, :, 0, 0] * (logs + self.radius)).max(1)
        return jnp.full(len(target), best - value)

    metric = loss

    def answer(self, predict: Any, x: Inputs, y: Labels, x_query: Array, mask: Array) -> Any:
        return predict(x, y, x_query.at[:, : Arms.LOGGED].set(0), mask=mask)

    def baselines(self) -> dict[str, Baseline]:
        names = ("ridge_policy", "weighted_policy", "kl_policy", "posterior_policy")
        own = {n: Baseline(functools.partial(getattr(bandit, n), self.action)) for n in names}
        ridge = own.pop("ridge_policy")
        return own | {
            "greedy_ridge": ridge.fix(pessimism=0.0, scale=NO_SCALE),
            "pessimistic_ridge": ridge.fix(scale=NO_SCALE),
            "greedy_cauchy": ridge.fix(pessimism=0.0),
            "pessimistic_cauchy": ridge,
        }
