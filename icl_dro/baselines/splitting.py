"""The alternating direction method of multipliers, for small convex programs with kinks."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from icl_dro.core.linalg import inverse
from icl_dro.core.predictor import Scalar

Vector = Float[Array, " n"]
Term = tuple[Array, Callable[[Array], Array]]
"""A matrix A and the proximal map of a function g, for the term g(A z)."""

RELAXATION = 1.6


def minimise(slope: Float[Array, " p"], terms: Sequence[Term], iterations: int) -> list[Array]:
    """Each term's A z at the least of slope.z plus the terms. It lies in that term's domain."""
    gram = sum(a.T @ a for a, _ in terms)
    solve = inverse(gram + jnp.diag(1e-6 * jnp.diag(gram) + 1e-12))

    def step(_: Array, points: list[Array]) -> list[Array]:
        near = [nearest(point) for (_, nearest), point in zip(terms, points, strict=True)]
        parts = list(zip(terms, points, near, strict=True))
        z = solve @ (sum((2 * u - point) @ a for (a, _), point, u in parts) - slope)
        return [point + RELAXATION * (a @ z - u) for (a, _), point, u in parts]

    points = jax.lax.fori_loop(0, iterations, step, [jnp.zeros(len(a)) for a, _ in terms])
    return [nearest(point) for (_, nearest), point in zip(terms, points, strict=True)]


def onto_simplex(values: Vector, total: Scalar) -> Vector:
    """The nearest point that is not negative and sums to `total`."""
    at_least = values[None] >= values[:, None]
    sums = jnp.where(at_least, values[None], 0).sum(1)
    return jnp.maximum(values - ((sums - total) / at_least.sum(1)).max(), 0)


def shortened(values: Vector, by: Scalar) -> Vector:
    """The proximal map of `by` times the norm."""
    return values * jnp.maximum(1 - by / (jnp.linalg.norm(values) + 1e-30), 0)
