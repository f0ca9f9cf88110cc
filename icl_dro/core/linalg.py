"""The inverse of a positive definite matrix, in a form that is safe inside a training step.

Compiled code cannot raise an error, so a matrix that is not positive definite gives NaN.
"""

import jax
import jax.numpy as jnp
from jax.ad_checkpoint import checkpoint_name
from jax.custom_batching import sequential_vmap
from jaxtyping import Array, Float

Square = Float[Array, "n n"]
ROOT = "inverse root"
"""The name under which `jax.checkpoint` can keep a root, and so not factor a matrix twice."""


@jax.custom_jvp
def inverse(matrix: Square) -> Square:
    """Its derivative is -C^-1 dC C^-1, so the Cholesky factor is never differentiated."""
    root = inverse_root(matrix)
    return root.T @ root


@inverse.defjvp
def _inverse_tangent(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    result = inverse(*primals)
    return result, -result @ tangents[0] @ result


@jax.custom_jvp
def inverse_root(matrix: Square) -> Square:
    """The inverse R of the lower Cholesky factor. A solve by way of R loses half as many digits."""
    # On a CPU, a batched LAPACK call waits for other threads, and with a device on every core none
    # is free. One call a matrix is as fast, and cannot deadlock.
    one_by_one = sequential_vmap(_inverse_root)
    return jax.lax.platform_dependent(matrix, cpu=one_by_one, default=_inverse_root)


@inverse_root.defjvp
def _root_tangent(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    root = checkpoint_name(inverse_root(*primals), ROOT)
    lower = jnp.tri(len(root)) - jnp.eye(len(root)) / 2
    return root, -(lower * (root @ tangents[0] @ root.T)) @ root


def _inverse_root(matrix: Square) -> Square:
    factor = jax.lax.linalg.cholesky(matrix, symmetrize_input=False)
    identity = jnp.eye(len(matrix), dtype=matrix.dtype)
    return jax.lax.linalg.triangular_solve(factor, identity, left_side=True, lower=True)
