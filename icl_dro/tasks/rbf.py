"""Smooth random functions, by random Fourier features of a Gaussian kernel."""

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from icl_dro.baselines import kernel_ridge
from icl_dro.core.predictor import Predictor
from icl_dro.tasks.regression import Function, Regression


class RBF(Regression):
    """Smooth random functions with the covariance d exp(-|x - x'|^2 / 2d), so that Var f = d.

    Args:
        dim: d, the columns of x.

    The other arguments are those of `Regression`.
    """

    title = "RBF functions"
    features = 256
    paper_baselines = (
        "kernel_regression",
        "kernel_ridge",
        "kernel_averaging",
        "nearest_neighbours",
    )
    strong_baselines = ("robust_kernel_ridge", "screened_kernel_ridge")
    usual_baselines = ("zero", "nearest_neighbours", "kernel_ridge", *strong_baselines)

    def frequency_and_amplitude(self) -> tuple[float, float]:
        return self.dim**-0.5, self.dim**0.5

    def function(self, key: PRNGKeyArray) -> Function:
        normal_key, phase_key = jax.random.split(key)
        normal = jax.random.normal(normal_key, (self.dim + 1, self.features))
        phases = jax.random.uniform(phase_key, (1, self.features), maxval=2 * jnp.pi)
        frequency, amplitude = self.frequency_and_amplitude()
        weights = normal[0] * amplitude * (2 / self.features) ** 0.5
        return lambda x: jnp.cos(x @ (normal[1:] * frequency) + phases) @ weights

    def oracle(self) -> Predictor:
        return kernel_ridge


class PrintedRBF(RBF):
    """The paper's Equation 2 as printed, where rows are too far apart to learn from."""

    title = "RBF functions as printed"

    def frequency_and_amplitude(self) -> tuple[float, float]:
        return 1.0, (self.dim / self.features) ** 0.5
