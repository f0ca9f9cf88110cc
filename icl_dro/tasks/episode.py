"""The rows of one task, as perturbations and models see them."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float


class Episode(NamedTuple):
    """Batches of episodes have the same fields, with leading axes."""

    x: Float[Array, "*batch n d"]
    y: Float[Array, "*batch n"]
    target: Float[Array, "..."]
    """What the clean task gives at each row's x, without noise, even where x was perturbed."""
    replaced: Bool[Array, "*batch n"]
    moved: Float[Array, "*batch"]
    """The root mean square distance from the clean rows to those that were not replaced."""
    rows: Bool[Array, "*batch n"]
    """The rows, and below the dimensions, that the curriculum has reached. The rest are zero."""
    dims: Bool[Array, "*batch d"]


def joint(x: Float[Array, "n d"], y: Float[Array, " n"]) -> Float[Array, "n d+1"]:
    """Rows as the points z = (x, y) between which Wasserstein distances are taken."""
    return jnp.concatenate([x, y[:, None]], axis=1)
