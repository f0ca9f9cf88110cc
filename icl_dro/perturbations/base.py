"""What the rest of the library asks of a perturbation."""

import dataclasses
from collections.abc import Callable
from typing import ClassVar

from jaxtyping import Array, PRNGKeyArray

from icl_dro.core.episode import Episode, Lesson, Task
from icl_dro.core.predictor import Loss, Predictor, Scalar
from icl_dro.tasks import TaskClass

SampleTask = Callable[[PRNGKeyArray], Task]


class Perturbation:
    """A subclass says how it changes an episode. This class itself leaves the rows clean."""

    attacks: ClassVar[bool] = False
    """If so, training draws clean episodes and calls `attack` on their contexts."""
    numbers: ClassVar[tuple[str, ...]] = ()
    """The parameters in which the runs of one program may differ. Each subclass lists its own."""

    def __call__(self, key: PRNGKeyArray, episode: Episode, sample_task: SampleTask) -> Episode:
        """`episode.task` is the episode's own task, and `sample_task(key)` draws another."""
        return episode

    @property
    def title(self) -> str:
        return "clean data" if type(self) is Perturbation else type(self).__name__

    @property
    def radii(self) -> tuple[float, float]:
        """The epsilon and rho that a minimax model is told."""
        return getattr(self, "epsilon", 0.0), getattr(self, "rho", 0.0)

    @property
    def replaces_rows(self) -> bool:
        """Whether it may. If not, an oracle knows no more than any other method."""
        return True

    def check(self, task: TaskClass) -> None:
        """Refuse a class of tasks that this cannot act on."""

    def idle(self) -> tuple[str, ...]:
        """The parameters that have no effect, given the others."""
        return ()

    def attack(self, key: PRNGKeyArray, predict: Predictor, lesson: Lesson, loss: Loss) -> Lesson:
        return lesson

    def weight(self, lesson: Lesson) -> Scalar:
        """Multiplies a lesson's error in training."""
        return 1.0

    def scored(self, predictions: Array, target: Array, replaced: Array) -> Array:
        """The predictions in training, with the target in place of any that should not count."""
        return predictions

    def bayes(self, task: TaskClass) -> Predictor | None:
        """The Bayes reference for this class under this perturbation, if there is one."""
        return None


@dataclasses.dataclass(frozen=True)
class Given(Perturbation):
    """Any callable with the signature of a perturbation."""

    function: Callable[..., Episode]

    def __call__(self, key: PRNGKeyArray, episode: Episode, sample_task: SampleTask) -> Episode:
        return self.function(key, episode, sample_task)

    @property
    def title(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)
