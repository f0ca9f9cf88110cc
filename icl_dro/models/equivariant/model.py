"""The equivariant transformer as a model: its network, its sizes and its loss."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from icl_dro.core.episode import Episode, drawn_length
from icl_dro.core.errors import UsageError
from icl_dro.core.predictor import clear_masked
from icl_dro.core.rules import require, whole
from icl_dro.models.architecture import Architecture, Errors, Params, apply, flat, for_each_prompt
from icl_dro.models.balance import balanced
from icl_dro.models.equivariant.embedding import Embedding
from icl_dro.models.equivariant.layers import SCALARS_PER_HEAD, Block, Mix, soft_norm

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
    """

    layers: int = 8
    _: dataclasses.KW_ONLY
    vectors: int = 4
    by_column: bool = True
    title = "Equivariant transformer"
    family = method = "equivariant"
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

    def check(self, queries: int) -> None:
        if not self.labelled:
            raise UsageError("this model.name needs tasks with labels")

    def init(self, key: PRNGKeyArray) -> Params:
        return flat(Network(self).init(key, jnp.eye(2), jnp.ones(1), jnp.ones(1, bool)))

    def forward_flops(self) -> int:
        """Those in the blocks' matrix products."""
        heads, channels = self.heads, self.vectors
        vectors = self.dim * channels * 4 * (heads + channels)
        scalars = self.width * (4 * heads * SCALARS_PER_HEAD + 3 * self.hidden)
        attention = 2 * heads * self.rows * (self.dim + SCALARS_PER_HEAD)
        return 2 * self.layers * self.rows * (vectors + scalars + attention)

    def run(
        self, params: Params, x: Array, y: Array, mask: Array, training: bool
    ) -> tuple[Float[Array, " t"], dict[str, Array]]:
        """A prediction at every row of x, whose first rows are the context's."""
        # With shared weights, XLA moves the batch axis around every product, which takes longer
        # than the products do.
        params = for_each_prompt(params, x)
        return apply(Network(self, unroll=training), params, x, y, mask)

    def outputs(
        self, params: Params, x: Any, y: Any, x_query: Any, mask: Any, key: Any = None
    ) -> tuple[Array, dict[str, Array]]:
        if len(x) + len(x_query) == 0:
            return jnp.zeros(0), {}
        x, y, _ = clear_masked(x, y, mask)
        answers, shown = self.run(params, jnp.concatenate([x, x_query]), y, mask, key is not None)
        return answers[len(x) :], shown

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
        predictions, shown = self.run(params, x_unit * episode.x, y_unit * episode.y, known, True)
        errors = errors_of(predictions / y_unit)
        loss = balanced(errors, shown["log_expected_error"], recipe.balance)
        return loss.mean(where=rows), errors.mean(where=rows & ~known)


class Network(nn.Module):
    """Every layer adds a bounded change, and the read-out sees a normed token. So a prediction lies
    within a fixed multiple of the labels' spread from their mean, whatever the prompt.
    """

    model: Equivariant
    unroll: bool = False
    """A rolled loop compiles sooner, but copies every activation that a gradient needs."""

    @nn.compact
    def __call__(
        self, x: Float[Array, "t d"], y: Float[Array, " k"], mask: Bool[Array, " k"]
    ) -> tuple[Float[Array, " t"], dict[str, Array]]:
        model = self.model
        embed = Embedding(model.vectors, model.width, model.by_column, model.dim, name="read_in")
        first, context, labels = embed(x, y, mask)
        blocks = nn.scan(
            Block,
            variable_axes={"params": 0},
            split_rngs={"params": True},
            in_axes=nn.broadcast,
            length=model.layers,
            unroll=model.layers if self.unroll else 1,
        )(model.heads, model.hidden, model.by_column, model.dim, name="blocks")
        last, (states, attention) = blocks(first, context)
        read_out = Mix(2, nn.initializers.zeros, name="read_out")
        answer, log_expected_error = read_out(soft_norm(last, context).scalars)
        shown = {
            "hidden": jnp.concatenate([first.scalars[None], states]).swapaxes(1, 2),
            "attention": attention.swapaxes(2, 3),
            "log_expected_error": log_expected_error,
        }
        any_label = (mask & (y != 0)).any()
        return labels.mean[0, 0] + any_label * labels.spread * answer, shown
