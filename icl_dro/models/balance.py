"""A loss in which a few hard tasks cannot drown the gradient."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

USUAL_ERROR, LEAST_EXPECTED_ERROR, FORECAST_WEIGHT = 0.03, 0.003, 0.02


def balanced(
    errors: Float[Array, " n"], log_expected: Float[Array, " n"], power: float
) -> Float[Array, " n"]:
    """Each error over a power of the error that the model expects, and the loss of that forecast.

    The weight depends on the prompt alone, so the best prediction stays the same.
    """
    expected = LEAST_EXPECTED_ERROR + jnp.exp(jnp.minimum(log_expected, 5))
    fixed = jax.lax.stop_gradient
    misjudged = jnp.log(expected) + 2 * jnp.sqrt(fixed(abs(errors)) / expected + 1e-9)
    weights = fixed(USUAL_ERROR / expected) ** power / USUAL_ERROR**0.5
    return weights * errors + FORECAST_WEIGHT * misjudged
