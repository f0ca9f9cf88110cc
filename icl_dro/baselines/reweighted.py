"""M-estimators, by iteratively reweighted ridge regression."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array

from icl_dro.baselines.linear import Weights, weighted_ridge
from icl_dro.core.predictor import Inputs, Labels, Mask, Predictions, Queries, Scalar, clear_masked

ITERATIONS = 20


def huber(
    x: Inputs,
    y: Labels,
    x_query: Queries,
    mask: Mask | None = None,
    penalty: Scalar = 0.5,
    scale: Scalar = 1.0,
) -> Predictions:
    """Minimise sum_i h(r_i) + penalty |w|^2; h is r^2 up to `scale` and linear beyond it."""
    return x_query @ _reweighted(x, y, mask, penalty, lambda r: scale / jnp.maximum(abs(r), scale))


def cauchy(
    x: Inputs,
    y: Labels,
    x_query: Queries,
    mask: Mask | None = None,
    penalty: Scalar = 0.5,
    scale: Scalar = 1.0,
) -> Predictions:
    """Descend from ridge's solution on scale^2 sum_i log(1 + (r_i / scale)^2) + penalty |w|^2."""
    return x_query @ _reweighted(x, y, mask, penalty, lambda r: cauchy_trust(r, scale))


def cauchy_trust(residuals: Labels, scale: Scalar) -> Labels:
    return 1 / (1 + (residuals / scale) ** 2)


def _reweighted(
    x: Inputs, y: Labels, mask: Mask | None, penalty: Scalar, trust: Callable[[Array], Array]
) -> Weights:
    x, y, _ = clear_masked(x, y, mask)

    def refit(done: Array, w: Weights) -> Weights:
        return weighted_ridge(x, y, jnp.where(done == 0, 1, trust(y - x @ w)), penalty)

    return jax.lax.fori_loop(0, 1 + ITERATIONS, refit, jnp.zeros(x.shape[1], x.dtype))
