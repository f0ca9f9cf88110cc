"""Function classes. Each takes (key, d) and returns a random function from x [n, d] to [n]."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.tree_util import Partial
from jaxtyping import Array, Float, PRNGKeyArray

FunctionClass = Callable[[PRNGKeyArray, int], Callable[[Array], Array]]

FOURIER_FEATURES = 256
RELU_UNITS = 100


def linear(key: PRNGKeyArray, dim: int) -> Partial:
    """f(x) = w.x, with w ~ N(0, I)."""
    return Partial(jnp.inner, jax.random.normal(key, (dim,)))


def rbf(key: PRNGKeyArray, dim: int) -> Partial:
    """Random Fourier features of the kernel d exp(-|x - x'|^2 / 2d), so that Var f = d."""
    return _sample_fourier(key, dim, frequency=dim**-0.5, amplitude=dim**0.5)


def rbf_printed(key: PRNGKeyArray, dim: int) -> Partial:
    """The paper's Equation 2 as printed, where rows are too far apart to learn from."""
    return _sample_fourier(key, dim, frequency=1.0, amplitude=(dim / FOURIER_FEATURES) ** 0.5)


def relu(key: PRNGKeyArray, dim: int) -> Partial:
    """f(x) = sum_i a_i relu(w_i.x + b_i) / 10: w_i ~ N(0, I), b_i ~ N(0, 1), a_i ~ N(0, 2)."""
    normal = jax.random.normal(key, (dim + 2, RELU_UNITS))
    return Partial(_relu_network, normal[2:], normal[1], normal[0] * (2 / RELU_UNITS) ** 0.5)


def _sample_fourier(key: PRNGKeyArray, dim: int, frequency: float, amplitude: float) -> Partial:
    normal_key, phase_key = jax.random.split(key)
    normal = jax.random.normal(normal_key, (dim + 1, FOURIER_FEATURES))
    phases = jax.random.uniform(phase_key, (FOURIER_FEATURES,), maxval=2 * jnp.pi)
    weights = normal[0] * amplitude * (2 / FOURIER_FEATURES) ** 0.5
    return Partial(_fourier_series, normal[1:] * frequency, phases, weights)


def _fourier_series(
    frequencies: Float[Array, "d m"],
    phases: Float[Array, " m"],
    weights: Float[Array, " m"],
    x: Float[Array, "n d"],
) -> Float[Array, " n"]:
    return jnp.cos(x @ frequencies + phases[None]) @ weights


def _relu_network(
    hidden: Float[Array, "d m"],
    biases: Float[Array, " m"],
    output: Float[Array, " m"],
    x: Float[Array, "n d"],
) -> Float[Array, " n"]:
    return jax.nn.relu(x @ hidden + biases[None]) @ output


FUNCTION_CLASSES: dict[str, FunctionClass] = {
    "linear": linear,
    "rbf": rbf,
    "rbf_printed": rbf_printed,
    "relu": relu,
}
