"""What differs between JAX and NumPy. The rest of the solver is written once, for both.

Training and research run it in JAX. The table regressor runs it in NumPy's float64, where a new
shape has nothing to compile.
"""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import sequential_vmap
from jaxtyping import Array, Float
from scipy.linalg import lapack

Tensor = Array | np.ndarray
State = TypeVar("State")


def namespace(array: Tensor) -> Any:
    return np if isinstance(array, np.ndarray) else jnp


def inverse(matrices: Float[Tensor, "heads n n"]) -> Float[Tensor, "heads n n"]:
    """Of symmetric positive definite matrices."""
    if isinstance(matrices, np.ndarray):
        roots = [lapack.dtrtri(lapack.dpotrf(m, lower=True)[0], lower=True)[0] for m in matrices]
        return np.stack([root.T @ root for root in roots])
    return jax.vmap(_inverse)(matrices)


def fold(
    layer: Callable[[State, dict[str, Any]], State],
    state: State,
    stacked: Mapping[str, Any],
    unroll: bool,
) -> State:
    """Apply `layer` with each slice of the stacked weights in turn."""
    first = next(iter(stacked.values()))
    if unroll or isinstance(jax.tree.leaves(state)[0], np.ndarray):
        for index in range(len(first)):
            state = layer(state, {name: array[index] for name, array in stacked.items()})
        return state
    return jax.lax.scan(lambda s, weights: (layer(s, weights), None), state, dict(stacked))[0]


def bounded(values: Float[Tensor, "*shape"], limit: float) -> Float[Tensor, "*shape"]:
    """Close to `values` near zero, and never beyond `limit`."""
    return limit * namespace(values).tanh(values / limit)


def mean(values: Float[Tensor, "*batch n"], weights: Float[Tensor, "..."]) -> Any:
    """The weighted mean over the last axis, which is zero where all the weights are."""
    weights = weights.reshape((1,) * (values.ndim - weights.ndim) + weights.shape)
    return (values * weights).sum(-1) / (weights.sum(-1) + 1e-6)


def squash(values: Float[Tensor, "*shape"]) -> Float[Tensor, "*shape"]:
    """Odd, like asinh, with logarithmic tails; and several times cheaper in XLA."""
    xp = namespace(values)
    root = xp.sqrt(1 + values**2)
    return values / root * xp.log(1.718 + root)


@jax.custom_jvp
def _inverse(matrix: Float[Array, "n n"]) -> Float[Array, "n n"]:
    # On a CPU, a batched LAPACK call waits for other threads, and with a device on every core none
    # is free. One call a matrix is as fast, and cannot deadlock.
    one = sequential_vmap(_inverse_root) if jax.default_backend() == "cpu" else _inverse_root
    root = one(matrix)
    return root.T @ root


@_inverse.defjvp
def _inverse_tangent(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    result = _inverse(*primals)
    return result, -result @ tangents[0] @ result


def _inverse_root(matrix: Float[Array, "n n"]) -> Float[Array, "n n"]:
    factor = jax.lax.linalg.cholesky(matrix, symmetrize_input=False)
    identity = jnp.eye(len(matrix), dtype=matrix.dtype)
    return jax.lax.linalg.triangular_solve(factor, identity, left_side=True, lower=True)
