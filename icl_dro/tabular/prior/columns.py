"""A table's columns: correlated normal scores, shown as measurements, counts, flags or levels."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from icl_dro.core.draws import Draws

FACTORS = 4
SIZES_SHARE = 0.3
Cells = Float[Array, "n d"]


class Columns(NamedTuple):
    x: Cells
    """Standardised, and zero in the columns that are not in use."""
    scores: Cells
    """The same before any skew: a log-normal column's log."""
    loadings: Float[Array, "factors d"]
    dims: Bool[Array, " d"]
    of_sizes: Bool[Array, ""]
    """Whether the rows are things of very unequal size, so that most columns grow together."""
    varied: Bool[Array, " d"]
    """The columns in use that are measurements, and so can be rounded."""


def sample_columns(
    draws: Draws, dim: int, source: Array, stretch: Float[Array, "n 1"], shifted: Bool[Array, " n"]
) -> Columns:
    """Row i repeats row source[i]. Stretched and shifted rows lie far out, and are still right."""
    rows, usual = len(source), (stretch[:, 0] == 1) & ~shifted
    dims = jnp.arange(dim) < draws.uniform(dim // 5, dim) + 1e-6
    of_sizes = draws.chance(SIZES_SHARE)
    latent, loadings = _latent(draws, rows, dim, of_sizes)
    shift = draws.log_uniform(3, 20) * (draws.normal(1, dim) / 2 + draws.sign())
    latent = latent[source] * stretch + shifted[:, None] * shift

    # Textbook tables are all of one kind, and the others lean to skewed or to discrete columns.
    textbook, discrete = ~of_sizes & draws.chance(0.25), draws.uniform() ** 2
    skewed = draws.uniform() ** jnp.where(of_sizes, 0.3, 1.3)

    def some(share: Array | float) -> Bool[Array, "1 d"]:
        return draws.chance(share, 1, dim) & ~textbook

    flat = jnp.where(textbook, draws.chance(0.3), draws.chance(0.25, 1, dim))
    inner = jnp.clip(latent, -3, 3)
    scores = jnp.where(flat, 1.75 * jnp.tanh(0.85 * inner) + latent - inner, latent)
    step = draws.uniform(0.3, 1.3, 1, dim)
    offset = draws.uniform(0, 1, 1, dim)
    scores = jnp.where(some(0.1 + 0.4 * discrete), step * jnp.round(scores / step + offset), scores)
    skew = draws.uniform(0.15, 1, 1, dim) * draws.uniform(0.6, 1.6)
    skew = jnp.where(draws.chance(0.1, 1, dim), -skew / 2, skew)
    inner = jnp.clip(scores, -3, 3)
    x = jnp.where(some(skewed), jnp.exp(skew * inner) * (1 + skew * (scores - inner)), scores)

    # Mostly-zero amounts, flags, and the levels of one category.
    above = latent - draws.uniform(-0.6, 1.7, 1, dim)
    amount = draws.uniform(-1, 2, 1, dim) + draws.pick(
        [(2, above), (1, draws.normal(rows, dim)[source])], 1, dim
    )
    flag = latent > 1.1 * draws.normal(1, dim)
    is_level = some(jnp.where(draws.chance(0.15), draws.uniform(0.3, 0.9), 0))
    edges = jnp.cumsum(is_level * draws.log_uniform(0.1, 1, 1, dim) * dims[None], axis=1)
    ticket = jax.nn.sigmoid(1.7 * latent[:, :1]) * (edges[0, -1] + draws.uniform(0.01, 1))
    level = (ticket < edges) & (ticket >= jnp.pad(edges, ((0, 0), (1, 0)))[:, :-1])
    special = [(some(0.1), (above > 0) * amount), (some(0.4 * discrete), flag), (is_level, level)]
    varied = dims
    for where, values in special:
        x, scores = jnp.where(where, values, x), jnp.where(where, values, scores)
        varied &= ~where[0]
    x, scores = (dims[None] * standardised(values, usual) for values in (x, scores))
    return Columns(x, scores, loadings, dims, of_sizes, varied)


def _latent(
    draws: Draws, rows: int, dim: int, of_sizes: Bool[Array, ""]
) -> tuple[Cells, Float[Array, "factors d"]]:
    """Unit normal scores from a few factors, in blocks of near copies or with none shared."""
    factors = draws.normal(rows, FACTORS)
    clustered = 0.9 * jnp.sign(factors - draws.normal(1, FACTORS) / 2) + 0.4 * factors
    factors = jnp.where(draws.chance(0.15, 1, FACTORS), clustered, factors)
    loadings = draws.normal(FACTORS, dim) * (draws.uniform(0.4, 1) ** jnp.arange(FACTORS))[:, None]
    loadings *= abs(loadings) ** draws.uniform(0, 2)
    loadings = loadings.at[0].set(
        jnp.where(of_sizes & draws.chance(0.85, dim), abs(loadings[0]) + 0.3, loadings[0])
    )
    loadings /= jnp.linalg.norm(loadings, axis=0, keepdims=True) + 1e-9
    own = draws.log_uniform(0.25, 2) * draws.log_uniform(0.25, 4, 1, dim)
    own = jnp.where(~of_sizes & draws.chance(0.25), 100, own)
    length = jnp.sqrt(1 + own**2)
    return (factors @ loadings + own * draws.normal(rows, dim)) / length, loadings / length


def standardised(
    values: Float[Array, "n *rest"], usual: Bool[Array, " n"]
) -> Float[Array, "n *rest"]:
    """The values with mean 0 and variance 1 over the usual rows, unless all are equal."""
    weights = usual / usual.sum()
    centred = values - jnp.tensordot(weights, values, 1)[None]
    variance = jnp.tensordot(weights, centred**2, 1)
    return centred / jnp.sqrt(jnp.where(variance > 1e-4, variance, 1))[None]
