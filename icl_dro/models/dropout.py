"""Dropout masks from an integer hash.

The paper's GPT-2 needs 39 million random numbers a step for its attention dropout. A hash of each
element's index takes a few operations that fuse with the softmax, where Threefry takes about a
hundred. The key's two words seed it.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, UInt32


def dropout(key: PRNGKeyArray, x: Float[Array, "*shape"], rate: float) -> Float[Array, "*shape"]:
    """Set each element to zero with probability `rate`, and scale the rest to keep the mean."""
    first, second = jax.random.key_data(key)[:2]
    index = jnp.arange(x.size, dtype=jnp.uint32).reshape(x.shape)
    keep = _scramble(_scramble(index + first) ^ second) >= jnp.uint32(int(rate * 2**32))
    return jnp.where(keep, x / (1 - rate), 0)


def _scramble(h: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """Two rounds of xorshift and multiply, with MurmurHash3's constants."""
    h = (h ^ (h >> 16)) * jnp.uint32(0x85EBCA6B)
    h = (h ^ (h >> 13)) * jnp.uint32(0xC2B2AE35)
    return h ^ (h >> 16)
