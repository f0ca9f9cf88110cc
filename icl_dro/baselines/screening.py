"""Methods that first drop the rows whose x lies far from the others, and then fit an offset.

A row from another task lies elsewhere in x, which residuals alone do not show. A Wasserstein move
pulls all the rows towards one other task, which offsets the labels and shrinks the slopes.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from icl_dro.baselines.baseline import SmallSteps
from icl_dro.baselines.kernel import REWEIGHTINGS, Kernel, gaussian, matrices
from icl_dro.baselines.linear import Weights, solve_shifted, weighted_ridge
from icl_dro.baselines.moments import Estimate, averaging, median
from icl_dro.baselines.reweighted import cauchy_trust
from icl_dro.core.predictor import Inputs, Labels, Mask, Predictions, Queries, Scalar, clear_masked

ROUNDS = 12
FIRST_PENALTY = 10.0
GAIN = SmallSteps(1.0)


def remoteness(x: Inputs, kept: Mask) -> Float[Array, " k"]:
    """Each row's squared distance from the median row, over the usual one."""
    distances = ((x - jax.vmap(median, (1, None))(x, kept)[None]) ** 2).sum(1)
    return distances / jnp.maximum(median(distances, kept), 1e-18)


def screen(x: Inputs, mask: Mask | None, cut: Scalar) -> Mask:
    """The rows whose remoteness is at most `cut`."""
    kept = jnp.ones(len(x), bool) if mask is None else mask
    return kept & (remoteness(x, kept) <= cut)


def screened(
    x: Inputs,
    y: Labels,
    x_query: Queries,
    mask: Mask | None = None,
    cut: Scalar = 3.0,
    penalty: Scalar = 0.25,
    scale: Scalar = 1.0,
    offset: Scalar = 0.35,
    gain: Scalar = GAIN,
) -> Predictions:
    """Screen the rows, then fit Cauchy-reweighted ridge with a constant column of size `offset`.

    The prediction leaves that column out, and is multiplied by `gain`.
    """
    x, y, kept = clear_masked(x, y, screen(x, mask, cut))
    design = jnp.column_stack([x, offset * kept])

    def refit(done: Array, w: Weights) -> Weights:
        trust = jnp.where(done == 0, 1, cauchy_trust(y - design @ w, scale))
        return weighted_ridge(design, y, trust, jnp.where(done == 0, FIRST_PENALTY, penalty))

    w = jax.lax.fori_loop(0, 1 + ROUNDS, refit, jnp.zeros(design.shape[1], x.dtype))
    return gain * (x_query @ w[:-1])


def screened_kernel_ridge(
    x: Inputs,
    y: Labels,
    x_query: Queries,
    mask: Mask | None = None,
    cut: Scalar = 3.0,
    penalty: Scalar = 0.1,
    bandwidth: Scalar = 1.0,
    scale: Scalar = 2.0,
    offset: Scalar = 0.35,
    gain: Scalar = GAIN,
    kernel: Kernel = gaussian,
) -> Predictions:
    """`screened` in a kernel's Hilbert space."""
    gram, y, across, kept = matrices(kernel, x, y, x_query, screen(x, mask, cut), bandwidth)
    gram += offset**2 * jnp.outer(kept, kept)

    def refit(done: Array, dual: Labels) -> Labels:
        trust = jnp.where(done == 0, 1, cauchy_trust(y - gram @ dual, scale))
        return solve_shifted(gram, y, penalty / trust)

    return gain * (across @ jax.lax.fori_loop(0, 1 + REWEIGHTINGS, refit, jnp.zeros_like(y)))


def screened_mean(x: Inputs, mask: Mask | None = None, cut: Scalar = 3.0) -> Estimate:
    """The means and standard deviations of the rows that pass the screen."""
    return averaging(x, screen(x, mask, cut))
