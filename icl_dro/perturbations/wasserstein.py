"""The W2 perturbation: Algorithm 3 of Kim and Yang (2024)."""

import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from icl_dro.core import transport
from icl_dro.core.episode import Episode, joint
from icl_dro.core.predictor import Mask, Scalar
from icl_dro.core.rules import NOT_NEGATIVE, POSITIVE, is_zero, one_of, require
from icl_dro.perturbations.base import Perturbation, SampleTask

SOLVERS = ("exact", "sinkhorn", "sinkhorn_mean")

Points = Float[Array, "n D"]


@dataclasses.dataclass(frozen=True)
class Wasserstein(Perturbation):
    """Move every row z = (x, y) towards its partner T(z) among the rows of a second task.

    It goes to z + delta (T(z) - z), with delta = min(1, rho / sqrt(mean |T(z) - z|^2)). That bounds
    W2 by rho, whether or not T is optimal.

    Args:
        rho: The largest root mean square move.
        solver: How rows are paired: "exact", "sinkhorn" or "sinkhorn_mean".
        sinkhorn_regularisation: For the last two, relative to the spread of the costs.
    """

    rho: float = 0.0
    _: dataclasses.KW_ONLY
    solver: str = "exact"
    sinkhorn_regularisation: float = 0.05
    numbers: ClassVar[tuple[str, ...]] = ("rho",)

    def __post_init__(self) -> None:
        require(self, "perturbation.", rho=NOT_NEGATIVE, solver=one_of(SOLVERS))
        require(self, "perturbation.", sinkhorn_regularisation=POSITIVE)

    def __call__(self, key: PRNGKeyArray, episode: Episode, sample_task: SampleTask) -> Episode:
        # The second half of the key is left for replacements that come after.
        return self.moved(jax.random.split(key)[0], episode, sample_task, self.rho)

    @property
    def title(self) -> str:
        return f"W (rho = {self.rho:g})"

    @property
    def replaces_rows(self) -> bool:
        return self.radii[0] > 0

    def moved(
        self, key: PRNGKeyArray, episode: Episode, sample_task: SampleTask, rho: Scalar
    ) -> Episode:
        if is_zero(self.rho):
            return episode
        task_key, row_key, plan_key = jax.random.split(key, 3)
        z = joint(episode.x, episode.y)
        other = joint(*sample_task(task_key).draw(row_key, len(z)))
        move = self.destinations(plan_key, z, other, episode.rows) - z
        z += self.delta(z, move, episode.rows, rho) * move
        return episode._replace(x=z[:, :-1], y=z[:, -1])

    def delta(self, z: Points, move: Points, rows: Mask, rho: Scalar) -> Float[Array, ""]:
        """The share of the move that reaches the radius, and at most all of it."""
        return jnp.minimum(1, rho / jnp.sqrt((move**2).sum(1).mean(where=rows)))

    def destinations(self, key: PRNGKeyArray, source: Points, target: Points, rows: Mask) -> Points:
        """T(z): the assigned row, a draw from the Sinkhorn plan's row, or that row's mean.

        If the solver fails, every row is NaN, which stops training.
        """
        if self.solver == "exact":
            return jnp.take(target, transport.assignment(source, target, rows), 0, mode="fill")
        plan = transport.sinkhorn_plan(source, target, rows, self.sinkhorn_regularisation)
        if self.solver == "sinkhorn_mean":
            return jax.nn.softmax(plan.logits) @ target
        return jnp.where(plan.converged, target[jax.random.categorical(key, plan.logits)], jnp.nan)
