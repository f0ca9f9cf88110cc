"""The out-of-distribution prompts of Garg et al. (2022), and heavy tails. The query is last."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray


class Prompt(NamedTuple):
    x: Float[Array, "n d"]
    noise: Float[Array, " n"]
    gain: Float[Array, ""]
    """Multiplies the function."""


Shift = Callable[[PRNGKeyArray, Prompt], Prompt]


def scaled(field: str, factor: float) -> Shift:
    return lambda key, prompt: prompt._replace(**{field: factor * getattr(prompt, field)})


def skewed(key: PRNGKeyArray, prompt: Prompt) -> Prompt:
    """Variance 1 / i^2 along the i-th of some random axes, with the same total."""
    sds = 1 / jnp.arange(1, prompt.x.shape[1] + 1)
    return _stretched(key, prompt, sds[None] / jnp.sqrt((sds**2).mean()))


def subspace(key: PRNGKeyArray, prompt: Prompt) -> Prompt:
    """All the rows lie in a random subspace of half the dimensions."""
    return _stretched(key, prompt, _half(prompt)[None])


def orthogonal_query(key: PRNGKeyArray, prompt: Prompt) -> Prompt:
    """The context lies in such a subspace, and the query at right angles to it."""
    factors = jnp.tile(_half(prompt), (len(prompt.x), 1))
    return _stretched(key, prompt, factors.at[-1].set(1 - factors[-1]))


def orthants(key: PRNGKeyArray, prompt: Prompt) -> Prompt:
    """The context lies in one random orthant, and the query in another."""
    signs = jax.random.rademacher(key, (2, prompt.x.shape[1]), jnp.float32)
    is_query = jnp.arange(len(prompt.x)) == len(prompt.x) - 1
    return prompt._replace(x=abs(prompt.x) * signs[is_query.astype(int)])


def repeated_query(key: PRNGKeyArray, prompt: Prompt) -> Prompt:
    row = jax.random.randint(key, (), 0, len(prompt.x) - 1)
    return prompt._replace(x=prompt.x.at[-1].set(prompt.x[row]))


def heavy_inputs(key: PRNGKeyArray, prompt: Prompt) -> Prompt:
    return prompt._replace(x=prompt.x * _student_scales(key, len(prompt.x))[:, None])


def heavy_noise(key: PRNGKeyArray, prompt: Prompt) -> Prompt:
    return prompt._replace(noise=prompt.noise * _student_scales(key, len(prompt.x)))


def _student_scales(key: PRNGKeyArray, rows: int) -> Float[Array, " rows"]:
    """These turn normal draws into Student's with three degrees of freedom."""
    return (jax.random.normal(key, (3, rows)) ** 2).mean(0) ** -0.5


def _half(prompt: Prompt) -> Float[Array, " d"]:
    return (2 * jnp.arange(prompt.x.shape[1]) < prompt.x.shape[1]).astype(float)


def _stretched(key: PRNGKeyArray, prompt: Prompt, factors: Float[Array, "_ d"]) -> Prompt:
    axes = jax.random.orthogonal(key, prompt.x.shape[1])
    return prompt._replace(x=(prompt.x @ axes * factors) @ axes.T)


SHIFTS: dict[str, Shift] = {
    "None": lambda key, prompt: prompt,
    "Inputs / 3": scaled("x", 1 / 3),
    "Inputs x 3": scaled("x", 3.0),
    "Weights / 3": scaled("gain", 1 / 3),
    "Weights x 3": scaled("gain", 3.0),
    "Skewed covariance": skewed,
    "Subspace": subspace,
    "Orthants": orthants,
    "Orthogonal query": orthogonal_query,
    "Repeated query": repeated_query,
    "Noise x 3": scaled("noise", 3.0),
    "Heavy-tailed inputs": heavy_inputs,
    "Heavy-tailed noise": heavy_noise,
}
