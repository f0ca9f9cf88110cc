"""The encoder of Mroueh (2023), Section 5: a function of the context's empirical measure.

One token a row, no positions and no causal mask. Every token attends to the context's rows, each of
mass 1 / k, and to a sink of fixed mass; none attends to a query. So neither shuffling nor
duplicating the rows changes anything.
"""

import dataclasses
from typing import Any, ClassVar

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from icl_dro.core.predictor import Inputs, Labels, Mask, Queries
from icl_dro.core.rules import one_of, require
from icl_dro.models.architecture import Params, apply, flat
from icl_dro.models.layers import (
    SINK_LOGIT_SCALE,
    Attending,
    Attention,
    Block,
    Hidden,
    fan_in_normal,
    over_layers,
)
from icl_dro.models.tokens import Together

ATTENTIONS = ("dot", "distance")


@dataclasses.dataclass(frozen=True)
class Encoder(Attending):
    """A transformer that depends on the context only through the uniform law on its rows.

    Args:
        layers: The number of blocks.
        width: The numbers in a token.
        heads: The attention heads in a block.
        hidden: The feed-forward width. 0 takes `width`.
        dropout: The share of the attention weights that training drops.
        attention: "dot" for logits that are inner products, or "distance".
    """

    attention: str = dataclasses.field(default="dot", kw_only=True)
    title = "Encoder"
    method = "encoder"
    limits: ClassVar = ("dim",)
    sink_mass = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "model.", attention=one_of(ATTENTIONS))

    def logits(self, q: Array, k: Array) -> Float[Array, "heads t k"]:
        if self.attention == "dot":
            return super().logits(q, k)
        lengths = (q**2).sum(-1)[:, :, None] + (k**2).sum(-1)[:, None]
        return super().logits(q, k) - lengths / (2 * q.shape[-1] ** 0.5)

    def init(self, key: PRNGKeyArray) -> Params:
        x = jnp.zeros((2, self.dim))
        return flat(_Network(self).init(key, x, x[:, 0], x, jnp.ones(2, bool), None))

    def forward_flops(self) -> int:
        per_token = self.width * (4 * self.width + 3 * self.hidden + 2 * self.rows)
        return 4 * self.layers * self.rows * per_token

    def outputs(
        self, params: Params, x: Any, y: Any, x_query: Any, mask: Any, key: Any = None
    ) -> tuple[Array, dict[str, Array]]:
        predictions, shown = apply(_Network(self), params, x, y, x_query, mask, key)
        rows, queries = jnp.split(shown["hidden"], [len(x)], axis=1)
        return predictions, shown | {"context_features": rows, "query_features": queries}


class _Network(nn.Module):
    model: Encoder

    @nn.compact
    def __call__(self, x: Inputs, y: Labels, x_query: Queries, mask: Mask, key: Any) -> Any:
        # Masked rows are shown as rows of zeros, and not as queries.
        tokens = Together().prompt(x, y, x_query, mask).tokens.at[: len(x), -1].set(0)
        first = nn.Dense(self.model.width, kernel_init=fan_in_normal, name="read_in")(tokens)
        last, shown = over_layers(_Block, self.model, first, mask, key)
        read_out = nn.Dense(1, kernel_init=nn.initializers.zeros, name="read_out")
        return self.model.dim**0.5 * read_out(last[len(x) :])[:, 0], shown


class _Block(Block):
    @nn.nowrap
    def attend(self, h: Hidden, mask: Any, key: PRNGKeyArray | None) -> tuple[Hidden, Array]:
        readers = self.model.norm("attention_norm")(h)
        log_mass = -jnp.log(jnp.maximum(mask.sum(), 1)) / SINK_LOGIT_SCALE
        nn.share_scope(self, attention := Attention(self.model))
        return attention(readers, readers[: len(mask)], mask[None], key, log_mass)
