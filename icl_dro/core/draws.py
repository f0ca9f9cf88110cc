"""Random numbers from two large draws. A hundred small ones would take minutes to compile."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int


def once(values: Any) -> Any:
    """The same values. Without this, XLA compiles what made them again into each of their uses."""
    return jax.lax.optimization_barrier(values)


class Draws:
    """Hands out the numbers in order, each once."""

    def __init__(self, uniforms: Float[Array, " u"], normals: Float[Array, " n"]) -> None:
        self._pools = once({"uniform": uniforms, "normal": normals})
        self._used = dict.fromkeys(self._pools, 0)

    def normal(self, *shape: int) -> Float[Array, "..."]:
        return self._take("normal", shape)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, *shape: int) -> Float[Array, "..."]:
        return low + (high - low) * self._take("uniform", shape)

    def log_uniform(self, low: float, high: float, *shape: int) -> Float[Array, "..."]:
        return jnp.exp(self.uniform(math.log(low), math.log(high), *shape))

    def chance(self, probability: Any, *shape: int) -> Bool[Array, "..."]:
        return self._take("uniform", shape) < probability

    def sign(self, *shape: int) -> Float[Array, "..."]:
        return jnp.where(self.chance(0.5, *shape), 1.0, -1.0)

    def pick(self, options: list[tuple[Any, Any]], *shape: int) -> Array:
        """One of the values, each with its weight."""
        index = self.index([weight for weight, _ in options], *shape)
        chosen = options[0][1]
        for position, (_, value) in enumerate(options[1:], 1):
            chosen = jnp.where(index == position, value, chosen)
        return chosen

    def index(self, weights: list[Any], *shape: int) -> Int[Array, "..."]:
        ends = jnp.array(weights, float).cumsum()
        edges = (ends[:-1] / ends[-1]).reshape(-1, *(1,) * len(shape))
        return (self._take("uniform", shape)[None] > edges).sum(0)

    def _take(self, pool: str, shape: tuple[int, ...]) -> Array:
        start = self._used[pool]
        self._used[pool] += math.prod(shape)
        return self._pools[pool][start : self._used[pool]].reshape(shape)
