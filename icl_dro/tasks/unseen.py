"""Input laws of families that `Varied` does not hold, for testing the models that train on it."""

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from icl_dro.core.predictor import Inputs


def sparse(key: PRNGKeyArray, rows: int, dim: int) -> Inputs:
    values, chance = jax.random.normal(key, (2, rows, dim))
    return jnp.where(chance > 0.5, 1.8 * values, 0)


def serial(key: PRNGKeyArray, rows: int, dim: int) -> Inputs:
    """Each column is a time series whose neighbouring rows have a correlation of 0.7."""
    lags = abs(jnp.arange(rows)[:, None] - jnp.arange(rows)[None])
    return jnp.linalg.cholesky(0.7**lags) @ jax.random.normal(key, (rows, dim))


def counts(key: PRNGKeyArray, rows: int, dim: int) -> Inputs:
    return jax.random.poisson(key, 1.0, (rows, dim)).astype(float)


def powers(key: PRNGKeyArray, rows: int, dim: int) -> Inputs:
    """The first three powers of a few uniform variables."""
    values = jax.random.uniform(key, (rows, -(-dim // 3), 1), minval=-1.4, maxval=1.4)
    return jnp.concatenate([values, values**2, values**3], 2).reshape(rows, -1)[:, :dim]


def categories(key: PRNGKeyArray, rows: int, dim: int) -> Inputs:
    """Sets of five columns, in each of which one marks the row's level."""
    levels = jax.random.randint(key, (rows, -(-dim // 5)), 0, 5)
    return 2.5 * jax.nn.one_hot(levels, 5).reshape(rows, -1)[:, :dim]


def waves(key: PRNGKeyArray, rows: int, dim: int) -> Inputs:
    """The harmonics of one random time."""
    time = jax.random.uniform(key, (rows, 1), maxval=2 * jnp.pi)
    places = jnp.arange(dim)[None]
    return 2**0.5 * jnp.cos((1 + places // 2) * time - places % 2 * jnp.pi / 2)
