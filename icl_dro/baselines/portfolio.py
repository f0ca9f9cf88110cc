"""Portfolios from past returns: weights(x [k, m], mask) -> [m], not negative and summing to one.

The cost is that of Mohajerin Esfahani and Kuhn (2018): the mean loss plus `AVERSION` times the mean
of its worst `TAIL`. For Gaussian returns it is -(1 + AVERSION) mean + `GAUSSIAN_RISK` sd.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float
from scipy import stats

from icl_dro.baselines import splitting
from icl_dro.baselines.moments import GAUSSIAN_MAD, median
from icl_dro.core.predictor import Inputs, Mask, Scalar

Weights = Float[Array, " m"]
Covariance = Float[Array, "m m"]

AVERSION, TAIL = 10.0, 0.2
GAUSSIAN_RISK = float(AVERSION * stats.norm.pdf(stats.norm.ppf(TAIL)) / TAIL)
ITERATIONS, PLUG_IN_ITERATIONS = 600, 200
FOLDS, RELATIVE_RADII = 5, (0.0, 0.01, 0.03, 0.1, 0.3, 1.0)
"""Cross-validation tries these multiples of the returns' standard deviation."""


def equal_weights(x: Inputs, mask: Mask | None = None) -> Weights:
    return jnp.full(x.shape[1], 1 / x.shape[1])


def wasserstein_portfolio(x: Inputs, mask: Mask | None = None, radius: Scalar = 0.1) -> Weights:
    """The least worst cost within `radius` of the sample, in W1 with the 1-norm.

    That is the sample's cost, plus 1 + AVERSION / TAIL times the radius times the largest weight.
    """
    kept, mean, centred = _centred(x, mask)
    rows, dim = jnp.maximum(kept.sum(), 1), x.shape[1]
    unit = jnp.sqrt((centred**2).sum() / (rows * dim)) + 1e-30
    # A step of this size moves a row's loss by about a portfolio's sd.
    step, size = 0.5 * rows * TAIL / AVERSION, jnp.sqrt(rows) / 2
    largest = step * (1 + AVERSION / TAIL) * radius / unit / size
    picks = size * jnp.eye(dim, dim + 1)
    terms = [
        (picks, lambda w: splitting.onto_simplex(w, size)),
        (picks, lambda w: w - splitting.onto_simplex(w, largest)),
        (
            -jnp.column_stack([centred / unit, kept]),
            lambda excess: excess - jnp.clip(excess, 0, 0.5),
        ),
    ]
    slope = step * jnp.append(-(1 + AVERSION) * (mean - mean.mean()) / unit, AVERSION)
    weights = splitting.minimise(slope, terms, ITERATIONS)[0] / size
    return jnp.where(kept.sum() > 1, weights / weights.sum(), 1 / dim)


def cross_validated(x: Inputs, mask: Mask | None = None) -> Weights:
    """`wasserstein_portfolio` at the radius whose held-out returns have the least cost."""
    kept, _, centred = _centred(x, mask)
    radii = jnp.array(RELATIVE_RADII) * jnp.sqrt((centred**2).mean(where=kept[:, None] > 0))
    held_out = (kept.cumsum()[None] % FOLDS == jnp.arange(FOLDS)[:, None]) & (kept > 0)[None]

    def cost_at(radius: Array) -> Array:
        weights = jax.vmap(lambda out: wasserstein_portfolio(x, (kept > 0) & ~out, radius))(
            held_out
        )
        return sample_cost((weights @ x.T).sum(0, where=held_out), kept > 0)

    return wasserstein_portfolio(x, mask, radii[jax.vmap(cost_at)(radii).argmin()])


def sample_cost(returns: Float[Array, " k"], mask: Mask) -> Float[Array, ""]:
    """The cost of a portfolio whose return is one of these, each as likely."""
    excess = jnp.maximum(returns[:, None] - returns[None], 0).mean(1, where=mask[None])
    tail = (excess / TAIL - returns).min(where=mask, initial=jnp.inf)
    return AVERSION * tail - returns.mean(where=mask)


def best_weights(mean: Weights, covariance: Covariance, risk: Scalar = GAUSSIAN_RISK) -> Weights:
    """Those with the least -(1 + AVERSION) mean + `risk` sd."""
    dim, unit = len(mean), jnp.sqrt(jnp.diag(covariance)).mean() + 1e-30
    covariance = covariance / unit**2
    factor = jnp.linalg.cholesky(covariance + jnp.diag(1e-4 * jnp.diag(covariance) + 1e-6)).T
    step, size = 0.2 / risk, 0.5
    terms = [
        (size * jnp.eye(dim), lambda w: splitting.onto_simplex(w, size)),
        (factor, lambda spread: splitting.shortened(spread, step * risk)),
    ]
    slope = -step * (1 + AVERSION) * (mean - mean.mean()) / unit
    weights = splitting.minimise(slope, terms, PLUG_IN_ITERATIONS)[0]
    return weights / weights.sum()


