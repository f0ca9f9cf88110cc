"""A perturbation that is itself unknown, for a model whose users never know their radius."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from icl_dro.core.episode import Episode
from icl_dro.core.errors import UsageError
from icl_dro.perturbations import outliers
from icl_dro.perturbations.base import SampleTask
from icl_dro.perturbations.total_variation import with_rows
from icl_dro.perturbations.tvw import TVW
from icl_dro.tasks import TaskClass

# Listed here, so that a new kind of outlier leaves this perturbation as it is.
KINDS = (outliers.task, outliers.labels, outliers.leverage, outliers.gross)


class Mixed(TVW):
    """TVW with one of four outlier kinds and both radii drawn for each task.

    Each radius is zero a third of the time, and otherwise uniform up to the given one.

    Args:
        epsilon: The largest TV radius that is drawn.
        rho: The largest W radius that is drawn.

    The keywords are those of `TotalVariation` and `Wasserstein`.
    """

    numbers = ("epsilon", "rho")
    zero_shares = (1 / 3, 1 / 3)
    """Of rho and of epsilon."""

    @property
    def kinds(self) -> tuple[Any, ...]:
        return KINDS

    def __call__(self, key: PRNGKeyArray, episode: Episode, sample_task: SampleTask) -> Episode:
        draw_key, move_key, choice_key, task_key, row_key = jax.random.split(key, 5)
        draws = jax.random.uniform(draw_key, (3,))
        zero_shares = jnp.array(self.zero_shares)
        shares = jnp.maximum(draws[:2] - zero_shares, 0) / (1 - zero_shares)
        episode = self.moved(move_key, episode, sample_task, shares[0] * self.rho)
        other = sample_task(task_key)
        distinct = {kind: kind(row_key, episode, other) for kind in dict.fromkeys(self.kinds)}
        offers = [distinct[kind] for kind in self.kinds]
        kind = (draws[2] * len(offers)).astype(int)
        x, y = (jnp.stack(parts)[kind] for parts in zip(*offers, strict=True))
        return with_rows(episode, self.chosen(choice_key, episode, shares[1] * self.epsilon), x, y)

    @property
    def title(self) -> str:
        return self.titled("mixed", "up to")

    def check(self, task: TaskClass) -> None:
        if not task.labelled:
            raise UsageError("perturbation.name=mixed changes labels, and these tasks have none")

    def bayes(self, task: TaskClass) -> None:
        return None
