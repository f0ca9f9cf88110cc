"""Order statistics of a context's few rows, which XLA's sort is slow at."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int


def ranks(values: Float[Array, " n"]) -> Int[Array, " n"]:
    """0 for the smallest, with ties by position.

    On a CPU a loop is five times as fast as a sum over the table of all pairs. On a GPU every turn
    of a loop is a launch.
    """
    places = jnp.arange(len(values))

    def is_below(values: Array, place: Array, value: Array) -> Array:
        return jnp.where(place < places, value <= values, value < values)

    def by_loop(values: Array) -> Array:
        def count(below: Array, other: tuple[Array, Array]) -> tuple[Array, None]:
            return below + is_below(values, *other), None

        return jax.lax.scan(count, jnp.zeros_like(places), (places, values), unroll=4)[0]

    def by_table(values: Array) -> Array:
        return jax.vmap(is_below, (None, 0, 0))(values, places, values).sum(0)

    return jax.lax.platform_dependent(jax.lax.stop_gradient(values), cpu=by_loop, default=by_table)
