"""The pretrained model's prior: each task draws its class, its inputs and its noise."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from icl_dro.core.draws import Draws, once
from icl_dro.core.episode import Stage
from icl_dro.core.predictor import Inputs, Labels
from icl_dro.tasks import noise
from icl_dro.tasks.base import TaskClass
from icl_dro.tasks.inputs import Correlated, Draw
from icl_dro.tasks.linear import Linear
from icl_dro.tasks.rbf import RBF
from icl_dro.tasks.regression import Function, Regression, RegressionTask
from icl_dro.tasks.relu import ReLU
from icl_dro.tasks.sparse import Sparse
from icl_dro.tasks.trees import Trees
from icl_dro.tasks.varied import Varied, reshaped


class _RoughRBF(RBF):
    """Every task evaluates every class, and the cosines would be most of that work."""

    features = 64


CLASSES: tuple[tuple[int, Callable[[int], Regression]], ...] = (
    (48, Linear),
    (2, functools.partial(Sparse, active=1)),
    (8, Sparse),
    (2, functools.partial(Sparse, active=6)),
    (3, functools.partial(Trees, depth=2)),
    (11, Trees),
    (16, _RoughRBF),
    (10, ReLU),
)
"""Each with its chance, in percent."""
PILOT_ROWS, FACTORS = 32, 3


class Broad(TaskClass):
    """Linear, sparse, tree, RBF and ReLU functions, on varied inputs and with varied noise.

    Half of the tasks are a class as it stands. The others may add a second function, weight the
    columns unevenly, bend them, or skew the values. The noise is from 0.002 to 5 times the signal.

    Args:
        dim: d, the columns of x.
    """

    title = "Any class"
    usual_baselines = ("zero", "ridge", "screened", "screened_kernel_ridge")

    def sample(self, key: PRNGKeyArray, stage: Stage) -> "_Floored":
        keys = once(jax.random.split(key, 6))
        uniforms = jax.random.uniform(keys[0], (40 + self.dim,))
        draws = Draws(uniforms, jax.random.normal(keys[1], (3 * self.dim,)))
        inputs = _inputs(keys[2], draws, stage)
        pilot = inputs(keys[3], PILOT_ROWS) * stage.dims[None]
        function, centre = self._function(keys[4], draws, stage, pilot)
        usual, faint, loud = (draws.log_uniform(*r) for r in ((0.04, 1.2), (0.002, 0.04), (1.2, 5)))
        sd = draws.pick([(88, usual), (8, faint), (4, loud)]) * stage.dims.sum() ** 0.5
        errors = functools.partial(noise.varied, keys[5])
        floored = draws.chance(0.04)
        floor = centre + draws.uniform(-1.3, 0.5) * stage.dims.sum() ** 0.5
        whole = RegressionTask(
            Linear(self.dim), stage._replace(gain=1.0), inputs, function, sd, errors
        )
        return _Floored(whole, floored, floor)

    def _function(
        self, key: PRNGKeyArray, draws: Draws, stage: Stage, pilot: Inputs
    ) -> tuple[Function, Float[Array, ""]]:
        """And about its mean. Its variance on the pilot rows is about d."""
        keys, chances = once(jax.random.split(key, len(CLASSES))), [chance for chance, _ in CLASSES]
        functions = [kind(self.dim).function(k) for (_, kind), k in zip(CLASSES, keys, strict=True)]
        varied, places = draws.chance(0.5), jnp.arange(len(CLASSES))
        second = varied * draws.chance(0.4) * draws.log_uniform(0.15, 1)
        blend = (places == draws.index(chances)) + second * (
            places == draws.index([1] * len(places))
        )
        relevance = jnp.exp(
            varied * draws.chance(0.5) * draws.uniform(0, 1.5) * draws.normal(self.dim)
        )
        relevance /= jnp.sqrt((relevance**2).mean(where=stage.dims))
        relevance *= draws.log_uniform(0.4, 2.5) ** (varied * draws.chance(0.5))
        knees, bent = draws.normal(1, self.dim), varied * draws.chance(0.25) * draws.uniform()
        skew = varied * draws.chance(0.2) * draws.uniform(-0.7, 0.7)
        # Under a curriculum's mask, the columns that are left stand in for all of them.
        standing_in = jnp.arange(self.dim) % stage.dims.sum()

        def parts(x: Inputs) -> Array:
            x = relevance[None] * (x + bent * (2 * jnp.arcsinh(x - knees) - x))
            x = once(x[:, standing_in])
            return once(jnp.stack([f(x) for f in functions]))

        seen = parts(pilot)
        weights = blend / (seen.std(1) + 0.05 * self.dim**0.5)
        weights /= jnp.linalg.norm(blend)
        centre = (weights @ seen).mean()

        def function(x: Inputs) -> Labels:
            values = weights @ parts(x)
            skewed = centre + reshaped(values - centre, skew, jnp.zeros(()))
            return once(stage.dims.sum() ** 0.5 * jnp.where(skew == 0, values, skewed))

        return function, stage.dims.sum() ** 0.5 * centre


class _Floored(NamedTuple):
    """A task whose labels may stop at zero, as amounts do. Those ties are no fault."""

    whole: RegressionTask
    floored: Bool[Array, ""]
    floor: Float[Array, ""]

    def draw(self, key: PRNGKeyArray, rows: int) -> tuple[Inputs, Labels]:
        input_key, noise_key = jax.random.split(key)
        x = self.whole.draw(input_key, rows)[0]
        return x, self.label(noise_key, x)

    def label(self, key: PRNGKeyArray, x: Inputs) -> Labels:
        target, sd = self.target(x), self.whole.noise
        fading = jnp.where(self.floored, jnp.tanh(target / (2 * sd)), 1)
        return target + sd * fading * self.whole.errors(key, x)

    def target(self, x: Inputs) -> Labels:
        values = self.whole.target(x)
        return jnp.where(self.floored, jnp.maximum(values - self.floor, 0), values)


def _inputs(key: PRNGKeyArray, draws: Draws, stage: Stage) -> Draw:
    gaussian, parts = Correlated().for_task(key, stage), Varied().for_task(key, stage)
    # The curriculum, and not this law, decides how many columns a task has.
    parts = parts._replace(size=parts.size | {"fewer_columns": jnp.zeros(())})
    laws: list[tuple[int, Any]] = [
        (35, gaussian),
        (48, parts),
        (17, _Measurements.drawn(key, len(stage.dims))),
    ]
    chosen = draws.index([chance for chance, _ in laws])
    recorded = _recording(draws, len(stage.dims))
    return lambda key, rows: once(recorded(jnp.stack([law(key, rows) for _, law in laws])[chosen]))


def _recording(draws: Draws, dim: int) -> Callable[[Inputs], Inputs]:
    """In a fifth of the tasks, some columns are rounded, or are zero wherever they are small."""
    reached = draws.chance(0.2) * draws.chance(draws.uniform(0.3, 1.5), 1, dim)
    cuts = draws.uniform(0, 1.2) + 0.3 * draws.normal(1, dim)
    step, kind = draws.log_uniform(0.4, 2), draws.index([1, 1, 1])

    def recorded(x: Inputs) -> Inputs:
        excess = 1.5 * jnp.maximum(jnp.where(kind == 0, x, abs(x)) - abs(cuts), 0) * jnp.sign(x)
        return jnp.where(reached, jnp.where(kind == 2, step * jnp.round(x / step), excess), x)

    return recorded


class _Measurements(NamedTuple):
    """Columns that measure the same few things, and are then skewed or made binary."""

    loadings: Float[Array, "factors d"]
    own: Float[Array, "1 d"]
    skew: Float[Array, "1 d"]
    cut: Float[Array, "1 d"]
    """A column is binary if this lies within 1 of zero."""

    @classmethod
    def drawn(cls, key: PRNGKeyArray, dim: int) -> "_Measurements":
        normal = once(jax.random.normal(key, (FACTORS + 4, dim)))
        loadings, own, skew, cut, whole = jnp.split(normal, FACTORS + np.arange(4))
        loadings *= jnp.exp(-jnp.arange(FACTORS)[:, None] / 2)
        own = jnp.exp(0.6 * (own + whole[0, 0] - 1))
        size = jnp.sqrt((loadings**2).sum(0, keepdims=True) + own**2)
        return cls(loadings / size, own / size, jnp.clip(0.4 * (1 + skew), 0, 1), 8 * cut)

    def __call__(self, key: PRNGKeyArray, rows: int) -> Inputs:
        normal = once(jax.random.normal(key, (rows, FACTORS + self.own.shape[1])))
        z = normal[:, :FACTORS] @ self.loadings + normal[:, FACTORS:] * self.own
        return jnp.where(abs(self.cut) < 1, 2.0 * (z > self.cut), 1 + reshaped(z, self.skew, 0 * z))
