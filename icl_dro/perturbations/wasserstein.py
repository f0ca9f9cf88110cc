"""The W2 perturbation: Algorithm 3 of Kim and Yang (2024)."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from icl_dro import transport
from icl_dro.perturbations.ball import Ball, SampleTask
from icl_dro.tasks.episode import Episode, joint

SOLVERS = ("exact", "sinkhorn", "sinkhorn_mean")


def move_rows(key: PRNGKeyArray, episode: Episode, sample_task: SampleTask, ball: Ball) -> Episode:
    """z + delta (T(z) - z), where T transports the rows z = (x, y) to those of a second task.

    delta = min(1, rho / sqrt(mean |T(z) - z|^2)). The rows thus move by at most rho in root mean
    square, which bounds W2 whether or not T is optimal.
    """
    task_key, row_key, plan_key = jax.random.split(key, 3)
    z = joint(episode.x, episode.y)
    other = joint(*sample_task(task_key).draw(row_key, len(z)))
    move = destinations(plan_key, z, other, episode.rows, ball) - z
    distance = jnp.sqrt((move**2).sum(1).mean(where=episode.rows))
    z += jnp.minimum(1, ball.rho / distance) * move
    return episode._replace(x=z[:, :-1], y=z[:, -1])


def destinations(
    key: PRNGKeyArray,
    source: Float[Array, "n D"],
    target: Float[Array, "n D"],
    rows: Bool[Array, " n"],
    ball: Ball,
) -> Float[Array, "n D"]:
    """T(z): the assigned row, a draw from the Sinkhorn plan's row, or that row's mean."""
    if ball.solver == "exact":
        return target[transport.assignment(source, target, rows)]
    logits = transport.sinkhorn_plan(source, target, rows, ball.sinkhorn_regularisation).logits
    if ball.solver == "sinkhorn_mean":
        return jax.nn.softmax(logits) @ target
    return target[jax.random.categorical(key, logits)]
