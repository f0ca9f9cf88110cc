"""Easier tasks early in training. Stages differ by masks, not shapes, so they compile once."""

import dataclasses
import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from icl_dro.core.episode import Stage
from icl_dro.core.rules import POSITIVE, UP_TO_ONE, require


@dataclasses.dataclass(frozen=True)
class Curriculum:
    """d, N and alpha go linearly to their final values over the first `fraction` of the steps."""

    fraction: float
    first_dim_share: float
    first_rows_share: float
    first_alpha: float
    keep_variance: bool
    """Whether y varies as much while dimensions are masked as it will later."""
    smaller_share: float
    """The share of episodes, all through training, that have a random smaller d."""

    def __post_init__(self) -> None:
        shares = dict.fromkeys(("fraction", "first_dim_share", "first_rows_share"), UP_TO_ONE)
        require(self, "curriculum.", first_alpha=POSITIVE, smaller_share=UP_TO_ONE, **shares)

    def stage(self, step: Int[Array, ""], steps: int, final: Stage, spare_rows: int = 0) -> Stage:
        """The `spare_rows`, which training adds as queries, are there from the start."""
        if not (length := round(self.fraction * steps)):
            return final
        remaining = jnp.maximum(length - step, 0) / length

        def grow(mask: Array, first: int) -> Array:
            return jnp.arange(len(mask)) < len(mask) - jnp.round(remaining * (len(mask) - first))

        dims = grow(final.dims, max(1, math.ceil(self.first_dim_share * len(final.dims))))
        first_rows = max(2, math.ceil(self.first_rows_share * (len(final.rows) - spare_rows)))
        alpha = final.alpha + remaining * (self.first_alpha - final.alpha)
        gain = jnp.sqrt(len(dims) / dims.sum()) if self.keep_variance else 1.0
        return Stage(dims, grow(final.rows, first_rows + spare_rows), alpha, gain)

    def sometimes_smaller(self, key: PRNGKeyArray, stage: Stage) -> Stage:
        """In `smaller_share` of the episodes, d is log-uniform from 1 to the stage's."""
        if not self.smaller_share:
            return stage
        chance, size = jax.random.uniform(jax.random.fold_in(key, 7), (2,))
        most = jnp.where(chance < self.smaller_share, stage.dims.sum() ** size, jnp.inf)
        return stage._replace(dims=stage.dims & (jnp.arange(1, len(stage.dims) + 1) <= most))
