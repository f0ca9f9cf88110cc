"""Estimators of a diagonal Gaussian: estimate(x [k, d], mask) -> the means, then the sds."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from icl_dro.core.order import ranks
from icl_dro.core.predictor import Inputs, Mask, Scalar

Estimate = Float[Array, " moments"]

GAUSSIAN_MAD = 0.6744897501960817
EM_STEPS = 30


def averaging(x: Inputs, mask: Mask | None = None) -> Estimate:
    return _moments(x, _entries(x, mask))


def entry_trim(x: Inputs, mask: Mask | None = None, trim: Scalar = 0.1) -> Estimate:
    """In each column, drop the ceil(trim k) entries farthest from its mean."""
    kept = _entries(x, mask)
    nearest = jax.vmap(_nearest, (1, 1, None), 1)(abs(_deviations(x, kept)), kept, trim)
    return _moments(x, nearest)


def norm_trim(x: Inputs, mask: Mask | None = None, trim: Scalar = 0.1) -> Estimate:
    """Drop the ceil(trim k) rows farthest from the mean."""
    kept = _entries(x, mask)
    return averaging(x, _nearest((_deviations(x, kept) ** 2).sum(1), kept[:, 0], trim))


def median_mad(x: Inputs, mask: Mask | None = None) -> Estimate:
    """Each column's median, and its median absolute deviation scaled to a Gaussian's sd."""
    kept = _entries(x, mask)
    medians = jax.vmap(median, 1)
    centre = medians(x, kept)
    return jnp.concatenate([centre, medians(abs(x - centre[None]), kept) / GAUSSIAN_MAD])


def mixture_mean(
    x: Inputs,
    mask: Mask | None = None,
    trim: Scalar = 0.1,
    mean_precision: Scalar = 1.0,
    variance_rows: Scalar = 1.0,
    shrinkage: Scalar = 1.0,
) -> Estimate:
    """Fit two diagonal Gaussians by EM, and return the one that holds more rows.

    It starts from the split that `norm_trim` makes. Each mean has the prior N(0, 1 /
    `mean_precision`), and each variance is pulled to 1 as if by `variance_rows` further rows.
    At the end the log sds shrink to 0, the more so the less they spread beyond their noise.
    """
    kept = _entries(x, mask)
    x, rows = jnp.where(kept, x, 0), kept[:, 0]

    def fit(share: Float[Array, " k"]) -> tuple[Estimate, Float[Array, " k"]]:
        """A group's moments, and each row's log probability of being drawn from it."""
        count = share.sum()
        squares = share @ (x - (share @ x)[None] / (count + 1e-6)) ** 2
        variance = (squares + variance_rows) / (jnp.maximum(count - 1, 0) + variance_rows)
        mean = share @ x / (count + mean_precision * variance)
        spread = variance * (1 + 1 / (count + 1))
        misfit = ((x - mean[None]) ** 2 / spread[None]).sum(1) + jnp.log(spread).sum()
        return jnp.concatenate([mean, jnp.sqrt(variance)]), jnp.log1p(count) - misfit / 2

    def regroup(_: Array, share: Float[Array, " k"]) -> Float[Array, " k"]:
        return rows * jax.nn.sigmoid(fit(share)[1] - fit(rows - share)[1])

    start = _nearest((_deviations(x, kept) ** 2).sum(1), rows, trim).astype(x.dtype)
    share = jax.lax.fori_loop(0, EM_STEPS, regroup, start)
    share = jnp.where(2 * share.sum() >= rows.sum(), share, rows - share)
    mean, sd = jnp.split(fit(share)[0], 2)
    kept_of_log = 1 / (1 + shrinkage / (2 * share.sum() * (jnp.log(sd) ** 2).mean() + 1e-6))
    return jnp.concatenate([mean, sd**kept_of_log])


def _entries(x: Inputs, mask: Mask | None) -> Bool[Array, "k d"]:
    return jnp.ones(x.shape, bool) if mask is None else jnp.broadcast_to(mask[:, None], x.shape)


def _mean(x: Inputs, kept: Bool[Array, "k d"]) -> Float[Array, " d"]:
    return jnp.where(kept, x, 0).sum(0) / jnp.maximum(kept.sum(0), 1)


def _deviations(x: Inputs, kept: Bool[Array, "k d"]) -> Inputs:
    return jnp.where(kept, x - _mean(x, kept)[None], 0)


def _moments(x: Inputs, kept: Bool[Array, "k d"]) -> Estimate:
    return jnp.concatenate([_mean(x, kept), jnp.sqrt(_mean(_deviations(x, kept) ** 2, kept))])


def _nearest(distances: Float[Array, " k"], kept: Mask, trim: Scalar) -> Mask:
    """All but the ceil(trim k) farthest, and always one."""
    staying = jnp.maximum(kept.sum() - jnp.ceil(trim * kept.sum() - 1e-4), 1)
    return kept & (ranks(jnp.where(kept, distances, jnp.inf)) < staying)


def median(values: Float[Array, " k"], kept: Mask) -> Float[Array, ""]:
    middle = abs(ranks(jnp.where(kept, values, jnp.inf)) - (kept.sum() - 1) / 2) < 0.75
    return _mean(values[:, None], (kept & middle)[:, None])[0]
