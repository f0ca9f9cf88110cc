"""A broad law of corruptions. A fault is a choice of rows, a change to x and a change to y.

`studies.unseen` holds the families that are kept out of it, to be tested on.
"""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from icl_dro.core.draws import Draws
from icl_dro.core.episode import Episode, Task, joint
from icl_dro.core.errors import UsageError
from icl_dro.core.order import ranks
from icl_dro.core.predictor import Inputs, Labels, Mask
from icl_dro.core.rules import BELOW_ONE, require
from icl_dro.perturbations.base import Perturbation, SampleTask
from icl_dro.perturbations.total_variation import with_rows
from icl_dro.tasks import TaskClass

# The chance of a first and of a second fault, and the most of epsilon that each may take.
FAULTS = ((0.82, 0.8), (0.2, 0.4))
BLEND_CHANCE, MOST_BLEND = 0.1, 0.2
MOST_DRAWS = 32


@dataclasses.dataclass(frozen=True)
class Composed(Perturbation):
    """Up to two faults, in a share of at most epsilon of the rows.

    Now and then all rows are also drawn a little towards another task's. The last row stays clean,
    and training leaves out the errors at replaced rows, so that models learn for clean queries.
    """

    epsilon: float = 0.3
    numbers = ("epsilon",)

    def __post_init__(self) -> None:
        require(self, "perturbation.", epsilon=BELOW_ONE)

    def __call__(self, key: PRNGKeyArray, episode: Episode, sample_task: SampleTask) -> Episode:
        task_key, row_key, size_key, fault_key = jax.random.split(key, 4)
        other, (rows, dim) = sample_task(task_key), episode.x.shape
        exposed = episode.rows & (jnp.arange(rows) < episode.rows.sum() - 1)
        # A column of zeros stands for one that the prompt does not have.
        x = other.draw(row_key, rows)[0] * episode.x.any(0, keepdims=True)
        foreign = joint(x, other.label(row_key, x))
        (blended, *used), (blend, *shares) = jax.random.uniform(size_key, (2, 1 + len(FAULTS)))

        z = joint(episode.x, episode.y)
        z += (blended < BLEND_CHANCE) * MOST_BLEND * blend * exposed[:, None] * (foreign - z)
        episode, left = episode._replace(x=z[:, :-1], y=z[:, -1]), self.epsilon * exposed.sum()
        normals = jax.random.normal(fault_key, (len(FAULTS), FaultDraws.needs(rows, dim)))
        for (chance, most), on, share, normal in zip(FAULTS, used, shares, normals, strict=True):
            draws = FaultDraws(normal, rows, dim)
            count = jnp.ceil(most * share * self.epsilon * exposed.sum()) * (on < chance)
            chosen = _rows(draws, episode, exposed, jnp.minimum(count, jnp.floor(left)))
            x, changed = _inputs(draws, episode, foreign[:, :-1])
            episode = with_rows(episode, chosen, x, _labels(draws, episode, other, x, changed))
            left -= chosen.sum()
        return episode

    @property
    def title(self) -> str:
        return f"composed faults (epsilon up to {self.epsilon:g})"

    def check(self, task: TaskClass) -> None:
        if not task.labelled:
            raise UsageError("perturbation.name=composed changes labels, and these tasks have none")

    def scored(self, predictions: Array, target: Array, replaced: Array) -> Array:
        return jnp.where(replaced, target, predictions)


class FaultDraws(Draws):
    """One fault's randomness: some single numbers, and noise for each cell, row and column."""

    def __init__(self, normal: Float[Array, " draws"], rows: int, dim: int) -> None:
        super().__init__(jax.scipy.stats.norm.cdf(normal[:MOST_DRAWS]), normal[MOST_DRAWS:])
        grid = self.normal(rows + 2, dim + 2)
        self.cells, (self.order, self.labels) = grid[:rows, :dim], grid[:rows, dim:].T
        self.direction, self.columns = grid[rows:, None, :dim]

    @staticmethod
    def needs(rows: int, dim: int) -> int:
        return MOST_DRAWS + (rows + 2) * (dim + 2)


def _rows(draws: FaultDraws, episode: Episode, exposed: Mask, count: Array) -> Mask:
    """At random, or the most extreme in y, along a direction in x, or in distance from the mean."""
    x = episode.x - episode.x.mean(0, where=episode.rows[:, None], keepdims=True)
    ends = [-draws.sign() * episode.y, x @ draws.columns[0], (x**2).sum(1)]
    noisy = [end / (end.std(where=episode.rows) + 1e-9) + 0.3 * draws.order for end in ends]
    score = draws.pick([(12, draws.order), *((1, end) for end in noisy)])
    free = exposed & ~episode.replaced
    return free & (ranks(jnp.where(free, -score, jnp.inf)) < count)


def _inputs(draws: FaultDraws, episode: Episode, foreign: Inputs) -> tuple[Inputs, Array]:
    """The faulty rows' x, and whether it differs. A fault takes whole rows, columns or cells."""
    x, kept = episode.x, episode.rows[:, None]
    mean, sd = x.mean(0, where=kept, keepdims=True), x.std(0, where=kept, keepdims=True)
    shift, factor = draws.log_uniform(0.5, 8) * sd * draws.direction, draws.log_uniform(2, 20)
    wrong = draws.pick(
        [
            (2, x + shift),
            (2, x + draws.log_uniform(0.5, 8) * sd * draws.cells),
            (2, mean + draws.uniform() * shift + draws.log_uniform(0.01, 0.7) * sd * draws.cells),
            (2, x * draws.pick([(3, factor), (1, -jnp.ones(())), (1, jnp.zeros(()))])),
            (2, foreign),
        ]
    )
    sizes = abs(draws.cells) * (sd > 0)
    some = sizes >= jnp.minimum(sizes.max(1, keepdims=True), 0.7 + 2 * draws.uniform())
    column = draws.columns == jnp.where(sd > 0, draws.columns, -jnp.inf).max()
    where = draws.pick([(9, jnp.array(False)), (7, jnp.array(True)), (2, some), (1, column)])
    return jnp.where(where, wrong, x), where.any()


def _labels(draws: FaultDraws, episode: Episode, other: Task, x: Inputs, changed: Array) -> Labels:
    """The faulty rows' y. It may stay as it was only if x has changed."""
    y, own = episode.y, episode.task
    mean, sd = y.mean(where=episode.rows), y.std(where=episode.rows)
    shift, noise = draws.log_uniform(0.3, 12) * sd, y - own.target(episode.x)
    factor = draws.pick([(2, -jnp.ones(())), (1, jnp.zeros(())), (3, draws.log_uniform(0.1, 20))])
    towards = jnp.minimum(draws.log_uniform(0.2, 3), 1)
    return draws.pick(
        [
            (8 * changed, y),
            (2, y - draws.sign() * shift),
            (2, y + shift * draws.labels),
            (1, y + shift * jnp.sign(draws.labels)),
            (3, factor * y),
            (
                2,
                mean
                + 3 * draws.direction[0, 0] * sd * draws.uniform() ** 2
                + draws.log_uniform(0.02, 3) * sd * draws.labels,
            ),
            (4, (1 - towards) * own.target(x) + towards * other.target(x) + noise),
            (1, noise - own.target(x)),
        ]
    )
