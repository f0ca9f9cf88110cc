"""A prompt without its units: every column, and y, about a robust centre and over a robust scale.

Centring forgets where the origin was, and many functions pass through it. So the origin joins the
context as its first row, with the label zero, and the network learns when to trust it.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

WIDTH_QUANTILE, WINSORISED_AT = 2 / 3, 3.0
FARTHEST_ROW = 50.0
"""In scales from the centre. A row beyond that would cost the solves their precision."""
SIGN_SHARPNESS = 20.0
VIEWS = 3


class Units(NamedTuple):
    centre: Float[Array, "columns 1"]
    scale: Float[Array, "columns 1"]
    live: Bool[Array, "columns 1"]
    """False for a constant column, whose scale is 1."""

    def of(self, values: Float[Array, "columns t"]) -> Float[Array, "columns t"]:
        return (values - self.centre) / self.scale * self.live


class Prompt(NamedTuple):
    """Tokens are the origin, the context's rows and the queries. The first n may be known."""

    views: Float[Array, "views d t"]
    """x as it is, with its tails drawn in, and by its sign."""
    y: Float[Array, " n"]
    known: Bool[Array, " n"]
    inputs: Units
    labels: Units

    @property
    def dim(self) -> Float[Array, ""]:
        return jnp.maximum(self.inputs.live.sum(), 1.0)

    def over_rows(self, values: Float[Array, "*lead _"]) -> Float[Array, "*lead"]:
        """The mean over the known rows, without the origin."""
        rows = self.known[1:]
        return values[..., 1 : len(self.y)] @ (rows / jnp.maximum(rows.sum(), 1))

    def over_columns(self, values: Float[Array, "*lead d"]) -> Float[Array, "*lead"]:
        return values @ (self.inputs.live[:, 0] / self.dim)

    def padded(self, values: Array) -> Array:
        """From the first n tokens to all, with zeros wherever a token is not known."""
        values = jnp.where(self.known.reshape(*[1] * (values.ndim - 1), -1), values, 0)
        queries = self.views.shape[2] - len(self.y)
        return jnp.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, queries)])


def units_of(values: Float[Array, "columns k"], mask: Bool[Array, " k"]) -> Units:
    """The mean and the sd after winsorising, which wild values in under a third hardly move."""
    count, known = mask.sum(), mask[None]
    ordered = jnp.sort(jnp.where(known, values, jnp.inf))
    middles = ordered[:, jnp.stack([count - 1, count]) // 2]
    median = jnp.where(count > 0, middles, 0).mean(1, keepdims=True)
    # Ties with the median are left out, or a column that is mostly one value would have no width.
    differs = known & (values != median)
    distances = jnp.sort(jnp.where(differs, abs(values - median), jnp.inf))
    place = (WIDTH_QUANTILE * (differs.sum(1, keepdims=True) - 1) + 0.1).astype(int)
    live = differs.any(1, keepdims=True)
    width = jnp.where(live, jnp.take_along_axis(distances, jnp.maximum(place, 0), 1), 1)

    z = jnp.clip(jnp.where(known, values - median, 0) / width, -WINSORISED_AT, WINSORISED_AT)
    shift = z.sum(1, keepdims=True) / jnp.maximum(count, 1)
    variance = ((z - shift) ** 2).sum(1, where=known, keepdims=True) / jnp.maximum(count - 1, 1)
    return Units(median + width * shift, width * jnp.sqrt(jnp.where(live, variance, 1)), live)


def _reach(z: Float[Array, "d k"]) -> Float[Array, "d 1"]:
    """How far out a query is taken to lie at most, by the number of rows that make a column vary.

    A few rows can lie close together by chance, and would put an ordinary query very far out.
    """
    squares = jnp.minimum(z**2, WINSORISED_AT**2)
    rows = squares.sum(1, keepdims=True) ** 2 / ((squares**2).sum(1, keepdims=True) + 1e-6)
    return jnp.minimum(abs(z).max(1, keepdims=True), FARTHEST_ROW) * (1 + rows**2 / 2)


def prompt_of(x: Float[Array, "t d"], y: Float[Array, " k"], mask: Bool[Array, " k"]) -> Prompt:
    """x holds the context's rows and then the queries."""
    both = units_of(jnp.column_stack([x[: len(y)], y]).T, mask)
    inputs, labels = (Units(*(a[part] for a in both)) for part in (slice(-1), slice(-1, None)))
    x, y = jnp.pad(x.T, ((0, 0), (1, 0))), jnp.pad(jnp.where(mask, y, 0), (1, 0))
    known = jnp.pad(mask, (1, 0), constant_values=True)
    z = inputs.of(x)
    reach = _reach(jnp.where(mask[None], z[:, 1 : len(y)], 0))
    farthest = jnp.where(jnp.pad(known, (0, x.shape[1] - len(y)))[None], FARTHEST_ROW, reach)
    # An infinite cell must give NaN, and not be cut off.
    z = jnp.clip(z, -farthest, farthest) + 0 * x
    y = known * jnp.clip(labels.of(y[None])[0], -FARTHEST_ROW, FARTHEST_ROW)
    signs = jnp.tanh(SIGN_SHARPNESS * x / inputs.scale) * inputs.live
    prompt = Prompt(jnp.stack([z, z, signs]), y, known, inputs, labels)
    signs -= prompt.over_rows(signs)[:, None]
    return prompt._replace(views=jnp.stack([z, 1.5 * jnp.tanh(z / 1.2), signs]))
