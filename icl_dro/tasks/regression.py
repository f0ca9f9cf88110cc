"""Regression tasks: a law of inputs, a function and noise."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from icl_dro.core.episode import Stage
from icl_dro.core.errors import UsageError
from icl_dro.core.predictor import Inputs, Labels
from icl_dro.core.rules import NOT_NEGATIVE, POSITIVE, one_of, require
from icl_dro.tasks.base import TaskClass
from icl_dro.tasks.inputs import Correlated, Draw, InputLaw, for_task
from icl_dro.tasks.noise import NOISE_LAWS

Function = Callable[[Array], Array]
"""From x [n, d] to [n]."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Regression(TaskClass):
    """y = f(x) + noise. A subclass says how to draw the `function` f.

    Args:
        dim: d, the columns of x.
        inputs: The law of x: `Correlated()`, `Isotropic()`, or a function (key, rows, dim) -> x.
        noise: The standard deviation of the noise.
        most_noise: If positive, each task's is log-uniform from `noise` up to this.
        noise_law: "gaussian", or "varied" for other tails and uneven sizes.
        input_shift: Added to every input coordinate.
        input_scale: Then multiplies every input coordinate.
        alpha: Larger values make correlated inputs more isotropic.
    """

    inputs: InputLaw = dataclasses.field(default_factory=Correlated)
    noise: float = 0.5
    most_noise: float = 0.0
    noise_law: str = "gaussian"
    input_scale: float = 1.0
    input_shift: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "task.", noise=NOT_NEGATIVE, most_noise=NOT_NEGATIVE, input_scale=POSITIVE)
        require(self, "task.", input_shift=(math.isfinite, "finite"), noise_law=one_of(NOISE_LAWS))
        if self.most_noise and not 0 < self.noise <= self.most_noise:
            raise UsageError("task.most_noise needs a positive task.noise below it")

    def function(self, key: PRNGKeyArray) -> Function:
        raise NotImplementedError

    def sample(self, key: PRNGKeyArray, stage: Stage) -> "RegressionTask":
        input_key, function_key = jax.random.split(key)
        noise = jnp.asarray(self.noise, float)
        if self.most_noise:
            draw = jax.random.uniform(jax.random.fold_in(key, 2))
            noise *= (self.most_noise / self.noise) ** draw
        inputs = for_task(self.inputs, input_key, stage)
        errors = functools.partial(NOISE_LAWS[self.noise_law], jax.random.fold_in(key, 3))
        return RegressionTask(self, stage, inputs, self.function(function_key), noise, errors)


@dataclasses.dataclass(frozen=True, kw_only=True)
class FunctionClass(Regression):
    """The class of a config that names a plain function (key, dim) -> f."""

    draw: Callable[..., Function]

    def function(self, key: PRNGKeyArray) -> Function:
        return self.draw(key, self.dim)


class RegressionTask(NamedTuple):
    law: Regression
    stage: Stage
    inputs: Draw
    function: Function
    noise: Array
    errors: Callable[[PRNGKeyArray, Inputs], Labels]
    """The noise before it is scaled."""

    def draw(self, key: PRNGKeyArray, rows: int) -> tuple[Inputs, Labels]:
        input_key, noise_key = jax.random.split(key)
        x = self.law.input_scale * (self.inputs(input_key, rows) + self.law.input_shift)
        x = jnp.where(self.stage.dims[None], x, 0)
        return x, self.label(noise_key, x)

    def label(self, key: PRNGKeyArray, x: Inputs) -> Labels:
        return self.target(x) + self.noise * self.errors(key, x)

    def target(self, x: Inputs) -> Labels:
        values = self.function(self.stage.gain * x)
        if jnp.shape(values) != x.shape[:1]:
            raise UsageError(f"a function must map x {x.shape} to [n], not to {jnp.shape(values)}")
        return values
