"""The law of a clean label, as its quantile function.

At the normal score z, the quantile is the median plus a |z| + b z^2 on the side of z. Each side has
its own positive a and b, so the law can be skewed and heavy-tailed, and its quantiles never cross.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Law = Float[Array, "*batch 5"]
"""The median; a and b below it; a and b above it."""

TRAINED_LEVELS = (0.005, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.995)


def quantiles_of(law: Law, levels: Float[Array, " levels"]) -> Float[Array, "*batch levels"]:
    z = jax.scipy.stats.norm.ppf(levels)
    below, above = jnp.maximum(-z, 0), jnp.maximum(z, 0)
    terms = jnp.stack([jnp.ones_like(z), -below, -(below**2), above, above**2])
    return jnp.matmul(law, terms, precision="highest")


def mirrored(law: Law) -> Law:
    """That of minus the label."""
    return jnp.concatenate([-law[..., :1], law[..., 3:], law[..., 1:3]], -1)


def pinball(law: Float[Array, "t 5"], labels: Float[Array, " t"]) -> Float[Array, " t"]:
    """In units of the law's own width, so that wide laws do not drown the others."""
    levels = jnp.array(TRAINED_LEVELS)
    misses = labels[:, None] - quantiles_of(law, levels)
    losses = misses * (levels[None] - (misses < 0)) / jnp.sqrt(levels * (1 - levels))[None]
    return losses.mean(1) / jax.lax.stop_gradient(law[:, 1:].sum(1) / 2)
