"""A prior over small tables as people have them. No real data is in it."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from icl_dro.baselines import ridge
from icl_dro.core.draws import Draws
from icl_dro.core.episode import Episode, Lesson, Stage
from icl_dro.core.errors import UsageError
from icl_dro.core.predictor import Predictor
from icl_dro.core.rules import UP_TO_ONE, require
from icl_dro.perturbations import TVW
from icl_dro.problem import Problem
from icl_dro.tabular.prior.columns import FACTORS, sample_columns
from icl_dro.tabular.prior.mistakes import with_mistakes
from icl_dro.tabular.prior.response import UNITS, sample_response
from icl_dro.tabular.prior.shares import EXCLUSIVE, Shares
from icl_dro.tasks import TaskClass

NOISE_SHARE = 0.3
# An error that all the queries share does not cancel in a total, so it counts this much more.
BIAS_WEIGHT = 3.0
# Below this squared error, a further digit is worth only a part of what it was.
PRECISE, WORTH_BELOW, FLOOR = 1e-4, 0.25, 1e-10


@dataclasses.dataclass(frozen=True)
class Tables(TaskClass, Shares):
    """Tables of up to `dim` columns. The columns and the target have about unit variance."""

    title = "Synthetic tables"
    metric_title = "Squared error / the target's variance"
    kernel = "tables"

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "task.options.", **{f.name: UP_TO_ONE for f in dataclasses.fields(Shares)})
        for names in EXCLUSIVE:
            if sum(getattr(self, name) for name in names) > 1:
                raise UsageError(f"in task.options, {' + '.join(names)} must be at most 1")

    def loss(self, prediction: Float[Array, "n ..."], target: Array) -> Float[Array, " n"]:
        return (prediction - target) ** 2

    metric = loss

    def oracle(self) -> Predictor:
        return ridge


class TableProblem(Problem):
    """Each table is drawn whole, with its mistakes. The last row is never changed."""

    task: Tables
    longest_only = True
    queries = 0
    """The first rows are left clean too. With any, some lie far out and some cells are missing."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if type(self.perturbation) is not TVW or self.perturbation.rho:
            raise UsageError("task.name=tables needs perturbation.name=tvw and no rho")
        self.epsilon = self.perturbation.epsilon

    @property
    def title(self) -> str:
        return f"{self.size_title}, up to {self.epsilon:.0%} of rows wrong"

    def for_training(self, spare_rows: int, queries: int) -> Problem:
        other = super().for_training(spare_rows, queries)
        vars(other).update(queries=queries)
        return other

    @jax.default_matmul_precision("highest")
    def episode(self, key: PRNGKeyArray, stage: Stage | None = None) -> Episode:
        rows, dim, index = self.rows, self.dim, jnp.arange(self.rows)
        normals = (rows + 20 + UNITS) * (3 * dim + FACTORS + 4)
        uniform_key, normal_key = jax.random.split(key)
        uniforms = jax.random.uniform(uniform_key, ((rows + 40) * (dim + 13) + 200,))
        draws = Draws(uniforms, jax.random.normal(normal_key, (normals,)))
        exposed = (index >= self.queries) & (index < rows - 1)
        style = self.task.style(draws, rows - self.queries)

        # Replicates share their x. Copies share their noise too.
        repeats = jnp.where(draws.chance(self.task.replicated), draws.index([1, 1, 1]) + 2, 1)
        source = jnp.where(exposed, index - (index - self.queries) % repeats, index)
        asked_far = draws.chance(self.task.extrapolated * (1 + style.designed))
        far = (index < min(self.queries, 3)) & asked_far
        far |= exposed & draws.chance(draws.chance(0.08) * 0.06, rows)
        shifted = exposed & draws.chance(draws.chance(0.04) * draws.uniform(0.03, 0.15), rows)
        stretch = jnp.where(far, draws.log_uniform(2, 25, rows), 1)[:, None]
        columns = sample_columns(draws, dim, source, stretch, shifted)
        copied = jnp.where(draws.chance(0.5), source, index)
        response = sample_response(draws, self.task, style, columns, ~far & ~shifted, copied)
        x, y, wrong = with_mistakes(draws, style, columns.x, response, exposed, self.epsilon)
        rounding = (repeats > 1) * ~style.exact * draws.log_uniform(1e-5, 3e-3)
        x += rounding * columns.varied[None] * draws.normal(rows, dim)

        if self.queries:
            share = (
                draws.chance(0.15)
                * draws.chance(0.5, 1, dim)
                * draws.log_uniform(0.03, 0.5, 1, dim)
            )
            x = jnp.where(draws.chance(share * columns.dims[None], rows, dim), jnp.nan, x)
        everyone = jnp.ones(rows, bool)
        return Episode(x, y, response.mean, wrong, jnp.zeros(()), everyone, columns.dims)

    def risk(self, prediction: Float[Array, "q ..."], lesson: Lesson) -> Float[Array, ""]:
        """The error and part of the noise, so that under a log no table asks for endless digits.

        A query far outside the table counts by its error relative to its distance.
        """
        distance = jnp.nan_to_num(lesson.x_query**2).sum(1) / lesson.dims.sum()
        errors = (prediction - lesson.target) / jnp.sqrt(1 + distance / 12)
        noise = ((lesson.y_query - lesson.target) ** 2).mean()
        risk = (errors**2).mean() + BIAS_WEIGHT * errors.mean() ** 2 + NOISE_SHARE * noise
        return (risk + FLOOR) ** WORTH_BELOW * (risk + PRECISE) ** (1 - WORTH_BELOW)
