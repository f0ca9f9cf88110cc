"""Order quantities for a demand that is linear in x. Each method first takes the service level."""

import jax
import jax.numpy as jnp
from jaxtyping import Array

from icl_dro.baselines import splitting
from icl_dro.baselines.baseline import SmallSteps
from icl_dro.baselines.linear import weighted_ridge
from icl_dro.baselines.moments import GAUSSIAN_MAD, median
from icl_dro.baselines.reweighted import cauchy_trust
from icl_dro.baselines.screening import FIRST_PENALTY, ROUNDS, screen
from icl_dro.core.linalg import inverse
from icl_dro.core.predictor import Inputs, Labels, Mask, Predictions, Queries, Scalar, clear_masked

ITERATIONS, STEP = 400, 2.0
GAIN = SmallSteps(1.0)


def ridge_order(
    level: float,
    x: Inputs,
    y: Labels,
    x_query: Queries,
    mask: Mask | None = None,
    penalty: Scalar = 1.0,
    multiple: Scalar = 1.5,
) -> Predictions:
    """Ridge, plus a multiple of the margin that its residuals' sd would call for."""
    x, y, kept = clear_masked(x, y, mask)
    w = weighted_ridge(x, y, kept, penalty)
    sd = jnp.sqrt(((y - x @ w) ** 2).sum() / jnp.maximum(kept.sum(), 1))
    return x_query @ w + multiple * _score(level) * sd


def wasserstein_quantile(
    level: float,
    x: Inputs,
    y: Labels,
    x_query: Queries,
    mask: Mask | None = None,
    radius: Scalar = 0.05,
) -> Predictions:
    """The linear rule with the least mean cost when x may move by `radius` in W1.

    That is quantile regression with the penalty radius max(level, 1 - level) |w|.
    """
    x, y, kept = clear_masked(x, y, mask)
    design, size = jnp.column_stack([x, kept]), jnp.sqrt(kept.sum() + 1) / 4
    penalty = STEP * kept.sum() * radius * max(level, 1 - level) / size

    def towards_demand(orders: Labels) -> Labels:
        return orders + jnp.clip(y - orders, STEP * (level - 1), STEP * level)

    def shrunk(rule: Array) -> Array:
        return jnp.append(splitting.shortened(rule[:-1], penalty), rule[-1])

    terms = [(design, towards_demand), (size * jnp.eye(design.shape[1]), shrunk)]
    rule = splitting.minimise(jnp.zeros(design.shape[1]), terms, ITERATIONS)[1] / size
    return x_query @ rule[:-1] + rule[-1]


def screened_order(
    level: float,
    x: Inputs,
    y: Labels,
    x_query: Queries,
    mask: Mask | None = None,
    cut: Scalar = 3.0,
    penalty: Scalar = 0.7,
    scale: Scalar = 2.0,
    offset: Scalar = 0.35,
    gain: Scalar = GAIN,
    multiple: Scalar = 1.0,
) -> Predictions:
    """`screened`, plus a multiple of the margin for the median leave-one-out residual."""
    x, y, kept = clear_masked(x, y, screen(x, mask, cut))
    design = jnp.column_stack([x, offset * kept])

    def reweight(done: Array, trust: Labels) -> Labels:
        w = weighted_ridge(design, y, trust, jnp.where(done == 0, FIRST_PENALTY, penalty))
        return cauchy_trust(y - design @ w, scale)

    w, residuals, _, _ = _fit(design, y, jax.lax.fori_loop(0, ROUNDS, reweight, kept), penalty)
    sd = median(abs(residuals), kept > 0) / GAUSSIAN_MAD
    return gain * (x_query @ w[:-1]) + multiple * _score(level) * sd


def posterior_order(
    level: float,
    x: Inputs,
    y: Labels,
    x_query: Queries,
    mask: Mask | None = None,
    cut: Scalar = 3.0,
    precision: Scalar = 1.0,
    scale: Scalar = 4.0,
    offset: Scalar = 0.35,
    gain: Scalar = GAIN,
    multiple: Scalar = 1.0,
    usual_variance: Scalar = 0.4,
    spread: Scalar = 1.0,
) -> Predictions:
    """A quantile of the Bayesian linear model's predictive law, on the rows that pass the screen.

    The noise variance is re-estimated as MacKay does, from a prior worth one row. A row is trusted
    by its leave-one-out residual, in units of that residual's own sd.
    """
    x, y, kept = clear_masked(x, y, screen(x, mask, cut))
    design = jnp.column_stack([x, offset * kept])

    def update(_: Array, state: tuple[Labels, Array]) -> tuple[Labels, Array]:
        trust, variance = state
        w, residuals, free, leverage = _fit(design, y, trust, precision * variance)
        squares = residuals**2 / (variance * (1 + leverage / free))
        variance = (trust @ (y - design @ w) ** 2 + usual_variance) / (trust @ free + 1)
        return (trust + kept / (1 + (squares / scale**2) ** 2)) / 2, variance

    trust, variance = jax.lax.fori_loop(0, ROUNDS, update, (kept, 4 * jnp.asarray(usual_variance)))
    covariance = _covariance(design, trust, precision * variance)
    w, doubt = (
        covariance @ ((trust * y) @ design),
        (x_query @ covariance[:-1, :-1] * x_query).sum(1),
    )
    sd = jnp.sqrt(variance * (1 + spread * doubt))
    return gain * (x_query @ w[:-1]) + multiple * _score(level) * sd


def _fit(design: Array, y: Labels, trust: Labels, penalty: Scalar) -> tuple[Array, ...]:
    """Weighted ridge's weights; and each row's leave-one-out residual, freedom and leverage."""
    spread = design @ _covariance(design, trust, penalty)
    w, leverage = (trust * y) @ spread, (spread * design).sum(1)
    free = jnp.maximum(1 - trust * leverage, 1e-4)
    return w, (y - design @ w) / free, free, leverage


def _covariance(design: Array, trust: Labels, penalty: Scalar) -> Array:
    gram = (design.T * trust[None]) @ design
    return inverse(gram + jnp.diag(penalty + 1e-5 * jnp.diag(gram)))


def _score(level: float) -> Array:
    return jax.scipy.stats.norm.ppf(level)
