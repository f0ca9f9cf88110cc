"""Small operations for JAX and NumPy alike.

The solver for tables is written once for both. It trains in JAX, and the regressor runs it in
NumPy's float64, where a new shape has nothing to compile.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.linalg import lapack

from icl_dro import linalg

Tensor = Array | np.ndarray


def namespace(array: Tensor) -> Any:
    return np if isinstance(array, np.ndarray) else jnp


def inverse(matrices: Float[Tensor, "count n n"]) -> Float[Tensor, "count n n"]:
    """Of positive definite matrices."""
    if not isinstance(matrices, np.ndarray):
        return jax.vmap(linalg.inverse)(matrices)
    roots = [lapack.dtrtri(lapack.dpotrf(m.T, lower=True)[0], lower=True)[0] for m in matrices]
    return np.stack([root.T @ root for root in roots])


def constant(array: Float[Tensor, "*shape"]) -> Float[Tensor, "*shape"]:
    """The same values, through which no gradient flows."""
    return array if isinstance(array, np.ndarray) else jax.lax.stop_gradient(array)


def mean(values: Float[Tensor, "*batch n"], weights: Float[Tensor, "..."]) -> Any:
    """The weighted mean over the last axis, which is zero where all the weights are."""
    weights = weights.reshape((1,) * (values.ndim - weights.ndim) + weights.shape)
    return (values * weights).sum(-1) / (weights.sum(-1) + 1e-6)


def squash(values: Float[Tensor, "*shape"]) -> Float[Tensor, "*shape"]:
    """Odd, with slope 1 at zero and logarithmic tails, as asinh is; and with no branches."""
    xp = namespace(values)
    root = xp.sqrt(1 + values**2)
    return values / root * xp.log(np.e - 1 + root)


def bounded(values: Float[Tensor, "*shape"], limit: float) -> Float[Tensor, "*shape"]:
    return limit * namespace(values).tanh(values / limit)


def sigmoid(values: Float[Tensor, "*shape"]) -> Float[Tensor, "*shape"]:
    """With algebraic tails, which cost a third of the logistic function's."""
    return 0.5 + values / namespace(values).sqrt(16 + 4 * values**2)


def norm(h: Float[Tensor, "*shape"]) -> Float[Tensor, "*shape"]:
    """Each vector along the last axis, at about unit root mean square."""
    return h / namespace(h).sqrt((h**2).sum(-1, keepdims=True) / h.shape[-1] + 1e-2)
