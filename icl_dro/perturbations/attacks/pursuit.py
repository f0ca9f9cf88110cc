"""A cheap attack for training: short ascents, between which the bad rows change places."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from icl_dro.core.order import ranks
from icl_dro.perturbations.attacks.ascent import ascend
from icl_dro.perturbations.attacks.budget import Attack, Budget, Rows
from icl_dro.perturbations.attacks.pool import Pool, Value

STEPS_PER_ROUND = 10
LUCK = 0.5
"""The sd of the noise on the log of a row's misfit, which keeps a round from repeating the last."""

Misfit = Callable[[Rows], Float[Array, " k"]]
"""The predictor's loss on each clean row, when it is given these rows as its context."""


def pursue(
    key: PRNGKeyArray, value: Value, misfit: Misfit, budget: Budget, start: Attack, steps: int
) -> Attack:
    """The worst attack that is met in about so many gradient steps."""

    def one_round(attack: Attack, key: PRNGKeyArray) -> tuple[Attack, Pool]:
        top = ascend(value, budget, attack, STEPS_PER_ROUND)
        luck = jnp.exp(LUCK * jax.random.normal(key, budget.mask.shape))
        return silenced(budget, top.attacks, luck * misfit(budget.rows(top.attacks))), top

    rounds = max(1, steps // STEPS_PER_ROUND)
    tops = jax.lax.scan(one_round, start, jax.random.split(key, rounds))[1]
    return tops.at(tops.errors.argmax()).attacks


def silenced(budget: Budget, attack: Attack, misfit: Float[Array, " k"]) -> Attack:
    """The same bad rows, in place of the clean rows that speak most against the misled fit."""
    chosen = ranks(jnp.where(budget.mask, -jnp.nan_to_num(misfit), jnp.inf)) < budget.replaceable
    sources = jnp.argsort(~attack.replaced)[jnp.maximum(jnp.cumsum(chosen) - 1, 0)]
    return budget.project(Attack(chosen, attack.values[sources], attack.moves))
