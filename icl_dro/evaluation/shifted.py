"""A clean problem whose prompts are shifted away from those of training."""

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from icl_dro.core.episode import Episode, Stage
from icl_dro.problem import Problem
from icl_dro.tasks.shifts import Prompt, Shift


class Shifted(Problem):
    def __init__(self, clean: Problem, shift: Shift) -> None:
        vars(self).update(vars(clean))
        self.shift = shift

    @jax.default_matmul_precision("highest")
    def episode(self, key: PRNGKeyArray, stage: Stage | None = None) -> Episode:
        (task_key, row_key, shift_key), stage = jax.random.split(key, 3), self.final_stage()
        task = self.task.sample(task_key, stage)
        x, y = task.draw(row_key, self.rows)
        x, noise, gain = self.shift(shift_key, Prompt(x, y - task.target(x), jnp.ones(())))
        target = gain * task.target(x)
        return Episode(
            x, target + noise, target, ~stage.rows, jnp.zeros(()), stage.rows, stage.dims
        )
