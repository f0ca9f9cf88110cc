"""The fast plain transformer: softmax attention, with no regression built in."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from icl_dro.core.episode import Episode, drawn_length
from icl_dro.core.predictor import Inputs, Labels
from icl_dro.core.rules import one_of, require
from icl_dro.models import tokens
from icl_dro.models.architecture import Errors, Params
from icl_dro.models.balance import balanced
from icl_dro.models.layers import fan_in_normal
from icl_dro.models.transformer import Transformer

LEAST_STRETCH, MOST_STRETCH = 1.2, 2.0


@dataclasses.dataclass(frozen=True)
class Plain(Transformer):
    """A small softmax transformer with one token a row, and no symmetry in the columns built in.

    Args:
        layers: The number of blocks.
        width: The numbers in a token.
        heads: The attention heads in a block.
        hidden: The feed-forward width. 0 takes `width`.
        dropout: The share of the attention weights that training drops.
        context: With "full", every token attends to all of the context's rows, so it can doubt an
            early row in the light of later ones. With "causal" it attends to earlier rows, as it
            always does for tasks without labels.
    """

    context: str = dataclasses.field(default="full", kw_only=True)
    title = "Plain transformer"
    recipe: ClassVar[Mapping[str, Any]] = {}

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "model.", context=one_of(("causal", "full")))

    @property
    def causal(self) -> bool:
        return self.context == "causal" or not self.labelled

    @property
    def layout(self) -> tokens.Layout:
        if not self.labelled:
            return tokens.Unlabelled()
        return tokens.OnePerRow() if self.causal else tokens.Together()

    def norm(self, name: str) -> Callable[[Array], Array]:
        return super().norm(name) if self.causal else _soft_norm

    def read_in(self, sequence: tokens.Sequence) -> Float[Array, "t width"]:
        return nn.Dense(self.width, kernel_init=fan_in_normal, name="read_in")(sequence.tokens)

    def read_out(self, h: Float[Array, "t width"], outputs: int) -> Float[Array, "t outputs"]:
        read_out = nn.Dense(outputs, kernel_init=nn.initializers.zeros, name="read_out")
        # Labels have variance about d. The network works with them at unit scale.
        return self.dim ** (self.labelled / 2) * read_out(h)

    def init(self, key: PRNGKeyArray) -> Params:
        doubt = {"doubt/kernel": jnp.zeros((self.width, 1)), "doubt/bias": jnp.zeros(1)}
        return super().init(key) | ({} if self.causal else doubt)

    def prefixes(
        self, params: Params, x: Inputs, y: Labels, key: PRNGKeyArray | None = None
    ) -> Float[Array, "k ..."]:
        if self.causal:
            return super().prefixes(params, x, y, key)

        def at_row(k: Array) -> Array:
            return self.run(params, tokens.Together().rows(x, y, jnp.arange(len(y)) < k))[0][k]

        return jax.lax.map(at_row, jnp.arange(len(y)))

    def spare_rows(self, recipe: Any) -> int:
        return super().spare_rows(recipe) if self.causal or recipe.queries else recipe.extra_rows

    def learn_rows(
        self, params: Params, episode: Episode, errors_of: Errors, recipe: Any, key: PRNGKeyArray
    ) -> tuple[Float[Array, ""], Float[Array, ""]]:
        """One context length is drawn, and every row, in the context or not, predicts its target.

        Beside each prediction the model learns the error to expect, which `balanced` uses.
        """
        if self.causal:
            return super().learn_rows(params, episode, errors_of, recipe, key)
        (length_key, key), rows = jax.random.split(key), episode.rows
        longest = rows.sum() - recipe.extra_rows - 1
        known = jnp.arange(len(rows)) < drawn_length(length_key, longest, recipe.length_power)
        x_scale, y_scale = _stretches(length_key, recipe.stretched)
        sequence = tokens.Together().rows(x_scale * episode.x, y_scale * episode.y, known)
        predictions, shown = self.run(params, sequence, key)
        doubt = jnp.dot(shown["hidden"][-1], params["doubt/kernel"])[:, 0] + params["doubt/bias"]
        errors = errors_of(predictions / y_scale)
        loss = balanced(errors, doubt, recipe.balance).mean(where=rows)
        return loss, errors.mean(where=rows & ~known)


def _stretches(key: PRNGKeyArray, share: float) -> tuple[Any, Any]:
    """Factors for x and y, which are above 1 in this share of the episodes.

    The layers learn an iteration, and it diverges on inputs larger than any that it has met. The
    prior draws those too seldom to teach it, but often enough to spoil a mean over many tasks.
    """
    if not share:
        return 1, 1
    chance, size, part = jax.random.uniform(jax.random.fold_in(key, 1), (3,))
    scale = jnp.where(chance < share, LEAST_STRETCH + size * (MOST_STRETCH - LEAST_STRETCH), 1)
    return scale, scale**part


def _soft_norm(h: Array) -> Array:
    """Leaves small tokens nearly as they are, so sums over rows can stay linear in the data."""
    return h * jax.lax.rsqrt(1 + (h**2).mean(-1, keepdims=True) / 4)
