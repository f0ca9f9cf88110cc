"""How a prompt becomes the equivariant transformer's tokens.

The layers learn an iteration with a fixed step. Such an iteration diverges when the inputs' second
moment has an eigenvalue larger than those of training, and the largest one comes from the inputs'
mean. So x and y are centred and scaled by the context, and the means are handed over apart.
"""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from icl_dro.core.arrays import squash
from icl_dro.models.equivariant.layers import Context, Mix, Tokens

SIGN_SHARPNESS = 8.0


class Standardised(NamedTuple):
    """Values less the context's mean, over their spread. The spread is 1 where there is none."""

    values: Float[Array, "columns t"]
    mean: Float[Array, "columns 1"]
    spread: Float[Array, ""]
    size: Float[Array, ""]
    """The root mean square before centring."""


def standardised(
    values: Float[Array, "columns t"], known: Bool[Array, " t"], columns: Array | int
) -> Standardised:
    """The mean counts a further row of zeros, so that even a lone row has a spread."""

    def size(array: Array) -> Array:
        square = (array**2).sum(where=known[None]) / (jnp.maximum(known.sum(), 1) * columns)
        return jnp.sqrt(jnp.where(square == 0, 1, square))

    mean = values.sum(1, where=known[None], keepdims=True) / (known.sum() + 1)
    spread = size(values - mean)
    return Standardised((values - mean) / spread, mean, spread, size(values))


class Embedding(nn.Module):
    channels: int
    width: int
    by_column: bool
    trained_columns: int

    @nn.compact
    def __call__(
        self, x: Float[Array, "t d"], y: Float[Array, " k"], mask: Bool[Array, " k"]
    ) -> tuple[Tokens, Context, Standardised]:
        """x holds the context's rows and then the queries. Columns of zeros do not count."""
        known, y = (jnp.pad(a, (0, len(x) - len(y))) for a in (mask, y))
        dim = jnp.maximum((x != 0).any(0, where=known[:, None]).sum(), 1)
        inputs, labels = standardised(x.T, known, dim), standardised(y[None], known, 1)
        # Fewer columns than in training must not lengthen the iteration's step.
        context = Context(mask, jnp.maximum(dim, self.trained_columns).astype(float))

        of_a_row = [
            jnp.where(known, labels.values[0], 0),
            1.0 - known,
            0.3 * jnp.log((inputs.values**2).sum(0) / dim + 0.1),
        ]
        of_the_prompt: list[Array | float] = [
            1.0,
            2 * dim / (known.sum() + dim) - 0.75,
            0.5 * jnp.log(dim / context.columns),
            0.5 * labels.mean[0, 0] / labels.size,
            0.5 * jnp.log(inputs.spread / inputs.size),
            0.3 * jnp.log(labels.spread / labels.size),
            # The units tell how noisy the labels are likely to be.
            0.3 * jnp.tanh(2 * jnp.log(inputs.size / 1.3)),
            0.3 * jnp.tanh(jnp.log(labels.size / (1.3 * dim**0.5))),
        ]
        features = jnp.stack(jnp.broadcast_arrays(*of_a_row, *of_the_prompt))
        normal = nn.initializers.normal
        scalars = Mix(self.width, normal(0.7), name="scalars")(features)
        vectors = Mix(self.channels, normal(1.0), name="rows")(inputs.values[None])
        vectors += Mix(self.channels, normal(0.1), name="mean")(inputs.mean[None] / inputs.size)
        if self.by_column:
            signs = jnp.tanh(SIGN_SHARPNESS * x.T / inputs.size)
            vectors += Mix(self.channels, normal(0.3), name="signs")(signs[None])
        return Tokens(vectors, scalars), context, labels


class ColumnEmbedding(nn.Module):
    """For an action with an entry for each column. A column's sign matters, and zeros count."""

    channels: int
    width: int

    @nn.compact
    def __call__(
        self, x: Float[Array, "t d"], mask: Bool[Array, " k"], dims: Bool[Array, " d"]
    ) -> tuple[Tokens, Context, tuple[Float[Array, "d 1"], Float[Array, "d 1"]]]:
        """It also returns each column's mean, and its sd drawn a little towards the usual one."""
        known, live = jnp.pad(mask, (0, len(x) - len(mask)))[None], dims[:, None]
        rows, dim = jnp.maximum(mask.sum(), 1), dims.sum()
        mean = x.T.sum(1, where=known, keepdims=True) / rows
        centred = jnp.where(known & live, x.T - mean, 0)
        unit = _usual(abs(centred).sum(1) / rows)
        own = jnp.sqrt((((centred / unit) ** 2).sum(1, keepdims=True) + 0.1) / rows)
        lead = (mean - mean.mean(where=live)) / unit

        of_a_cell = [4 * squash(centred / unit / 4), squash(centred / unit / own)]
        of_a_column: list[Array | float] = [
            squash(lead),
            squash(lead * rows**0.5 / 4),
            squash(jnp.log(own)),
            1.0,
        ]
        cells = jnp.stack(jnp.broadcast_arrays(*of_a_cell, *of_a_column)) * live[None]
        of_a_row = [
            1.0 - known[0],
            0.3 * jnp.log((of_a_cell[0] ** 2).sum(0) / dim + 0.1),
            0.3 * jnp.log(abs(centred / unit / own).max(0) ** 2 + 1),
        ]
        of_the_prompt: list[Array | float] = [
            1.0,
            2 * dim / (rows + dim) - 0.75,
            3 / rows**0.5,
            2 / dim**0.5,
        ]
        features = jnp.stack(jnp.broadcast_arrays(*of_a_row, *of_the_prompt))
        normal = nn.initializers.normal
        vectors = Mix(self.channels, normal(0.45), name="cells")(cells)
        scalars = Mix(self.width, normal(0.7), name="scalars")(features)
        return Tokens(vectors, scalars), Context(mask, dim.astype(float)), (mean, unit * own)


def _usual(sizes: Float[Array, " d"]) -> Float[Array, ""]:
    """The median of those that are not zero, or 1."""
    count = (sizes > 0).sum()
    ordered = jnp.sort(jnp.where(sizes > 0, sizes, jnp.inf))
    return jnp.where(count > 0, (ordered[(count - 1) // 2] + ordered[count // 2]) / 2, 1)