def gaussian_plug_in(x: Inputs, mask: Mask | None = None) -> Weights:
    return _plugged_in(*_moments(x, mask), x, mask)


def common_covariance(x: Inputs, mask: Mask | None = None) -> Weights:
    """The plug-in with one covariance between all pairs, at most the least variance."""
    mean, covariance = _moments(x, mask)
    between = ~jnp.eye(len(mean), dtype=bool)
    common = jnp.clip(jnp.nan_to_num(covariance.mean(where=between)), 0, jnp.diag(covariance).min())
    return _plugged_in(mean, jnp.where(between, common, covariance), x, mask)


def ledoit_wolf(x: Inputs, mask: Mask | None = None) -> Weights:
    """The plug-in with the covariance of Ledoit and Wolf (2004)."""
    kept, mean, centred = _centred(x, mask)
    rows, unit = jnp.maximum(kept.sum(), 1), abs(centred).max() + 1e-30
    centred /= unit
    sample = centred.T @ centred / rows
    target = jnp.diag(sample).mean() * jnp.eye(len(mean))
    noise = (((centred**2).sum(1) ** 2).sum() / rows - (sample**2).sum()) / rows
    share = jnp.minimum(noise / (((sample - target) ** 2).sum() + 1e-30), 1)
    return _plugged_in(mean / unit, sample + share * (target - sample), x, mask)


def shrunk_plug_in(
    x: Inputs,
    mask: Mask | None = None,
    cut: Scalar = 6.0,
    clip: Scalar = 5.0,
    prior_rows: Scalar = 20.0,
    doubt: Scalar = 2.0,
    slope_doubt: Scalar = 1.0,
    variance_rows: Scalar = 1.0,
) -> Weights:
    """An empirical Bayes plug-in, after dropping far rows and clipping far cells.

    Correlations shrink to their mean, and variances to theirs. The means shrink to a line in the
    assets' standard deviations, as James and Stein's do, and that line's slope shrinks to zero.
    """
    mask = jnp.ones(len(x), bool) if mask is None else mask
    middle = jax.vmap(median, (1, None))(x, mask)[None]
    scale = jax.vmap(median, (1, None))(abs(x - middle), mask)[None] / GAUSSIAN_MAD + 1e-30
    distances = jnp.minimum(((x - middle) / scale) ** 2, 1e6).mean(1)
    mask &= distances <= cut * median(distances, mask)
    mean, covariance = _moments(jnp.clip(x, middle - clip * scale, middle + clip * scale), mask)
    rows, between = mask.sum(), ~jnp.eye(len(mean), dtype=bool)
    sd = jnp.sqrt(jnp.diag(covariance)) + 1e-30
    correlation = covariance / sd[:, None] / sd[None]
    usual = jnp.where(between, jnp.nan_to_num(correlation.mean(where=between)), 1)
    correlation += (usual - correlation) * prior_rows / (prior_rows + rows)
    sd *= (jnp.exp(jnp.log(sd).mean()) / sd) ** (variance_rows / (variance_rows + rows))

    noise = sd**2 * (1 - 0.9 * jnp.maximum(usual[0, -1], 0)) / jnp.maximum(rows, 1)
    trust = 1 / (noise + mean.var() / 4)
    lead, excess = (a - trust @ a / trust.sum() for a in (sd, mean))
    measured = trust @ lead**2 + 1e-12
    slope = trust @ (lead * excess) / measured
    line = lead * slope**3 / (slope**2 + slope_doubt / measured)
    signal = jnp.maximum(trust @ ((excess - line) ** 2 - noise) / trust.sum(), 0.02 * noise.mean())
    mean = line + (excess - line) * signal / (signal + doubt * noise)
    return _plugged_in(mean, correlation * jnp.outer(sd, sd), x, mask)


def _plugged_in(mean: Weights, covariance: Covariance, x: Inputs, mask: Mask | None) -> Weights:
    """Fewer than two rows say nothing of the risks."""
    rows = len(x) if mask is None else mask.sum()
    return jnp.where(rows > 1, best_weights(mean, covariance), equal_weights(x))


def _moments(x: Inputs, mask: Mask | None) -> tuple[Weights, Covariance]:
    kept, mean, centred = _centred(x, mask)
    return mean, centred.T @ centred / jnp.maximum(kept.sum() - 1, 1)


def _centred(x: Inputs, mask: Mask | None) -> tuple[Float[Array, " k"], Weights, Inputs]:
    kept = jnp.ones((len(x), 1), bool) if mask is None else mask[:, None]
    mean = x.sum(0, where=kept) / jnp.maximum(kept.sum(), 1)
    return kept[:, 0].astype(x.dtype), mean, jnp.where(kept, x - mean[None], 0)
