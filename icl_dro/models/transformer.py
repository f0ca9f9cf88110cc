"""What the plain transformer and GPT-2 share: a stack of blocks over a sequence of tokens."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from icl_dro.core.episode import Episode
from icl_dro.core.errors import UsageError
from icl_dro.core.predictor import Inputs, Labels, Mask, Queries, kept_first
from icl_dro.models import tokens
from icl_dro.models.architecture import Errors, Params, apply, flat, for_each_prompt
from icl_dro.models.layers import Attending, Block, over_layers

QUERIES_PER_PASS = 64


@dataclasses.dataclass(frozen=True)
class Transformer(Attending):
    """Every token's outputs are made into an action."""

    recipe: ClassVar[Mapping[str, Any]] = {"length_power": 2.0}
    matrices: ClassVar[int] = 3
    """In a feed-forward layer."""

    @property
    def causal(self) -> bool:
        """Whether one pass predicts every row from those before it."""
        return True

    @property
    def layout(self) -> tokens.Layout:
        raise NotImplementedError

    def row_tokens(self, rows: int) -> tuple[Array, Array]:
        return self.layout.row_tokens(rows)

    def read_in(self, sequence: tokens.Sequence) -> Float[Array, "t width"]:
        raise NotImplementedError

    def read_out(self, h: Float[Array, "t width"], outputs: int) -> Float[Array, "t outputs"]:
        raise NotImplementedError

    @property
    def needs_queries(self) -> bool:
        return False

    def check(self, queries: int) -> None:
        if queries and not self.labelled:
            raise UsageError("train.queries must be 0 for tasks without labels")

    def init(self, key: PRNGKeyArray) -> Params:
        sequence, _ = self.layout.prefixes(jnp.zeros((2, self.dim)), jnp.zeros(2))
        return flat(_Network(self).init(key, sequence))

    def forward_flops(self) -> int:
        """Those in the blocks' matrix products."""
        length = self.layout.length(self.rows)
        per_token = self.width * (4 * self.width + self.matrices * self.hidden + 2 * length)
        return 2 * self.layers * length * per_token

    def run(
        self, params: Params, sequence: tokens.Sequence, key: PRNGKeyArray | None = None
    ) -> tuple[Array, dict[str, Array]]:
        """Every token's output, and what `inspect` shows."""
        params = params if key is None else _for_training(params, sequence.tokens)
        return apply(_Network(self), params, sequence, key)

    def outputs(
        self, params: Params, x: Any, y: Any, x_query: Any, mask: Any, key: Any = None
    ) -> tuple[Array, dict[str, Array]]:
        answers, shown = self.run(params, self.layout.prompt(x, y, x_query, mask), key)
        return answers[len(answers) - len(x_query) :], shown

    def predict(self, params: Params, x: Inputs, y: Labels, x_query: Queries, mask: Mask) -> Array:
        def one_pass(queries: Array) -> Array:
            return self.outputs(params, x, y, queries, mask)[0]

        shape = self.action.shape(self.dim)
        if (count := len(x_query)) <= QUERIES_PER_PASS:
            return one_pass(x_query) if count else jnp.zeros((0, *shape))
        # Attention over all the queries at once would take memory that grows with their square.
        padded = jnp.pad(x_query, ((0, -count % QUERIES_PER_PASS), (0, 0)))
        answers = jax.lax.map(one_pass, padded.reshape(-1, QUERIES_PER_PASS, self.dim))
        return answers.reshape(-1, *shape)[:count]

    def prefixes(
        self, params: Params, x: Inputs, y: Labels, key: PRNGKeyArray | None = None
    ) -> Float[Array, "k ..."]:
        """For each row, the prediction at its x from the rows before it."""
        sequence, answers = self.layout.prefixes(x, y)
        return self.run(params, sequence, key)[0][answers]

    def masked_prefixes(
        self, params: Params, x: Inputs, y: Labels, mask: Mask
    ) -> Float[Array, "k outputs"]:
        """For moments: at each row, the estimate from the unmasked rows before it."""
        return self.prefixes(params, *kept_first(x, y, mask)[:2])[mask.cumsum() - mask]

    def learn_rows(
        self, params: Params, episode: Episode, errors_of: Errors, recipe: Any, key: PRNGKeyArray
    ) -> tuple[Float[Array, ""], Float[Array, ""]]:
        """The mean error over context lengths k, with weights (k + 1)^length_power.

        Errors at short lengths are large and mostly beyond any predictor, so they drown the
        gradient unless they are weighted down. The best prediction at each length stays the same.
        """
        errors = errors_of(self.prefixes(params, episode.x, episode.y, key))
        weights = jnp.where(episode.rows, (1.0 + jnp.arange(len(errors))) ** recipe.length_power, 0)
        return (weights * errors).sum() / weights.sum(), errors.mean(where=episode.rows)


def _for_training(params: Params, tokens: Array) -> Params:
    """With copies, the gradients of biases are summed over the batch for all the layers at once.

    A softmax ignores the keys' bias, so its gradient would be rounding alone.
    """
    vectors = {name: w for name, w in params.items() if name.endswith(("/bias", "/scale"))}
    idle = {name: w for name, w in params.items() if name.endswith("/key/bias")}
    return params | for_each_prompt(vectors, tokens) | jax.lax.stop_gradient(idle)


class _Network(nn.Module):
    model: Transformer

    @nn.compact
    def __call__(self, sequence: tokens.Sequence, key: PRNGKeyArray | None = None) -> Any:
        model = self.model
        last, shown = over_layers(Block, model, model.read_in(sequence), sequence, key)
        return model.action.made_of(model.read_out(last, model.action.size(model.dim))), shown
