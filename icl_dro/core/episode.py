"""The rows of one task, as perturbations and models see them."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt32

Task = Any
"""It has draw(key, rows) -> (x, y), label(key, x) -> y, and target(x), which has no noise."""


class Stage(NamedTuple):
    """How far a curriculum has come."""

    dims: Bool[Array, " d"]
    rows: Bool[Array, " n"]
    alpha: float | Float[Array, ""]
    gain: float | Float[Array, ""] = 1.0
    """Multiplies x before a task's function sees it."""

    @classmethod
    def final(cls, dim: int, rows: int, alpha: float) -> "Stage":
        return cls(jnp.ones(dim, bool), jnp.ones(rows, bool), alpha)


class Origin(NamedTuple):
    """Arrays from which an episode's task can be made again."""

    key: UInt32[Array, "*batch 2"]
    stage: Stage
    stored_at: Int[Array, "*batch"]
    """Which of a user's stored tasks it is, or -1 for one that was drawn afresh."""


class Episode(NamedTuple):
    """Batches of episodes have the same fields, with leading axes."""

    x: Float[Array, "*batch n d"]
    y: Float[Array, "*batch n"]
    target: Float[Array, "..."]
    """What the clean task gives at each row's x, without noise, even where x was perturbed."""
    replaced: Bool[Array, "*batch n"]
    moved: Float[Array, "*batch"]
    """The root mean square distance from the clean rows to those that were not replaced."""
    rows: Bool[Array, "*batch n"]
    """The rows, and below the dimensions, that the curriculum has reached. The rest are zero."""
    dims: Bool[Array, "*batch d"]
    task: Task = None
    """The clean task, while the episode is being perturbed."""
    label: Any = None
    """The clean task's noisy label at each row. It is y where the row was not perturbed."""
    clean_x: Any = None
    """For a task that has labels only at its own rows: those rows. Targets then belong to them."""
    origin: Origin | None = None

    @property
    def x_query(self) -> Any:
        """Each row as a query."""
        return self.x if self.clean_x is None else self.clean_x


class Lesson(NamedTuple):
    """An episode as one context and separate queries."""

    x: Float[Array, "k d"]
    y: Float[Array, " k"]
    mask: Bool[Array, " k"]
    replaced: Bool[Array, " k"]
    moved: Float[Array, ""]
    x_query: Float[Array, "q d"]
    y_query: Float[Array, " q"]
    target: Float[Array, " q"]
    dims: Bool[Array, " d"]
    radii: Any = None
    """In training: the epsilon and rho of the context's perturbation."""
    label: Any = None
    origin: Origin | None = None


def drawn_length(key: PRNGKeyArray, longest: Array, power: float) -> Float[Array, ""]:
    """A context length k from 0 to `longest`, with a chance of about (k + 1)^power."""
    return jnp.floor(jax.random.uniform(key) ** (1 / (1 + power)) * (longest + 1))


def lesson_of(episode: Episode, queries: int, length: float | Array = jnp.inf) -> Lesson:
    """The first rows are the queries, and up to `length` of the others the context."""
    x, y, rows = episode.x, episode.y, episode.rows[queries:]
    mask = rows & (jnp.arange(len(rows)) < length)
    context = (x[queries:], y[queries:], mask, episode.replaced[queries:] & mask, episode.moved)
    asked = (episode.x_query[:queries], y[:queries], episode.target[:queries], episode.dims)
    label = None if episode.label is None else episode.label[:queries]
    return Lesson(*context, *asked, label=label, origin=episode.origin)


def joint(x: Float[Array, "n d"], y: Float[Array, " n"]) -> Float[Array, "n d+1"]:
    """Rows as the points z = (x, y) between which Wasserstein distances are taken."""
    return jnp.concatenate([x, y[:, None]], axis=1)
