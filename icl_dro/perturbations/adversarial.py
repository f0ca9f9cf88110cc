"""The perturbations that also see the model. They act in training, on a context with queries."""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from icl_dro.core.episode import Lesson, joint
from icl_dro.core.predictor import Loss, Predictor, Queries, Scalar, at_radii, share_of
from icl_dro.core.rules import require, whole
from icl_dro.perturbations.attacks.budget import Attack, Budget, Rows, budget_of
from icl_dro.perturbations.attacks.pursuit import Misfit, pursue
from icl_dro.perturbations.attacks.search import Effort, Error, error_of, search
from icl_dro.perturbations.tvw import TVW

PROPOSALS_PER_FOUR_STEPS = 6
# With two radii, each task gets one of these shares of them: TV alone, W2 alone, or half of each.
SHARES = ((1.0, 0.0), (1.0, 0.0), (0.0, 1.0), (0.0, 1.0), (0.5, 0.5))
# Which of epsilon and rho are positive when a task draws its own.
USED = ((0, 0), (1, 0), (0, 1), (1, 1))


@dataclasses.dataclass(frozen=True)
class Adversarial(TVW):
    """Attack the model in training. With no model to attack, as in evaluation, it is `TVW`.

    Args:
        epsilon: The largest share of the rows that the attacker replaces.
        rho: The largest root mean square move.
        attack_steps: The gradient steps of each attack.

    The keywords are those of `TotalVariation` and `Wasserstein`.
    """

    attack_steps: int = dataclasses.field(default=4, kw_only=True)
    attacks = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "perturbation.", attack_steps=whole(0, 10_000))

    @property
    def title(self) -> str:
        return self.titled("random TVW")

    @property
    def effort(self) -> Effort:
        proposals = PROPOSALS_PER_FOUR_STEPS * max(1, self.attack_steps // 4)
        return Effort(proposals, restarts=1, steps=self.attack_steps, search=0)

    def shares(self, key: PRNGKeyArray) -> Float[Array, " 2"]:
        """The shares of epsilon and of rho that one task gets."""
        both = self.epsilon and self.rho
        return jax.random.choice(key, jnp.array(SHARES)) if both else jnp.ones(2)

    def attack(self, key: PRNGKeyArray, predict: Predictor, lesson: Lesson, loss: Loss) -> Lesson:
        """No gradient flows through the attack."""
        share_key, search_key = jax.random.split(key)
        radii = jnp.array(self.radii) * self.shares(share_key)
        budget = budget_of(joint(lesson.x, lesson.y), lesson.mask, *radii)
        victim = at_radii(predict, *radii)
        error = error_of(victim, lesson.x_query, lesson.target, loss, mask=lesson.mask)

        def misfit(z: Rows) -> Float[Array, " k"]:
            return loss(victim(z[:, :-1], z[:, -1], lesson.x, mask=lesson.mask), lesson.y)

        worst = jax.lax.stop_gradient(self.worst(search_key, error, misfit, budget, lesson.x_query))
        z, moving = budget.rows(worst), jnp.maximum(lesson.mask.sum() - budget.replaceable, 1)
        moved = jnp.sqrt((worst.moves**2).sum() / moving)
        return lesson._replace(
            x=z[:, :-1], y=z[:, -1], replaced=worst.replaced, moved=moved, radii=radii
        )

    def worst(
        self, key: PRNGKeyArray, error: Error, misfit: Misfit, budget: Budget, x_query: Queries
    ) -> Attack:
        return search(key, error, budget, x_query, self.effort)[0]


class AnyRadii(Adversarial):
    """Each task is attacked at radii of its own, up to the given ones and mostly small."""

    how_often = (0.07, 0.53, 0.28, 0.12)

    @property
    def effort(self) -> Effort:
        # Only the ready-made attacks choose which rows to replace.
        return dataclasses.replace(super().effort, proposals=4 * max(self.attack_steps, 2))

    def shares(self, key: PRNGKeyArray) -> Float[Array, " 2"]:
        kind_key, size_key = jax.random.split(key)
        used = jax.random.choice(kind_key, jnp.array(USED), p=jnp.array(self.how_often))
        return used * jax.random.triangular(size_key, 0.0, 0.3, 1.1, (2,)).clip(max=1)

    def weight(self, lesson: Lesson) -> Scalar:
        """One over a rough guess at the error, which differs a hundredfold between the radii.

        The guess uses only what a minimax model is told, so its best prediction stays the same.
        """
        (epsilon, rho), (rows, dim) = lesson.radii, (lesson.mask.sum(), lesson.dims.sum())
        share = share_of(epsilon, rows) / jnp.maximum(rows, 1)
        return 1 + 1 / (rho**2 + (4 * share) ** 2 + 0.25 / jnp.maximum(rows - dim, 0.25))


class Pursuing(AnyRadii):
    """Its attack also changes which rows are replaced. Most tasks get that harder case."""

    how_often = (0.05, 0.72, 0.15, 0.08)

    @property
    def effort(self) -> Effort:
        """For the ready-made attack that the pursuit starts from."""
        return Effort(proposals=24, restarts=1, steps=0, search=0)

    def worst(
        self, key: PRNGKeyArray, error: Error, misfit: Misfit, budget: Budget, x_query: Queries
    ) -> Attack:
        start_key, key = jax.random.split(key)
        start = super().worst(start_key, error, misfit, budget, x_query)
        return pursue(
            key, lambda a: error(budget.rows(a)), misfit, budget, start, self.attack_steps
        )
