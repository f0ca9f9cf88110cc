"""One head's exact solve: Gaussian process regression, with settings that the network chooses.

The kernel is a linear part, plus a Gaussian part, plus a constant. Both parts have a weight for
each view of each column, so a head can be ridge, a sparse fit, a smooth fit or one by steps. Each
row has its own noise variance, so a head can ignore a row.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from icl_dro.core.arrays import bounded, squash
from icl_dro.core.linalg import inverse_root
from icl_dro.models.generalist.prompt import VIEWS, Prompt

FIRST_WEIGHTS = ((-0.3, -3.5, -3.5), (-1.0, -2.5, -2.5))
"""The logs of the views' weights in the linear and the Gaussian part, times the columns."""
FIRST_SIZES = (-2.5, -2.0, -2.0)
"""The logs of a trusted row's noise variance, the Gaussian part's variance, and the constant."""
WEIGHT_LIMIT, SIZE_LIMIT, DOUBT_LIMIT = 11.0, 11.0, 20.0


class Settings(NamedTuple):
    """Logs, relative to the first values. Several heads' have a leading axis."""

    weights: Float[Array, "*heads 2 views d"]
    sizes: Float[Array, "*heads 3"]
    doubt: Float[Array, "*heads n"]
    """A row's noise variance is a trusted row's times 1 + exp(doubt)."""


class Fit(NamedTuple):
    """A known row's mean and variance come from the other rows."""

    mean: Float[Array, "*heads t"]
    variance: Float[Array, "*heads t"]
    level: Float[Array, "*heads"]
    by_token: Float[Array, "*heads _ t"]
    by_column: Float[Array, "*heads _ d"]
    overall: Float[Array, "*heads _"]
    """These three are what the network is told. They do not change with a column's sign."""
    slopes: Float[Array, "*heads views d"]
    """Each view's coefficient over its standard error."""
    evidence: Float[Array, "*heads"]


# GPUs would otherwise round Gram matrices to three decimal digits.
@jax.default_matmul_precision("highest")
def solve(prompt: Prompt, settings: Settings) -> Fit:
    (y, known), dim = (prompt.y, prompt.known), prompt.views.shape[1]
    views, n = prompt.views.reshape(VIEWS * dim, -1), len(y)
    rows = views[:, :n] * known[None]
    logs = bounded(settings.weights, WEIGHT_LIMIT) + jnp.array(FIRST_WEIGHTS)[:, :, None]
    linear, nearness = (jnp.exp(logs) / prompt.dim).reshape(2, -1)
    level, curved, constant = jnp.exp(bounded(settings.sizes, SIZE_LIMIT) + jnp.array(FIRST_SIZES))

    lengths = nearness @ views**2
    distances = lengths[:n, None] + lengths[None] - 2 * (rows.T * nearness[None]) @ views
    gaussian = curved * jnp.exp(-jnp.maximum(distances, 0) / 2) * known[:, None]
    kernel = (rows.T * linear[None]) @ views + gaussian + constant * known[:, None]
    prior = linear @ views**2 + curved + constant
    # This much outweighs the rounding of both parts, and so keeps the Cholesky factor finite.
    rounding = jnp.finfo(y.dtype).eps * (32 + 2 * known.sum()) * (prior + curved * lengths)[:n]
    noise = level * (1 + jnp.exp(bounded(settings.doubt, DOUBT_LIMIT))) + rounding
    root = inverse_root(kernel[:, :n] * known[None] + jnp.diag(jnp.where(known, noise, 1)))

    white_y, white_kernel, white_views = root @ y, root @ kernel, root @ rows.T
    dual, precision = white_y @ root, (root**2).sum(0)
    variance = jnp.maximum(prior - (white_kernel**2).sum(0), 0) + 1e-6 * prior
    is_known, residual = prompt.padded(known), prompt.padded(dual / precision)
    variance /= jnp.where(is_known, prompt.padded(noise * precision), 1)
    mean = jnp.where(is_known, prompt.padded(y) - residual, white_y @ white_kernel)

    z, trust = residual / jnp.sqrt(variance + level), prompt.padded(level / noise)
    by_token = [squash(z), jnp.log(0.3 + z**2) / 2, 3 - 48 / (16 + z**2), 2 * trust - is_known]
    by_token += [squash(mean), squash(jnp.log(0.1 + variance / level))]

    # As in the relevance vector machine: how well a view is measured, and how well it fits.
    measured, fits = (white_views**2).sum(0) + 1e-6, white_y @ white_views
    used = jnp.minimum(linear * measured, 1)
    slopes = fits / jnp.sqrt(measured * (1.001 - used))
    gain, cost, bending = _of_the_gaussian_part(
        *jax.lax.stop_gradient((rows, gaussian[:, :n] * known[None], root, dual))
    )
    by_column = [2 * used, jnp.log(0.2 + slopes**2) / 2, _log_ratio(fits**2, measured)]
    by_column += [squash(bending * nearness), squash(bending / prompt.dim)]
    by_column += [part.ravel() / 3 for part in bounded(settings.weights, WEIGHT_LIMIT)]

    # Each pair is equal where that size has the most evidence.
    share = known * level / noise
    pairs = [(share @ (noise * dual**2), share @ (noise * precision)), (gain, cost)]
    pairs += [(linear @ fits**2, used.sum()), (dual.sum() ** 2, ((root @ known) ** 2).sum())]
    overall = [_log_ratio(*pair) for pair in pairs] + [jnp.log(0.02 + b) / 3 for _, b in pairs[:3]]
    return Fit(
        *(mean, variance, level),
        by_token=jnp.stack(by_token),
        by_column=jnp.stack(by_column).reshape(-1, dim),
        overall=jnp.append(jnp.stack(overall), bounded(settings.sizes, SIZE_LIMIT) / 3),
        slopes=squash(slopes / 2).reshape(VIEWS, dim),
        evidence=known @ jnp.log(jnp.diag(root)) - white_y @ white_y / 2,
    )


def _of_the_gaussian_part(
    rows: Float[Array, "features n"],
    gaussian: Float[Array, "n n"],
    root: Float[Array, "n n"],
    dual: Float[Array, " n"],
) -> tuple[Float[Array, ""], Float[Array, ""], Float[Array, " features"]]:
    """What it explains, the freedom that it takes, and the log evidence's slope in its weights."""
    explained, taken = jnp.outer(dual, dual) * gaussian, root.T @ root * gaussian
    excess = explained - taken
    slope = (((rows @ excess) * rows).sum(1) - rows**2 @ excess.sum(1)) / 2
    return abs(explained.sum()), abs(taken.sum()), slope


def _log_ratio(above: Array, below: Array) -> Array:
    return jnp.log(0.05 + above / (below + 1e-6)) / 2
