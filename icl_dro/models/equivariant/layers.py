"""The layers of the equivariant transformer, written for one prompt.

A token has vectors, with one entry for each column of x, and scalars. Weights mix vectors with
vectors and scalars with scalars, and never one column with another. The two kinds meet only in
inner products of vectors, and in scalars that multiply vectors.

Tokens lie along the last axis of every array. Each product is then a small matrix times a wide
one, and neither it nor its gradient needs a transpose.
"""

import itertools
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from icl_dro.models.dropout import dropout
from icl_dro.models.layers import fan_in_normal

SCALARS_PER_HEAD = 4
LOGIT_SCALE, LARGEST_LOGIT, ATTENTION_GAIN = 0.4, 30.0, 4.0
FIRST_MIRROR = 0.8
"""At 1 a head starts as linear attention, which cannot take a mean, and training then stalls."""
LARGEST_LOG_TRUST = 3.0


class Tokens(NamedTuple):
    vectors: Float[Array, "channels d t"]
    scalars: Float[Array, "width t"]


class Context(NamedTuple):
    known: Bool[Array, " k"]
    """Which of the first k tokens are rows of the context. No other token is attended to."""
    columns: Float[Array, ""]
    """What a sum over the columns is divided by."""


class Mix(nn.Module):
    """A linear map of the first axis, without a bias."""

    features: int
    kernel_init: nn.initializers.Initializer = fan_in_normal

    @nn.compact
    def __call__(self, h: Float[Array, "inputs *rest"]) -> Float[Array, "features *rest"]:
        kernel = self.param("kernel", self.kernel_init, (len(h), self.features))
        return (kernel.T @ h.reshape(len(h), -1)).reshape(self.features, *h.shape[1:])


class Attention(nn.Module):
    """A softmax over the logits and their negatives, whose second half subtracts its values.

    With small logits a head is close to linear attention, from which regression is learnt fast.
    But its weights sum to one, so its output is bounded by its values, for any number of rows.
    """

    heads: int
    trained_columns: int
    dropout: float

    @nn.compact
    def __call__(
        self, tokens: Tokens, context: Context, key: PRNGKeyArray | None
    ) -> tuple[Tokens, Float[Array, "h k t"]]:
        (vectors, scalars), heads = soft_norm(tokens, context), self.heads
        (channels, dim, count), size = vectors.shape, heads * SCALARS_PER_HEAD
        q, k, v = _mixed("vectors", vectors, heads, heads, heads)
        parts = _mixed("scalars", scalars, size, size, size, heads, heads)
        q_scalars, k_scalars, v_scalars, gate, trust = (a.reshape(heads, -1, count) for a in parts)

        q *= self.trained_columns**0.5 / context.columns
        queries = LOGIT_SCALE * jnp.concatenate([q, q_scalars / SCALARS_PER_HEAD**0.5], 1)
        sources = (
            jnp.concatenate([k, k_scalars], 1),
            jnp.concatenate([v * (1 + gate), v_scalars], 1),
        )
        keys, values, trust = (jnp.split(a, [len(context.known)], 2)[0] for a in (*sources, trust))
        # A row's trust is added to its logit in both halves, so every token can ignore that row.
        trust = jnp.exp(LARGEST_LOG_TRUST * jnp.tanh(trust / LARGEST_LOG_TRUST))
        trust *= context.known[None, None]

        logits = jnp.einsum("hck,hct->hkt", keys, queries)
        plus = jnp.exp(jnp.clip(logits, -LARGEST_LOGIT, LARGEST_LOGIT))
        minus, total = 1 / plus, trust @ (plus + 1 / plus) + 1e-9
        mirror = self.param("mirror", nn.initializers.constant(FIRST_MIRROR), (heads,))
        signed = plus - mirror[:, None, None] * minus
        used = dropout(key, signed, self.dropout) if key is not None and self.dropout else signed
        read = jnp.split((values * trust) @ used * (ATTENTION_GAIN / total), [dim], 1)
        change = _projected(read[0], read[1].reshape(size, count), channels, len(scalars))
        return change, trust.swapaxes(1, 2) * signed / total


class FeedForward(nn.Module):
    """SwiGLU on the scalars and on inner products of the vectors, and vectors scaled by them.

    With `by_column`, each column's own product also scales that column. That tells one column from
    another, as sparse functions and trees need, and gives up the symmetry under rotations.
    """

    hidden: int
    by_column: bool

    @nn.compact
    def __call__(self, tokens: Tokens, context: Context) -> Tokens:
        vectors, scalars = soft_norm(tokens, context)
        channels = len(vectors)
        left, right, values = _mixed("vectors", vectors, channels, channels, channels)
        products = left * right
        features = jnp.concatenate([scalars, 2 * products.sum(1) / context.columns])
        sizes = (self.hidden, self.hidden, channels, channels * self.by_column)
        up, gate, scale, threshold = _mixed("scalars", features, *sizes)
        scale = scale[:, None]
        if self.by_column:
            excess = products + threshold[:, None]
            scale += excess * jax.lax.rsqrt(1 + excess**2)
        return _projected(values * scale, up * nn.silu(gate), channels, len(scalars))


class Block(nn.Module):
    """One layer, in the form that `nn.scan` takes. It also returns what `inspect` shows."""

    heads: int
    hidden: int
    by_column: bool
    trained_columns: int
    dropout: float = 0.0

    @nn.compact
    def __call__(
        self, tokens: Tokens, context: Context, key: PRNGKeyArray | None = None
    ) -> tuple[Tokens, tuple[Array, Array]]:
        attention = Attention(self.heads, self.trained_columns, self.dropout, name="attention")
        change, weights = attention(tokens, context, key)
        tokens = jax.tree.map(jnp.add, tokens, change)
        change = FeedForward(self.hidden, self.by_column, name="feed_forward")(tokens, context)
        tokens = jax.tree.map(jnp.add, tokens, change)
        return tokens, (tokens.scalars, weights)


def soft_norm(tokens: Tokens, context: Context) -> Tokens:
    """Leaves a small token nearly as it is, and keeps any token's root mean square below 2."""
    vectors, scalars = tokens
    size = (vectors**2).sum((0, 1), keepdims=True) / (len(vectors) * context.columns)
    return Tokens(
        vectors * jax.lax.rsqrt(1 + size / 4),
        scalars * jax.lax.rsqrt(1 + (scalars**2).mean(0, keepdims=True) / 4),
    )


def _mixed(name: str, h: Array, *sizes: int) -> list[Array]:
    """Several maps as one wide product. A split's gradient is cheaper than that of slices."""
    return jnp.split(Mix(sum(sizes), name=name)(h), list(itertools.accumulate(sizes[:-1])))


def _projected(vectors: Array, scalars: Array, channels: int, width: int) -> Tokens:
    """Into the residual stream, by weights that start at zero."""
    zeros = nn.initializers.zeros
    return Tokens(
        Mix(channels, zeros, name="vectors_out")(vectors),
        Mix(width, zeros, name="scalars_out")(scalars),
    )
