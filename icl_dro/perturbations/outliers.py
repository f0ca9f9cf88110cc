"""What a replaced row holds. Each kind proposes a replacement (x, y) for every row."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from icl_dro.core.episode import Episode, Task

Rows = tuple[Float[Array, "n d"], Float[Array, " n"]]

LEVERAGE_DISTANCE = 4.0
LEVERAGE_WIDTH = 0.1


def task(key: PRNGKeyArray, episode: Episode, other: Task) -> Rows:
    """Rows of a second task, as in the paper. At d = 20, x alone gives them away."""
    return other.draw(key, len(episode.y))


def labels(key: PRNGKeyArray, episode: Episode, other: Task) -> Rows:
    """x stays, and y comes from another function."""
    return episode.x, other.label(key, episode.x)


def leverage(key: PRNGKeyArray, episode: Episode, other: Task) -> Rows:
    """A cluster 0.1 sd wide, 4 sd from the mean in each coordinate, with another function's y."""
    side_key, spread_key, label_key = jax.random.split(key, 3)
    mean = episode.x.mean(0, where=episode.rows[:, None], keepdims=True)
    sd = episode.x.std(0, where=episode.rows[:, None], keepdims=True)
    side = jax.random.rademacher(side_key, mean.shape, jnp.float32)
    spread = jax.random.normal(spread_key, episode.x.shape)
    x = mean + sd * (LEVERAGE_DISTANCE * side + LEVERAGE_WIDTH * spread)
    return x, other.label(label_key, x)


def gross(key: PRNGKeyArray, episode: Episode, other: Task) -> Rows:
    """x stays, and y is off by 5 to 10 standard deviations of y, either way."""
    draw = jax.random.uniform(key, episode.y.shape, minval=-5, maxval=5)
    shift = draw + jnp.where(draw < 0, -5, 5)
    return episode.x, episode.y + shift * episode.y.std(where=episode.rows)


def cell(key: PRNGKeyArray, episode: Episode, other: Task) -> Rows:
    """One cell of x is off by 5 to 50 of its column's standard deviations, either way."""
    column, draw = jax.random.uniform(key, (2, len(episode.y), 1))
    chosen = jnp.floor(column * episode.dims.sum()) == jnp.arange(len(episode.dims))[None]
    sd = episode.x.std(0, where=episode.rows[:, None], keepdims=True)
    return episode.x + chosen * sd * jnp.sign(draw - 0.5) * 5 * 100 ** abs(draw - 0.5), episode.y


def flipped(key: PRNGKeyArray, episode: Episode, other: Task) -> Rows:
    return episode.x, -episode.y


class Outliers(NamedTuple):
    propose: Callable[[PRNGKeyArray, Episode, Task], Rows]
    remark: str
    """For a figure's title."""
    keeps_x: bool = False
    second_task: bool = False
    """Whether the rows' labels, and any new x, have the law of a second task."""


OUTLIERS = {
    "task": Outliers(task, "", second_task=True),
    "labels": Outliers(labels, ", labels outliers", keeps_x=True, second_task=True),
    "leverage": Outliers(leverage, ", leverage outliers"),
    "gross": Outliers(gross, ", gross outliers", keeps_x=True),
    "cell": Outliers(cell, ", wrong cells"),
    "flipped": Outliers(flipped, ", flipped labels", keeps_x=True),
}
