"""Laws of perturbations for models that are told nothing, at any number of rows."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from icl_dro.core.draws import Draws, once
from icl_dro.core.episode import Episode, Task
from icl_dro.core.order import ranks
from icl_dro.core.predictor import Inputs, Labels, Mask
from icl_dro.perturbations import outliers
from icl_dro.perturbations.base import SampleTask
from icl_dro.perturbations.composed import Composed
from icl_dro.perturbations.mixed import Mixed
from icl_dro.perturbations.total_variation import TotalVariation, with_rows
from icl_dro.perturbations.wasserstein import Points
from icl_dro.tasks import TaskClass

MOST_ROWS_TO_MATCH = 128


class Drawn(Mixed):
    """TVW whose radii are drawn for each task, up to the given ones, and are often zero.

    A task's replaced rows all come from another task, or are all of the kind `outliers`.
    """

    zero_shares = (0.6, 0.3)

    @property
    def kinds(self) -> tuple[Any, ...]:
        return outliers.task, outliers.OUTLIERS[self.outliers].propose

    @property
    def title(self) -> str:
        return self.titled("drawn", "up to")

    def check(self, task: TaskClass) -> None:
        TotalVariation.check(self, task)

    def destinations(self, key: PRNGKeyArray, source: Points, target: Points, rows: Mask) -> Points:
        """Many rows are paired at random. That takes no search, and the radius still holds."""
        if len(source) > MOST_ROWS_TO_MATCH:
            return target
        return super().destinations(key, source, target, rows)


class Assorted(Drawn):
    """Composed faults; the benchmark's outliers and perhaps a W move; or missing labels."""

    zero_shares = (0.72, 0.25)
    chances = (0.5, 0.43, 0.07)

    def __call__(self, key: PRNGKeyArray, episode: Episode, sample_task: SampleTask) -> Episode:
        choice_key, own_key, task_key, row_key = once(jax.random.split(key, 4))
        task = sample_task(task_key)
        x, y = once(task.draw(row_key, len(episode.y)))
        other = _DrawnOnce(task, x, y, y - task.target(x))
        offers = (
            offer(own_key, episode, lambda _: other)._replace(task=None)
            for offer in (Composed(self.epsilon), super().__call__, self._with_placeholders)
        )
        chosen = jax.random.categorical(choice_key, jnp.log(jnp.array(self.chances)))
        return jax.tree.map(lambda *parts: jnp.stack(parts)[chosen], *offers)

    def _with_placeholders(self, key: PRNGKeyArray, episode: Episode, _: SampleTask) -> Episode:
        """Missing labels are all written as zero, as the mean, or as a code far outside the range.

        In half of the tasks, labels at one end are the likelier to be missing.
        """
        (uniform_key, normal_key), y, rows = jax.random.split(key), episode.y, episode.rows
        draws = Draws(jax.random.uniform(uniform_key, (8,)), jax.random.normal(normal_key, y.shape))
        mean, sd = y.mean(where=rows), y.std(where=rows) + 1e-9
        lean = draws.chance(0.5) * draws.sign() * draws.log_uniform(0.5, 20)
        order = ranks(jnp.where(rows, lean * y / sd + draws.normal(len(y)), jnp.inf))
        missing = order < self.epsilon * rows.sum() * draws.uniform() ** 0.5
        code = mean + draws.sign() * draws.log_uniform(2, 30) * sd
        value = draws.pick([(2, jnp.zeros(())), (2, mean), (1, code)])
        return with_rows(episode, missing, episode.x, jnp.full_like(y, value))

    @property
    def kinds(self) -> tuple[Any, ...]:
        return (*[outliers.task] * 4, *[outliers.labels] * 4, outliers.gross, outliers.leverage)

    def destinations(self, key: PRNGKeyArray, source: Points, target: Points, rows: Mask) -> Points:
        """Each row picks its best partner, whether or not another has. That takes no search."""
        centred = [points - points.mean(0, keepdims=True) for points in (source, target)]
        directions = centred[1] / (jnp.linalg.norm(centred[1], axis=1, keepdims=True) + 1e-9)
        return target[(centred[0] @ directions.T).argmax(1)]

    @property
    def title(self) -> str:
        return self.titled("assorted", "up to")

    def check(self, task: TaskClass) -> None:
        Composed(self.epsilon).check(task)


class _DrawnOnce(NamedTuple):
    """A second task that gives every offer the same rows and noise, since only one is taken."""

    task: Task
    x: Inputs
    y: Labels
    noise: Labels

    def draw(self, key: PRNGKeyArray, rows: int) -> tuple[Inputs, Labels]:
        return self.x, self.y

    def label(self, key: PRNGKeyArray, x: Inputs) -> Labels:
        return self.target(x) + self.noise

    def target(self, x: Inputs) -> Labels:
        return self.task.target(x)
