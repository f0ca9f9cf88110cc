"""Solver attention as a model: weights, predictions and the loss of its corruption logits."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from icl_dro.core.blocks import Blocks
from icl_dro.core.episode import Lesson
from icl_dro.core.predictor import Mask
from icl_dro.core.rules import one_of, require
from icl_dro.models.architecture import Architecture, Params
from icl_dro.models.solver.kernels import KERNELS
from icl_dro.models.solver.network import network
from icl_dro.tasks import TaskClass

LARGEST_STRETCH = 6.0


@dataclasses.dataclass(frozen=True)
class Solver(Architecture):
    """A network whose heads solve weighted ridge regressions, and that learns the weights.

    It takes any number of rows and columns, and is always in float32.

    Args:
        layers: The number of blocks.
        width: The numbers in a token.
        heads: The weighted regressions that a block solves.
        hidden: The feed-forward width. 0 takes `width`.
        kernel: "linear", "rbf" or "relu"; "auto" takes the task class's own.
    """

    layers: int = 4
    hidden: int = 48
    kernel: str = dataclasses.field(default="auto", kw_only=True)
    title = "Solver attention"
    family = method = "solver"
    limits: ClassVar = ()
    recipe: ClassVar[Mapping[str, Any]] = {"queries": 16, "error_power": 0.25, "length_power": 3.0}

    def sized(self, task: TaskClass, rows: int) -> Any:
        kernel = task.kernel if self.kernel == "auto" else self.kernel
        return dataclasses.replace(super().sized(task, rows), kernel=kernel)

    def check(self, queries: int) -> None:
        super().check(queries)
        require(self, "model.", kernel=one_of(KERNELS))

    def blocks(self, params: Params, unroll: bool = False) -> Blocks:
        sizes = (self.layers, self.width, self.heads, self.hidden)
        return Blocks(params, *sizes, jax.nn.sigmoid, unroll)

    def network(self, blocks: Blocks, *prompt: Any) -> tuple[Array, dict[str, Array]]:
        return network(blocks, KERNELS[self.kernel], *prompt)

    def init(self, key: PRNGKeyArray) -> Params:
        x, mask = jnp.eye(2), jnp.ones(2, bool)
        return self.blocks({}).initial(key, lambda blocks: self.network(blocks, x, x[0], x, mask))

    def forward_flops(self) -> int:
        """Counting the many small operations at what they cost beside a product."""
        size = KERNELS.get(self.kernel, KERNELS["rbf"]).size(self.rows, self.dim)
        solves = (self.layers + 1) * self.heads * 8 * self.rows * size**2
        return solves + 10 * self.layers * self.rows * self.width * (3 * self.hidden + self.width)

    # GPUs would otherwise round Gram matrices to three decimal digits.
    @jax.default_matmul_precision("highest")
    def outputs(
        self, params: Params, x: Any, y: Any, x_query: Any, mask: Any, key: Any = None
    ) -> tuple[Array, dict[str, Array]]:
        prompt = (x, y, x_query, mask)
        if len(y) == 0:
            prompt = (jnp.zeros((1, x.shape[1])), jnp.zeros(1), x_query, jnp.zeros(1, bool))
        prediction, shown = self.network(self.blocks(params, key is not None), *prompt)
        logits = jnp.where(mask, shown["corruption_logit"][: len(y)], -jnp.inf)
        by_row = {"corruption_logit": logits, "corruption_probability": jax.nn.sigmoid(logits)}
        return prediction, shown | by_row | {"hidden": shown["hidden"][:, : len(y)]}

    def for_the_caller(
        self, shown: dict[str, Array], left_out: Mask, answer_factors: Array
    ) -> dict[str, Array]:
        logits = jnp.where(left_out, jnp.inf, shown["corruption_logit"])
        by_row = {"corruption_logit": logits, "corruption_probability": jax.nn.sigmoid(logits)}
        return shown | by_row | {n: shown[n] * answer_factors for n in shown.keys() & {"spread"}}

    def label_unit(self, key: PRNGKeyArray, recipe: Any) -> Any:
        """A model of one unit takes labels that are all a few times larger for corrupted ones."""
        if not recipe.stretched:
            return 1
        chance, power = jax.random.uniform(key, (2,))
        return LARGEST_STRETCH ** ((2 * power - 1) * (chance < recipe.stretched))

    def learn(
        self, params: Params, lesson: Lesson, key: PRNGKeyArray
    ) -> tuple[Array, Float[Array, ""]]:
        prediction, shown = self.outputs(
            params, lesson.x, lesson.y, lesson.x_query, lesson.mask, key
        )
        logits = jnp.where(lesson.mask, shown["corruption_logit"], 0)
        surprise = optax.sigmoid_binary_cross_entropy(logits, lesson.replaced)
        corruption = surprise.sum(where=lesson.mask) / (lesson.mask.sum() + 1)
        return prediction, self.further_loss(corruption, shown, lesson)

    def further_loss(self, corruption: Array, shown: dict[str, Array], lesson: Lesson) -> Array:
        return corruption
