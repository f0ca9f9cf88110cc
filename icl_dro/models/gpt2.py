"""The paper's model: GPT-2 on the tokens of Garg et al. (2022)."""

import dataclasses
import math
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from icl_dro.models import tokens
from icl_dro.models.transformer import Transformer

# The two ends start as PyTorch's linear layers do, which Garg et al. use.
_ENDS = nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")
_SD, _EPSILON = 0.02, 1e-5


@dataclasses.dataclass(frozen=True)
class GPT2(Transformer):
    """GPT-2 with two tokens a row, x and then y. Its default size is the paper's.

    Args:
        layers: The number of blocks.
        width: The numbers in a token.
        heads: The attention heads in a block.
        hidden: The feed-forward width. 0 takes `width`.
        dropout: The share of the attention weights that training drops.
    """

    layers: int = 12
    width: int = 256
    heads: int = 8
    hidden: int = 1024
    title = "GPT-2"
    core_flops = 70e9  # About 50e9 with AVX2, and 100e9 with AVX-512 at its fastest.
    matrices = 2
    sink_mass = 0.0

    @property
    def layout(self) -> tokens.Layout:
        return tokens.Alternating() if self.labelled else tokens.Unlabelled()

    def norm(self, name: str) -> Callable[[Array], Array]:
        return LayerNorm(name=name)

    def dense(self, features: int, name: str, output: bool = False) -> nn.Dense:
        init = nn.initializers.normal(_SD / math.sqrt(2 * self.layers if output else 1))
        return nn.Dense(features, dtype=self.dtype, kernel_init=init, name=name)

    def activation(self, h: Array) -> Array:
        return nn.gelu(self.dense(self.hidden, "up")(h))

    def read_in(self, sequence: tokens.Sequence) -> Float[Array, "t width"]:
        init = nn.initializers.normal(_SD)
        positions = nn.Embed(2 * self.rows, self.width, embedding_init=init, name="positions")
        h = nn.Dense(self.width, kernel_init=_ENDS, name="read_in")(sequence.tokens)
        return h + positions(sequence.positions)

    def read_out(self, h: Float[Array, "t width"], outputs: int) -> Float[Array, "t outputs"]:
        return nn.Dense(outputs, kernel_init=_ENDS, name="read_out")(self.norm("final_norm")(h))


class LayerNorm(nn.Module):
    """As Flax's, with a derivative that a GPU takes in fewer kernels."""

    @nn.compact
    def __call__(self, h: Float[Array, "t width"]) -> Float[Array, "t width"]:
        scale = self.param("scale", nn.initializers.ones, h.shape[1:])
        bias = self.param("bias", nn.initializers.zeros, h.shape[1:])
        return _standardised(h) * scale[None] + bias[None]


@jax.custom_jvp
def _standardised(h: Float[Array, "t width"]) -> Float[Array, "t width"]:
    return (h - h.mean(1, keepdims=True)) * _inverse_sd(h)


@_standardised.defjvp
def _standardised_tangent(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    (h,), (change,) = primals, tangents
    z, change = _standardised(h), change * _inverse_sd(h)
    return z, change - change.mean(1, keepdims=True) - z * (z * change).mean(1, keepdims=True)


def _inverse_sd(h: Float[Array, "t width"]) -> Float[Array, "t 1"]:
    variance = (h**2).mean(1, keepdims=True) - h.mean(1, keepdims=True) ** 2
    return jax.lax.rsqrt(jnp.maximum(variance, 0) + _EPSILON)
