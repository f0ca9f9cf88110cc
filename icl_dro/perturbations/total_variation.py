"""The TV perturbation: replace a share epsilon of the rows."""

import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from icl_dro.core.episode import Episode
from icl_dro.core.errors import UsageError
from icl_dro.core.predictor import Inputs, Labels, Mask, Predictor, Scalar, share_of
from icl_dro.core.rules import BELOW_ONE, is_zero, one_of, require
from icl_dro.perturbations.base import Perturbation, SampleTask
from icl_dro.perturbations.outliers import OUTLIERS
from icl_dro.tasks import TaskClass


@dataclasses.dataclass(frozen=True)
class TotalVariation(Perturbation):
    """Replace a share of an episode's rows.

    Args:
        epsilon: The probability that a row is replaced, in [0, 1).
        outliers: What a replaced row holds: "task", "labels", "leverage", "gross", "cell" or
            "flipped".
        exact_count: Whether exactly floor(epsilon N) rows are replaced instead.
    """

    epsilon: float = 0.0
    _: dataclasses.KW_ONLY
    outliers: str = "task"
    exact_count: bool = False
    numbers: ClassVar[tuple[str, ...]] = ("epsilon",)

    def __post_init__(self) -> None:
        require(self, "perturbation.", epsilon=BELOW_ONE, outliers=one_of(OUTLIERS))

    def __call__(self, key: PRNGKeyArray, episode: Episode, sample_task: SampleTask) -> Episode:
        if is_zero(self.epsilon):
            return episode
        # The first half of the key is left for a move that comes before.
        choice_key, task_key, row_key = jax.random.split(jax.random.split(key)[1], 3)
        rows = OUTLIERS[self.outliers].propose(row_key, episode, sample_task(task_key))
        return with_rows(episode, self.chosen(choice_key, episode, self.epsilon), *rows)

    def chosen(self, key: PRNGKeyArray, episode: Episode, epsilon: Scalar) -> Mask:
        draws = jnp.where(episode.rows, jax.random.uniform(key, episode.y.shape), jnp.inf)
        if not self.exact_count:
            return draws < epsilon
        return jnp.argsort(jnp.argsort(draws)) < share_of(epsilon, episode.rows.sum())

    @property
    def title(self) -> str:
        return f"TV (epsilon = {self.epsilon:g}{OUTLIERS[self.outliers].remark})"

    def check(self, task: TaskClass) -> None:
        if OUTLIERS[self.outliers].keeps_x and not task.labelled:
            cause = f"perturbation.outliers={self.outliers} changes labels"
            raise UsageError(f"{cause}, and these tasks have none")

    def bayes(self, task: TaskClass) -> Predictor | None:
        kind = OUTLIERS[self.outliers]
        return task.bayes(self.epsilon, kind.keeps_x) if kind.second_task else None


def with_rows(episode: Episode, chosen: Mask, x: Inputs, y: Labels) -> Episode:
    return episode._replace(
        x=jnp.where(chosen[:, None], x, episode.x),
        y=jnp.where(chosen, y, episode.y),
        replaced=episode.replaced | chosen,
    )
