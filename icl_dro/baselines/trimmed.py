"""Least trimmed squares with a ridge penalty."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from icl_dro.baselines import subsets
from icl_dro.baselines.linear import Weights, weighted_ridge
from icl_dro.baselines.screening import screen
from icl_dro.core.order import ranks
from icl_dro.core.predictor import Inputs, Labels, Mask, Predictions, Queries, Scalar, clear_masked


def least_trimmed_squares(
    x: Inputs,
    y: Labels,
    x_query: Queries,
    mask: Mask | None = None,
    penalty: Scalar = 0.3,
    trim: Scalar = 0.15,
    starts: int = subsets.STARTS,
) -> Predictions:
    """Minimise penalty |w|^2 plus the squared residuals, less the floor(trim k) largest.

    At most half the rows are trimmed. A step downhill refits on the rows that fit best.
    """
    x, y, kept = clear_masked(x, y, mask)
    inliers = kept.sum() - jnp.floor(jnp.minimum(trim, 0.5) * kept.sum() + 1e-4)

    def best_rows(w: Weights) -> Labels:
        return kept * (ranks(jnp.where(kept > 0, abs(y - x @ w), jnp.inf)) < inliers)

    def objective(w: Weights) -> Float[Array, ""]:
        return ((y - x @ w) ** 2).sum(where=best_rows(w) > 0) + penalty * w @ w

    def concentrate(w: Weights) -> Weights:
        return weighted_ridge(x, y, best_rows(w), penalty)

    return x_query @ subsets.lowest(objective, concentrate, x, y, kept, penalty, starts)


def screened_lts(
    x: Inputs,
    y: Labels,
    x_query: Queries,
    mask: Mask | None = None,
    cut: Scalar = 3.0,
    penalty: Scalar = 0.3,
    trim: Scalar = 0.15,
) -> Predictions:
    """LTS on the rows whose x is not far out. It is the simple answer to a TV attack."""
    return least_trimmed_squares(x, y, x_query, screen(x, mask, cut), penalty, trim)
