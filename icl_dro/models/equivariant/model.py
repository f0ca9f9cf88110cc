"""The equivariant transformer as a model: its sizes and its loss."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from icl_dro.core.actions import Arms, Number
from icl_dro.core.episode import Episode, Lesson, drawn_length
from icl_dro.core.errors import UsageError
from icl_dro.core.predictor import clear_masked
from icl_dro.core.rules import BELOW_ONE, require, whole
from icl_dro.models.architecture import Architecture, Errors, Params, apply, flat, for_each_prompt
from icl_dro.models.balance import balanced
from icl_dro.models.equivariant.layers import SCALARS_PER_HEAD
from icl_dro.models.equivariant.networks import NETWORKS, ForLabels

LARGEST_STRETCH = 4.0


@dataclasses.dataclass(frozen=True)
class Equivariant(Architecture):
    """A softmax transformer that shares its weights over the columns, and so takes any size.

    Reordering the rows or the columns, or changing a column's sign, changes no prediction. It has
    no solver and no screen. It is always in float32.

    Args:
        layers: The number of blocks.
        width: The scalars in a token.
        heads: The attention heads in a block.
        hidden: The feed-forward width. 0 takes `width`.
        vectors: The vectors in a token, each with one entry a column.
        by_column: Whether a column may be treated by its own values. Sparse functions and trees
            need that. Without it, rotating the inputs changes no prediction either.
        dropout: The share of the attention weights that training drops.
    """

    layers: int = 8
    _: dataclasses.KW_ONLY
    vectors: int = 4
    by_column: bool = True
    dropout: float = 0.0
    title = "Equivariant transformer"
    family = method = "equivariant"
    core_flops = 9e9
    limits: ClassVar = ()
    examples_per_cpu_pass = 4
    recipe: ClassVar[Mapping[str, Any]] = {
        "batch_size": 16,
        "learning_rate": 4e-3,
        "weight_decay": 0.1,
        "clip_each": 1.0,
        "extra_rows": 8,
        "balance": 0.75,
        "fraction": 0.0,
        "smaller_share": 0.1,
        "keep_variance": False,
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "model.options: ", vectors=whole(1, 1024))
        require(self, "model.", dropout=BELOW_ONE)

    @property
    def needs_queries(self) -> bool:
        return self.action != Number()

    def check_action(self) -> None:
        if not (self.labelled or type(self.action) in NETWORKS):
            raise UsageError(f"this model.name needs tasks with labels for {self.action}")

    def check_prompt(self, rows: int, dim: int) -> None:
        if isinstance(self.action, Arms) and dim <= Arms.LOGGED:
            raise UsageError(f"x has {dim} columns, but needs the arm, its propensity and features")

    @property
    def network(self) -> nn.Module:
        return NETWORKS.get(type(self.action), ForLabels)(self)

    def row_tokens(self, rows: int) -> tuple[Array, Array]:
        """For each row of a prompt: the token that holds its label, and the first to read it."""
        return jnp.arange(rows), jnp.arange(rows)

    def init(self, key: PRNGKeyArray) -> Params:
        prompt = (jnp.eye(3), jnp.ones(2), jnp.ones(2, bool))
        return flat(self.network.init(key, *prompt, None, jnp.ones(3, bool)))

    def forward_flops(self) -> int:
        """Those in the blocks' matrix products."""
        heads, channels = self.heads, self.vectors
        vectors = self.dim * channels * 4 * (heads + channels)
        scalars = self.width * (4 * heads * SCALARS_PER_HEAD + 3 * self.hidden)
        attention = 2 * heads * self.rows * (self.dim + SCALARS_PER_HEAD)
        return 2 * self.layers * self.rows * (vectors + scalars + attention)

    def run(
        self, params: Params, x: Array, y: Array, mask: Array, key: Any, dims: Any = None
    ) -> tuple[Float[Array, "t ..."], dict[str, Array]]:
        """An action at every row of x, whose first rows are the context's."""
        dims = jnp.ones(x.shape[1], bool) if dims is None else dims
        # With shared weights, XLA moves the batch axis around every product, which takes longer
        # than the products do.
        return apply(self.network, for_each_prompt(params, x), x, y, mask, key, dims)

    def outputs(
        self,
        params: Params,
        x: Any,
        y: Any,
        x_query: Any,
        mask: Any,
        key: Any = None,
        dims: Any = None,
    ) -> tuple[Array, dict[str, Array]]:
        if len(x) + len(x_query) == 0:
            return jnp.zeros((0, *self.action.shape(x.shape[1]))), {}
        x, y, _ = clear_masked(x, y, mask)
        answers, shown = self.run(params, jnp.concatenate([x, x_query]), y, mask, key, dims)
        return answers[len(x) :], shown

    def learn(
        self, params: Params, lesson: Lesson, key: PRNGKeyArray
    ) -> tuple[Array, Float[Array, ""]]:
        x_query = lesson.x_query * self.action.per_query
        prompt = (lesson.x, lesson.y, x_query, lesson.mask)
        return self.outputs(params, *prompt, key, lesson.dims)[0], jnp.zeros(())

    def spare_rows(self, recipe: Any) -> int:
        return super().spare_rows(recipe) if recipe.queries else recipe.extra_rows

    def learn_rows(
        self, params: Params, episode: Episode, errors_of: Errors, recipe: Any, key: PRNGKeyArray
    ) -> tuple[Float[Array, ""], Float[Array, ""]]:
        """One context length is drawn, and every row, in the context or not, predicts its target.

        A share of the episodes is put in other units, so that the model leans on them only lightly.
        """
        (length_key, unit_key), rows = jax.random.split(key), episode.rows
        longest = rows.sum() - recipe.extra_rows - 1
        known = jnp.arange(len(rows)) < drawn_length(length_key, longest, recipe.length_power)
        chance, *powers = jax.random.uniform(unit_key, (3,))
        x_unit, y_unit = LARGEST_STRETCH ** (
            (2 * jnp.array(powers) - 1) * (chance < recipe.stretched)
        )
        predictions, shown = self.run(
            params, x_unit * episode.x, y_unit * episode.y, known, jax.random.fold_in(key, 2)
        )
        errors = errors_of(predictions / y_unit)
        loss = balanced(errors, shown["log_expected_error"], recipe.balance)
        return loss.mean(where=rows), errors.mean(where=rows & ~known)
