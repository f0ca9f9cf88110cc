"""Lasso, shrunk ridge, and Wasserstein DRO in its form as a regularised regression."""

import jax
import jax.numpy as jnp
from jaxtyping import Array

from icl_dro.baselines.linear import Weights, spectrum, weighted_ridge
from icl_dro.core.predictor import Inputs, Labels, Mask, Predictions, Queries, Scalar, clear_masked

LASSO_ITERATIONS = 200
BISECTIONS = 24


def lasso(
    x: Inputs, y: Labels, x_query: Queries, mask: Mask | None = None, penalty: Scalar = 0.5
) -> Predictions:
    """Minimise |y - Xw|^2 / 2 + penalty |w|_1, by over-relaxed ADMM."""
    x, y, _ = clear_masked(x, y, mask)
    gram, identity = x.T @ x, jnp.eye(x.shape[1])
    # With this step the threshold is about the size of a weight, in any units of x and y.
    size = jnp.sqrt(((y**2).sum() + 1e-12) / (jnp.trace(gram) + 1e-12))
    step = jnp.maximum(2 * penalty / size, 1e-5 * jnp.trace(gram))
    inverse = jax.scipy.linalg.cho_solve(
        (jnp.linalg.cholesky(gram + step * identity), True), identity
    )
    start = inverse @ (y @ x)

    def iterate(_: Array, state: tuple[Weights, Weights]) -> tuple[Weights, Weights]:
        sparse, dual = state
        moved = 1.7 * (start + step * (inverse @ (sparse - dual))) - 0.7 * sparse + dual
        dual = jnp.clip(moved, -penalty / step, penalty / step)
        return moved - dual, dual

    zeros = jnp.zeros_like(start)
    return x_query @ jax.lax.fori_loop(0, LASSO_ITERATIONS, iterate, (zeros, zeros))[0]


def wassdro(
    x: Inputs, y: Labels, x_query: Queries, mask: Mask | None = None, rho: Scalar = 0.1
) -> Predictions:
    """Minimise sqrt(MSE) + rho |w|: the worst case when inputs move (Blanchet et al. 2019)."""
    return x_query @ _on_ridge_path(x, y, mask, rho, label_cost=0.0)


def wassdro_joint(
    x: Inputs, y: Labels, x_query: Queries, mask: Mask | None = None, rho: Scalar = 0.1
) -> Predictions:
    """Minimise sqrt(MSE) + rho sqrt(1 + |w|^2): the worst case when labels move too."""
    return x_query @ _on_ridge_path(x, y, mask, rho, label_cost=1.0)


def shrunk_ridge(
    x: Inputs,
    y: Labels,
    x_query: Queries,
    mask: Mask | None = None,
    penalty: Scalar = 20.0,
    gain: Scalar = 1.0,
    threshold: Scalar = 0.05,
) -> Predictions:
    """Ridge, with its weights scaled and then shortened. It is the simple answer to a W2 attack."""
    w = weighted_ridge(*clear_masked(x, y, mask), penalty)
    return x_query @ w * jnp.maximum(gain - threshold / jnp.sqrt(w @ w + 1e-12), 0)


def _on_ridge_path(
    x: Inputs, y: Labels, mask: Mask | None, rho: Scalar, label_cost: float
) -> Weights:
    """The minimiser is ridge's at the penalty p where p sqrt(c + |w|^2) = rho sqrt(k) |residual|.

    One SVD makes both sides cheap, and the objective falls along the path exactly while the left
    one is smaller. So bisection finds p, and the ends of its range give least squares and w = 0.
    """
    x, y, kept = clear_masked(x, y, mask)
    singular, projected, unexplained, directions = spectrum(x, y)
    # With no more rows than directions the fit is exact, and only rounding says otherwise.
    unexplained = jnp.where(kept.sum() > (singular > 0).sum(), unexplained, 0)
    unit = singular[0] ** 2 + 1e-12

    def coordinates(penalty: Array) -> Array:
        return singular * projected / (singular**2 + penalty)

    def halve(done: Array, log_penalty: Array) -> Array:
        penalty = unit * jnp.exp(log_penalty)
        residual = unexplained + ((penalty * projected / (singular**2 + penalty)) ** 2).sum()
        norm = label_cost + (coordinates(penalty) ** 2).sum()
        too_small = penalty * jnp.sqrt(norm) < rho * jnp.sqrt(kept.sum() * residual)
        return log_penalty + jnp.where(too_small, 10.0, -10.0) * 0.5**done

    log_penalty = jax.lax.fori_loop(0, BISECTIONS, halve, jnp.zeros((), x.dtype))
    return coordinates(unit * jnp.exp(log_penalty)) @ directions
