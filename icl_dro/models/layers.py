"""The layers of every model with softmax attention, written for one sequence.

Matrix products run in `dtype`. Weights, the residual stream, norms and softmaxes stay in float32.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from icl_dro.core.errors import UsageError
from icl_dro.core.rules import BELOW_ONE, require
from icl_dro.models.architecture import Architecture
from icl_dro.models.dropout import dropout
from icl_dro.models.tokens import Sequence

Hidden = Float[Array, "t width"]

# Heads start with most of their weight on a sink that has no value, with small logits and a large
# gain. That is close to linear attention, from which regression is learnt fast.
SINK_LOGIT_SCALE, SINK_GAIN = 0.4, 8.0

fan_in_normal = nn.initializers.variance_scaling(1.0, "fan_in", "normal")


@dataclasses.dataclass(frozen=True)
class Attending(Architecture):
    """The choices inside a block. GPT-2 replaces them all."""

    dropout: float = dataclasses.field(default=0.0, kw_only=True)
    sink_mass: ClassVar[float] = 32.0
    """The first weight of the key that has no value. At 0 there is no such key."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "model.", dropout=BELOW_ONE)
        if self.width % self.heads:
            raise UsageError(f"model.heads ({self.heads}) must divide model.width ({self.width})")

    @property
    def dtype(self) -> Any:
        return jnp.bfloat16 if self.bfloat16 else jnp.float32

    def norm(self, name: str) -> Callable[[Array], Array]:
        return nn.RMSNorm(use_scale=False, name=name)

    def dense(self, features: int, name: str, output: bool = False) -> nn.Dense:
        """`output` marks a projection into the residual stream, which starts at zero."""
        init = nn.initializers.zeros if output else fan_in_normal
        return nn.Dense(features, False, self.dtype, kernel_init=init, name=name)

    def activation(self, h: Array) -> Array:
        return self.dense(self.hidden, "up")(h) * nn.silu(self.dense(self.hidden, "gate")(h))

    def logits(self, q: Array, k: Array) -> Float[Array, "heads t k"]:
        products = jnp.einsum("hqs,hks->hqk", q, k).astype(jnp.float32)
        return products / math.sqrt(q.shape[-1])


class Attention(nn.Module):
    model: Attending

    @nn.compact
    def __call__(
        self, readers: Hidden, sources: Array, visible: Array, key: Any, bias: Any = 0
    ) -> tuple[Hidden, Float[Array, "heads t k"]]:
        """What the readers take from the sources, and the attention weights."""
        model = self.model

        def per_head(**inputs: Array) -> Array:
            """Projections of the same tokens are split into heads together, in one kernel."""
            parts = [model.dense(model.width, name)(h) for name, h in inputs.items()]
            shape = (len(parts[0]), len(parts), model.heads, model.width // model.heads)
            return jnp.concatenate(parts, 1).reshape(shape).transpose(1, 2, 0, 3)

        if readers is sources:
            q, k, v = per_head(query=readers, key=sources, value=sources)
        else:
            (q,), (k, v) = per_head(query=readers), per_head(key=sources, value=sources)
        logits = jnp.where(visible[None], model.logits(q, k) + bias, -jnp.inf)
        weights, gain = self.with_sink(logits) if model.sink_mass else (jax.nn.softmax(logits), 1)
        used = (
            dropout(key, weights, model.dropout) if key is not None and model.dropout else weights
        )
        if key is None:
            # A weight of zero would still pass on a query's NaN. A row's NaN spreads by its key.
            v = jnp.where(jnp.isfinite(v), v, 0)
        mixed = gain * jnp.einsum("hqk,hks->hqs", used.astype(v.dtype), v)
        project = model.dense(model.width, "output", output=True)
        return project(mixed.swapaxes(0, 1).reshape(readers.shape)), weights

    def with_sink(self, logits: Array) -> tuple[Array, float]:
        """exp(logits) / (exp(sink) + sum exp(logits)), and the gain on the values that it mixes."""
        init = nn.initializers.constant(math.log(self.model.sink_mass))
        sink = self.param("sink", init, (len(logits),))[:, None, None]
        logits *= SINK_LOGIT_SCALE
        top = jax.lax.stop_gradient(
            jnp.maximum(logits.max(-1, keepdims=True, initial=-jnp.inf), sink)
        )
        mass = jnp.exp(logits - top)
        return mass / (mass.sum(-1, keepdims=True) + jnp.exp(sink - top)), SINK_GAIN


class FeedForward(nn.Module):
    model: Attending

    @nn.compact
    def __call__(self, h: Hidden) -> Hidden:
        return self.model.dense(h.shape[1], "down", output=True)(self.model.activation(h))


class Block(nn.Module):
    """One layer, in the form that `nn.scan` takes."""

    model: Attending

    @nn.compact
    def __call__(
        self, h: Hidden, sequence: Any, key: PRNGKeyArray | None, edit: Any
    ) -> tuple[Hidden, tuple]:
        h = h if edit is None else edit(h)
        change, weights = self.attend(h, sequence, key)
        h += change
        h += FeedForward(self.model, name="feed_forward")(self.model.norm("feed_forward_norm")(h))
        return h, (h, weights)

    @nn.nowrap
    def attend(
        self, h: Hidden, sequence: Sequence, key: PRNGKeyArray | None
    ) -> tuple[Hidden, Array]:
        norm = self.model.norm("attention_norm")
        readers = sources = norm(h)
        if sequence.labels is not None:
            direction = self.param("label", nn.initializers.normal(0.7), (1, h.shape[1]))
            sources = norm(h + sequence.labels[:, None] * direction)
        return Attention(self.model, name="attention")(readers, sources, sequence.visible, key)


def over_layers(
    block: type[Block], model: Attending, first: Hidden, sequence: Any, key: PRNGKeyArray | None
) -> tuple[Hidden, dict[str, Array]]:
    """The last states; and the attention and the states of every layer, for `inspect`."""
    blocks = nn.scan(
        block,
        variable_axes={"params": 0},
        split_rngs={"params": True},
        in_axes=(nn.broadcast, 0, 0),
        length=model.layers,
        # A rolled loop compiles sooner, but copies every activation that a gradient needs.
        unroll=1 if key is None else model.layers,
    )(model, name="blocks")
    keys = None if key is None else jax.random.split(key, model.layers)
    edits = getattr(sequence, "edits", None)
    last, (later, attention) = blocks(first, sequence, keys, edits)
    return last, {"attention": attention, "hidden": jnp.concatenate([first[None], later])}
