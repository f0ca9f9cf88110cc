"""Laws of the label noise, at about unit size. A task keeps its first key for all draws."""

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from icl_dro.core.draws import once
from icl_dro.core.predictor import Inputs, Labels
from icl_dro.tasks.varied import reshaped


def gaussian(task_key: PRNGKeyArray, key: PRNGKeyArray, x: Inputs) -> Labels:
    return jax.random.normal(key, x.shape[:1])


def varied(task_key: PRNGKeyArray, key: PRNGKeyArray, x: Inputs) -> Labels:
    """Some tasks have light or heavy tails, some a sd for each row, and some one that follows x."""
    normal = once(jax.random.normal(task_key, (6 + x.shape[1],)))
    used, sizes = jax.scipy.stats.norm.cdf(normal[:6]).reshape(2, 3)
    tails, uneven, sloped = (used < 0.2) * sizes
    noise, own = once(jax.random.normal(key, (2, len(x))))
    along = jnp.tanh(x @ normal[6:] / x.shape[1] ** 0.5)
    return reshaped(noise, 0.0, tails * jnp.sign(normal[0] + 1.6)) * jnp.exp(
        uneven * own + sloped * along
    )


NOISE_LAWS = {"gaussian": gaussian, "varied": varied}
