"""Ridge for rows that a Wasserstein move has pulled towards another task.

Such a move draws the mean label towards zero, and offsets every label by the same amount.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from icl_dro.baselines.baseline import SmallSteps
from icl_dro.baselines.kernel import Kernel, gaussian, matrices
from icl_dro.baselines.linear import solve_shifted, weighted_ridge
from icl_dro.baselines.screening import remoteness, screen
from icl_dro.core.predictor import Inputs, Labels, Mask, Predictions, Queries, Scalar, clear_masked

TINY = 1e-6
GAIN, BANDWIDTH = SmallSteps(0.92), SmallSteps(1.0)
LEAST_VARIANCE = 0.015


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


def pulled_kernel_ridge(
    x: Inputs,
    y: Labels,
    x_query: Queries,
    mask: Mask | None = None,
    cut: Scalar = 0.6,
    sharpness: Scalar = 10.0,
    penalty: Scalar = 0.015,
    offset: Scalar = 0.1,
    push: Scalar = 0.1,
    pull: Scalar = 0.08,
    restored: Scalar = 0.14,
    gain: Scalar = GAIN,
    bandwidth: Scalar = BANDWIDTH,
    kernel: Kernel = gaussian,
) -> Predictions:
    """Weighted kernel ridge with an offset, after the rows are moved away from zero again.

    A row's weight is a half where the log of its remoteness is `cut`. The inputs gain `push` times
    their mean, the labels `pull` times theirs, and the prediction `restored` times the mean label.
    The penalty and the offset's variance are divided by the labels' spread.
    """
    x, y, kept = clear_masked(x, y, mask)
    trust = kept * jax.nn.sigmoid(sharpness * (cut - jnp.log(remoteness(x, kept > 0) + TINY)))
    shares = trust / jnp.maximum(trust.sum(), TINY)
    centre, level = shares @ x, shares @ y
    spread = jnp.sqrt(shares @ (y - level) ** 2 / x.shape[1] + LEAST_VARIANCE)

    x, y = x + push * centre[None], y + pull * level
    gram, y, across, _ = matrices(kernel, x, y, x_query, mask, bandwidth)
    gram += offset**2 / spread * jnp.outer(kept, kept)
    dual = solve_shifted(gram, y, penalty / spread / (trust + TINY))
    return gain * (across @ dual) + restored * level
