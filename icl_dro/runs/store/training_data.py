"""What a run records of its data, so that a change to any constant or code in it is noticed."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from icl_dro.core.keys import Stream
from icl_dro.core.predictor import in_parts
from icl_dro.runs import names
from icl_dro.runs.settings import Settings
from icl_dro.tasks import TaskClass
from icl_dro.training.step import Trainer

EPISODES = 256
# Other hardware rounds differently, which now and then tips a comparison in one episode.
TOLERANCE, MOST_TIPPED = 1e-4, 2


@dataclasses.dataclass(frozen=True)
class TrainingData:
    labelled: bool
    kernel: str
    scales: Any
    """The typical size of x and of y."""
    fingerprint: Any = ()
    """One number for each of some fixed episodes. Version 1 files have none."""

    @classmethod
    def of(cls, trainer: Trainer) -> "TrainingData":
        problem = trainer.drawn(trainer.problem)

        def summary(index: Any) -> Any:
            episode = problem.episode(Stream.TRAINING.key(0, index))
            loss = problem.loss(problem.task.blank(episode.target), episode.target)
            parts = [jnp.nan_to_num(a) for a in (episode.x, episode.y, episode.target, loss)]
            sizes = [abs(a).mean(where=a != 0) for a in parts[:2]]
            return sum(jnp.arcsinh(a + 1).mean() for a in parts) + episode.replaced.mean(), sizes

        values, sizes = jax.jit(lambda: in_parts(summary, jnp.arange(EPISODES), 16))()
        typical = np.median(np.nan_to_num(np.array(sizes)), 1)
        # Powers of two, so that the models of similar problems share their compiled programs.
        scales = [2.0 ** round(np.log2(size)) if size else 0.0 for size in typical]
        task = problem.task
        return cls(task.labelled, task.kernel, scales, np.array(values, float).round(5).tolist())

    @classmethod
    def of_version_1(cls, settings: Settings) -> "TrainingData":
        fields, kind = settings.task, names.built_in(settings.task.name, names.TASKS, TaskClass)
        size = fields.input_scale * (1 + abs(fields.input_shift))
        return cls(
            kind.labelled, kind.kernel, (size, size * fields.dim**0.5 * (kind is not TaskClass))
        )

    def stand_in(self, dim: int) -> TaskClass:
        """All that a model asks of its task class, without the class's code."""
        return type("Saved", (TaskClass,), {"labelled": self.labelled, "kernel": self.kernel})(dim)

    def differs(self, other: "TrainingData") -> bool:
        pairs = zip(self.fingerprint, other.fingerprint, strict=False)
        return sum(abs(a - b) > TOLERANCE for a, b in pairs) > MOST_TIPPED
