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
