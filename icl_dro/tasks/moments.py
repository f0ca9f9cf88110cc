"""Mean and variance estimation: Algorithm 2 of Kim and Yang (2024).

Rows have no label, so y is zero. Every row has the same target: the means, then the standard
deviations.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from icl_dro.baselines import Baseline, moments, screening
from icl_dro.core.actions import MeanAndSd
from icl_dro.core.episode import Stage
from icl_dro.core.predictor import Inputs, Labels, Predictor
from icl_dro.tasks.base import TaskClass
from icl_dro.tasks.inputs import sample_isotropy

_ESTIMATORS = (moments.averaging, moments.entry_trim, moments.norm_trim, moments.median_mad)
_STRONGEST = (screening.screened_mean, moments.mixture_mean)
_BASELINES = {f.__name__: Baseline(f) for f in (*_ESTIMATORS, *_STRONGEST)}


class MomentsTask(NamedTuple):
    mean: Float[Array, " d"]
    sd: Float[Array, " d"]

    def draw(self, key: PRNGKeyArray, rows: int) -> tuple[Inputs, Labels]:
        x = self.mean[None] + self.sd[None] * jax.random.normal(key, (rows, len(self.mean)))
        return x, self.label(key, x)

    def label(self, key: PRNGKeyArray, x: Float[Array, "n d"]) -> Float[Array, " n"]:
        return jnp.zeros(len(x))

    def target(self, x: Float[Array, "n d"]) -> Float[Array, "n 2*d"]:
        return jnp.tile(jnp.concatenate([self.mean, self.sd]), (len(x), 1))


class Moments(TaskClass):
    """Diagonal Gaussians. A method is estimate(x [k, d], mask) -> the means, then the sds.

    Args:
        dim: d, the columns of x.
        alpha: Larger values bring the standard deviations nearer to 1.
    """

    title = "Mean and variance"
    metric_title = "W2 to the true Gaussian"
    labelled, action = False, MeanAndSd()
    usual_baselines = tuple(_BASELINES)
    paper_baselines, strong_baselines = usual_baselines[:3], usual_baselines[3:]

    def sample(self, key: PRNGKeyArray, stage: Stage) -> MomentsTask:
        dims, alpha = stage.dims, stage.alpha
        isotropy_key, sd_key, mean_key = jax.random.split(key, 3)
        r = sample_isotropy(isotropy_key, alpha)
        # The mean of two exponentials is Gamma(shape 2, rate 2), with no rejection loop.
        gamma = jax.random.exponential(sd_key, (2, len(dims))).mean(0)
        mean = jax.random.normal(mean_key, dims.shape)
        return MomentsTask(mean * dims, ((1 - r) * gamma + r) * dims)

    def loss(self, prediction: Float[Array, "n ..."], target: Array) -> Float[Array, " n"]:
        """sqrt(|mu - mu'|^2 + |sigma - sigma'|^2): W2 between diagonal Gaussians."""
        return jnp.linalg.norm(prediction - target, axis=-1)

    metric = loss

    def reached(self, prediction: Array, dims: Bool[Array, " d"]) -> Array:
        return prediction * jnp.tile(dims, 2)[None]

    def baselines(self) -> dict[str, Baseline]:
        return dict(_BASELINES)

    def oracle(self) -> Predictor:
        return moments.averaging
