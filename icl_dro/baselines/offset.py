"""Ridge for rows that a Wasserstein move has pulled towards another task.

Such a move draws the mean label towards zero, and offsets every label by the same amount.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float

from icl_dro.baselines.baseline import SmallSteps
from icl_dro.baselines.linear import weighted_ridge
from icl_dro.baselines.screening import screen
from icl_dro.core.predictor import Inputs, Labels, Mask, Queries, Scalar, clear_masked

TINY = 1e-6
GAIN = SmallSteps(0.92)


def pulled_ridge(
    x: Inputs,
    y: Labels,
    x_query: Queries,
    mask: Mask | None = None,
    cut: Scalar = 8.0,
    penalty: Scalar = 0.4,
    offset: Scalar = 0.6,
    pull: Scalar = 0.1,
    gain: Scalar = GAIN,
    coefficients: Float[Array, "16 *outputs"] | None = None,
) -> Float[Array, "q *outputs"]:
    """Screen the rows, add `pull` times the mean label to each, and fit ridge with an offset.

    The prediction leaves the offset out, and is multiplied by `gain`. With `coefficients` it is
    instead a weighted sum of 16 terms: four parts of the fit, each times four measures of size.
    """
    x, y, kept = clear_masked(x, y, screen(x, mask, cut))
    rows, dim = jnp.maximum(kept.sum(), 1), x.shape[1]
    centre, level = x.sum(0) / rows, y.sum() / rows
    fit = weighted_ridge(jnp.column_stack([x, offset * kept]), y + pull * level, kept, penalty)
    w, away = fit[:-1], x_query - centre[None]
    if coefficients is None:
        return gain * (x_query @ w)

    along = level * (away @ centre) / (1 + centre @ centre)
    parts = jnp.stack(jnp.broadcast_arrays(away @ w, w @ centre, fit[-1], along), 1)
    variance = kept @ (y - level) ** 2 / rows
    sizes = [jnp.e, variance / dim + TINY, 1 + level**2 / dim, (w**2).mean() + TINY]
    return jnp.kron(parts, jnp.log(jnp.array([sizes]))) @ coefficients
