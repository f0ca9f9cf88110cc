"""A broad law of inputs: each task switches on a few simple parts, each at a size of its own."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from icl_dro.core.draws import once
from icl_dro.core.episode import Stage
from icl_dro.core.predictor import Inputs

CHANCES = {
    "skew": 0.2,
    "tails": 0.35,
    "binary": 0.15,
    "mixing": 0.5,
    "factors": 0.2,
    "row_scales": 0.2,
    "clusters": 0.15,
    "mean": 0.55,
    "column_scales": 0.25,
    "scale": 0.3,
    "fewer_columns": 0.25,
}
FACTORS, CLUSTERS = 2, 3


@dataclasses.dataclass(frozen=True)
class Varied:
    def __call__(self, key: PRNGKeyArray, rows: int, dim: int) -> Inputs:
        task_key, row_key = jax.random.split(key)
        return self.for_task(task_key, Stage.final(dim, rows, 1.0))(row_key, rows)

    def for_task(self, key: PRNGKeyArray, stage: Stage) -> "Parts":
        (size_key, normal_key), dim = jax.random.split(key), len(stage.dims)
        used, sizes, sides = once(jax.random.uniform(size_key, (3, len(CHANCES))))
        sizes *= used < jnp.array([*CHANCES.values()])
        normal = once(jax.random.normal(normal_key, (dim + FACTORS + CLUSTERS + 4, dim)))
        size, side = (dict(zip(CHANCES, a, strict=True)) for a in (sizes, sides))
        return Parts(size, side, normal)


class Parts(NamedTuple):
    size: dict[str, Array]
    """Uniform in (0, 1) for a part that is on, and otherwise 0."""
    side: dict[str, Array]
    """A further uniform draw for each part."""
    normal: Float[Array, "_ d"]

    def __call__(self, key: PRNGKeyArray, rows: int) -> Inputs:
        size, side, dim = self.size, self.side, self.normal.shape[1]
        mixing, factors, centres, columns = jnp.split(
            self.normal, [dim, dim + FACTORS, dim + FACTORS + CLUSTERS]
        )
        mean, scales, kinds, thresholds = columns[:, None]
        draws = once(jax.random.normal(key, (rows, 2 * dim + FACTORS + CLUSTERS + 1)))
        z, g, common, choice, own = jnp.split(
            draws, [dim, 2 * dim, 2 * dim + FACTORS, 2 * dim + FACTORS + CLUSTERS], axis=1
        )

        def either_way(part: str) -> Array:
            return jnp.where(side[part] < 0.5, -size[part], size[part])

        x = reshaped(z, either_way("skew"), either_way("tails"))
        binary = jax.scipy.stats.norm.cdf(kinds) < 2 * size["binary"]
        x = jnp.where(binary, jnp.sign(z - side["binary"] * thresholds), x)
        x = (1 - size["mixing"]) * x + size["mixing"] * g @ mixing / dim**0.5
        shared = size["factors"] * common @ factors / FACTORS**0.5
        x = (1 - size["factors"] ** 2) ** 0.5 * x + shared
        x *= jnp.exp(0.6 * size["row_scales"] * own)
        x += 2.5 * size["clusters"] * centres[choice.argmax(1)]
        # Most tasks with a mean have the benchmark's, and the others one that leans one way.
        leaning = 2 * size["mean"] * (1 + (2 * side["mean"] - 1) * mean) / 1.5
        x += jnp.where(side["mean"] < 0.6, (size["mean"] > 0) * mean, leaning)
        x *= jnp.exp(size["column_scales"] * (scales - 0.3) + either_way("scale"))
        return jnp.where(jnp.arange(dim)[None] < dim * (1 - size["fewer_columns"] ** 0.5), x, 0)


def reshaped(z: Array, skew: Array | float, tails: Array) -> Array:
    """Normal draws with another shape and about the same size. Both shapes run from -1 to 1.

    Negative tails lead to a uniform law, and a skew of 1 to a log-normal one.
    """
    uniform = 3**0.5 * jax.scipy.special.erf(z / 2**0.5)
    heavy = z * jnp.exp(0.15 * tails * (z**2 - 3))
    z = jnp.where(tails < 0, z + jnp.minimum(-2 * tails, 1) * (uniform - z), heavy)
    slope = jnp.where(jnp.abs(skew) < 1e-2, 1e-2, 0.9 * skew)
    return jnp.expm1(slope * jnp.clip(z, -4, 4) - slope**2 / 2) / slope + z - jnp.clip(z, -4, 4)
