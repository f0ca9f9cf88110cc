"""The TV perturbation: replace a share epsilon of the rows."""

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from icl_dro.perturbations.ball import Ball, SampleTask
from icl_dro.perturbations.outliers import OUTLIERS
from icl_dro.tasks.episode import Episode


def replace_rows(
    key: PRNGKeyArray, episode: Episode, sample_task: SampleTask, ball: Ball
) -> Episode:
    """Replace each row with probability epsilon or, with `exact_count`, floor(epsilon N) rows."""
    choice_key, task_key, row_key = jax.random.split(key, 3)
    ticket = jnp.where(episode.rows, jax.random.uniform(choice_key, episode.y.shape), jnp.inf)
    if ball.exact_count:
        # The margin keeps 0.29 * 100 from rounding down to 28.
        count = jnp.floor(ball.epsilon * episode.rows.sum() + 1e-4)
        chosen = jnp.argsort(jnp.argsort(ticket)) < count
    else:
        chosen = ticket < ball.epsilon
    x, y = OUTLIERS[ball.outliers](row_key, episode, sample_task(task_key))
    return episode._replace(
        x=jnp.where(chosen[:, None], x, episode.x),
        y=jnp.where(chosen, y, episode.y),
        replaced=episode.replaced | chosen,
    )
